"""A task that moves, wipes or edits a masked file must not cost the user its values."""

import os

import pytest

REAL = "PORT=80\nAPI_KEY=" + "s3cr3t" * 4 + "\n"


def test_a_moved_file_gets_its_real_values(project):
    project.write({"conf/prod.env": REAL}).sh("mv conf config")
    project.task().commit(approve=True)
    assert project.read("config/prod.env") == REAL
    project.task().undo()
    assert project.read("conf/prod.env") == REAL


@pytest.mark.parametrize("script", ["mv prod.env notes.txt", "cp prod.env other.env"])
def test_masks_under_another_name_are_denied(project, script):
    before = project.write({"prod.env": REAL}).snapshot()
    project.sh(script)
    assert [change.verdict for change in project.task().commit(approve=True).held] == ["deny"]
    assert project.snapshot() == before


@pytest.mark.parametrize("script", [": > prod.env", "sed -i 's/KEY=.*/KEY=changeme/' prod.env"])
def test_wiping_a_secret_asks(project, script):
    project.write({"prod.env": REAL}).sh(script)
    assert project.task().commit().held[0].reasons == ("removes or replaces secrets",)
    assert project.read("prod.env") == REAL


def test_sync_brings_ignored_files_of_secrets_masked(each_shadow):
    project = each_shadow.write({".gitignore": ".env*\n", ".env": REAL})
    project.sh("touch pending")
    project.write({".env": REAL + "DEBUG=true\n", ".env.local": REAL}).task().sync()
    seen = project.sh("cat .env .env.local")
    assert (seen.count("API_KEY="), "DEBUG=true" in seen, "s3cr3t" in seen) == (2, True, False)
    assert project.task().status().ignored == ()


def test_an_edited_ignored_file_is_not_dropped_in_silence(project):
    project.write({".gitignore": ".env\n", ".env": REAL}).sh("echo DEBUG=true >> .env")
    assert "without `--include-ignored`" in project.cli("commit").stdout
    assert "--include-ignored" in project.cli("commit", "--only", ".env", code=2).stderr
    assert ".env" in project.cli("rm", "default", code=1).stderr


def test_a_moved_file_of_secrets_keeps_its_attributes(each_shadow):
    project = each_shadow.write({".env": "A_KEY=hunter2\n"})
    os.setxattr(project.root / ".env", "user.tag", b"x")
    project.sh("mv .env .env.local")
    project.task().commit(approve=True)
    assert project.read(".env.local") == "A_KEY=hunter2\n"
    assert os.getxattr(project.root / ".env.local", "user.tag") == b"x"


def test_a_dry_export_after_a_rollback_freezes_nothing(project, tmp_path):
    project.write({".env": "A_KEY=hunter2\n"}).sh("echo new > new")
    project.task().rollback()
    project.write({"later": ""})
    before = sorted(project.state.glob("layers/*")), sorted(project.state.glob("tasks/*/copy"))
    project.cli("export", "--dry-run", "--to", str(tmp_path / "out.task"))
    after = sorted(project.state.glob("layers/*")), sorted(project.state.glob("tasks/*/copy"))
    assert after == before


def test_the_values_of_a_synced_file_are_known_too(project, monkeypatch):
    project.sh("echo new > new")
    project.write({".env": "A_KEY=hunter2\n"}).task().sync()
    monkeypatch.setenv("SAME", "hunter2")
    assert "hunter2" not in project.sh("env")
