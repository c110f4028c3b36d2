"""Export here, import there."""

import gzip
import os
from dataclasses import replace
from pathlib import Path

import pytest

from cowtask.runner import ConflictError, TaskError, UsageError

LINES = "1\n2\n3\n4\n5\n"
START = {"a.txt": LINES, "old/b.bin": b"\0\1", "run.sh": "", "was-file": "x", ".gitignore": "out/"}
WORK = r"""
sed -i s/5/agent/ a.txt; mv old new; chmod +x run.sh; ln -s a.txt link; mkdir -m 700 empty
rm was-file; mkdir was-file; head -c 3000000 /dev/urandom > was-file/large
printf x > "$(printf 'n\377')"
"""
KEY = "k3Jd8sLq0PzX7vB2nM5t"


@pytest.fixture
def s3(monkeypatch):
    """The options for a bucket named reviews, on a server of this test's own."""
    import s3fs
    from moto.server import ThreadedMotoServer

    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    options = {"key": "dummy", "secret": "dummy", "endpoint_url": endpoint}
    s3fs.S3FileSystem(**options).mkdir("reviews")
    yield options
    server.stop()


def inflated(bundle):
    return gzip.decompress(bundle.read_bytes().partition(b"\n")[2])


@pytest.mark.parametrize("storage", ["file", "s3"])
def test_a_task_arrives_whole(request, project, laptop, bundle, storage):
    options = request.getfixturevalue("s3") if storage == "s3" else None
    url = "s3://reviews/fix.task" if options else bundle.as_uri()
    laptop.write(START)
    project.write(START).sh(WORK, "fix", title="first")
    project.sh("echo 1 > c; echo 2 > d", "fix")
    task = project.task("fix")
    task.undo(step=2, only=["d"])

    sent = task.export(url, storage_options=options)
    assert laptop.workspace.import_task(url, storage_options=options) == sent
    arrived = laptop.task("fix")
    assert arrived.status().digest == task.status().digest
    assert arrived.timeline().steps == task.timeline().steps
    # What a turn cost stays behind.
    assert [replace(turn, seconds=0) for turn in arrived.timeline().turns] == [
        replace(turn, seconds=0, cpu_seconds=None, peak_memory_bytes=None)
        for turn in task.timeline().turns
    ]
    for each in (task, arrived):
        each.undo(turn=2)
        each.commit(approve=True)
    assert laptop.snapshot() == project.snapshot()
    assert laptop.snapshot()["link"] == ("symlink", "a.txt") and "c" not in laptop.snapshot()
    assert laptop.workspace.check().problems == ()
    with pytest.raises(TaskError, match="no such file"):
        laptop.workspace.import_task(url + "x", storage_options=options)


def test_it_merges_with_the_other_checkout(project, laptop, bundle):
    project.write(START).sh("sed -i s/5/agent/ a.txt")
    project.task().export(bundle)
    laptop.write({"a.txt": LINES.replace("1", "user")})
    assert laptop.workspace.import_task(bundle).merged == ("a.txt",)
    laptop.task().commit()
    assert laptop.read("a.txt") == "user\n2\n3\n4\nagent\n"


def test_a_conflict_leaves_no_task_or_goes_in_as_markers(project, laptop, bundle):
    project.write(START).task().write("a.txt", b"agent\n")
    project.task().export(bundle)
    laptop.write({"a.txt": "user\n"})
    with pytest.raises(ConflictError, match=r"a\.txt"):
        laptop.workspace.import_task(bundle)
    assert laptop.workspace.task_names() == []
    assert laptop.workspace.import_task(bundle, markers=True).marked == ("a.txt",)
    with pytest.raises(ConflictError, match="markers"):
        laptop.task().commit()


def test_the_commands_say_what_did_not_travel(project, laptop, bundle):
    project.write(START).init_git()
    project.sh(
        "mkdir out; touch out/x; echo > c; git add c; git commit -qm c; echo pri''vate > ~/note;"
        "git config pull.ff only"
    )
    assert project.json("export", "--to", str(bundle), "--dry-run")["paths"] == ["c"]
    assert not bundle.exists()
    said = project.cli("export", "--to", f"../{bundle.name}").stdout
    assert "did not travel: ignored files: out/" in said and "did not travel: git work" in said
    assert b"private" not in inflated(bundle) and bytes(project.root) not in inflated(bundle)

    assert len(laptop.json("import", str(bundle), "--dry-run")["left_behind"]) == 2
    assert laptop.workspace.task_names() == []
    assert "did not travel: ignored" in laptop.cli("import", str(bundle), "--as", "ci").stdout
    with pytest.raises(UsageError, match="already a task ci"):
        laptop.workspace.import_task(bundle, name="ci")


def test_no_secret_travels(project, bundle, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "Zq81mmV0aa93")
    project.write({".env": f"API_KEY={KEY}\n"})
    title = f"use {KEY}, Zq81mmV0aa93, PASSWORD='own words' and db://me:hunter2@host"
    project.sh('echo DEBUG=1 >> .env; echo "$K" > log', title=title, env={"K": KEY})
    with pytest.raises(TaskError, match="secret is in log"):
        project.task().export(bundle)
    project.sh("rm log; echo TOKEN=set-by-the-task-1 > new.env")

    sent = project.task().export(bundle)
    for secret in (KEY, "Zq81mmV0aa93", "own words", "hunter2", "set-by-the-task"):
        assert secret.encode() not in inflated(bundle)
    assert sent.paths == (".env",) and b"API_KEY=cowtask-mask-" in inflated(bundle)
    assert [line.split(": ")[1] for line in sent.left_behind] == ["new.env", "log"]


@pytest.mark.parametrize("own", ["", "TOKEN=set-by-the-task-1"])
def test_conflict_markers_are_no_secrets(project, bundle, own):
    project.write({"prod.env": f"API_KEY={KEY}\nPORT=1\n"}).sh("sed -i s/=1/=2/ prod.env")
    project.write({"prod.env": f"API_KEY={KEY}\nPORT=3\n"})
    assert project.task().sync(markers=True).marked == ("prod.env",)
    project.sh(f"echo {own} >> prod.env")
    project.sh("sed -i '/^[<=>]/d; /PORT=3/d; /TOKEN/d' prod.env", title="resolve")
    sent = project.task().export(bundle)
    assert sent.paths == ("prod.env",) and KEY.encode() not in inflated(bundle)
    left = ["earlier versions that hold real secrets: prod.env"] if own else []
    assert list(sent.left_behind) == left


def test_a_masked_file_gets_the_values_of_the_other_checkout(project, laptop, bundle):
    project.write({".env": f"API_KEY={KEY}\n"}).sh("echo DEBUG=1 >> .env")
    project.task().export(bundle)
    laptop.write({".env": "API_KEY=mine-4471-x\n"}).workspace.import_task(bundle)
    laptop.task().commit(approve=True)
    assert laptop.read(".env") == "API_KEY=mine-4471-x\nDEBUG=1\n"


def test_export_replaces_only_a_bundle(project, bundle):
    task = project.write(START).task()
    task.write("c", b"c")
    task.export(bundle)
    task.export(bundle)
    for url, why in {"a.txt": "not a bundle", "old": "a folder", "no://x": "cannot use"}.items():
        with pytest.raises(UsageError, match=why):
            task.export(url)
    assert project.read("a.txt") == LINES


def test_a_saved_bundle_of_version_1_imports(laptop):
    laptop.write({"a.txt": "one\n"}).workspace.import_task(Path(__file__).with_name("v1.task"))
    task = laptop.task("saved")
    assert [(step.turn, step.title) for step in task.timeline().steps] == [
        (1, "first"),
        (None, "write tool"),
    ]
    task.commit(approve=True)
    assert laptop.snapshot() == {
        "a.txt": ("file", 0o644, b"one\ntwo\n"),
        "link": ("symlink", "a.txt"),
        "tool": ("file", 0o755, b"\0\xff"),
    }
