"""Whatever the workspace is like, the work that comes back is that of an attempt here."""

import shutil

import pytest

from cowtask.runner import SandboxError, SandboxOptions, TaskError
from support.cluster import until
from support.levels import LANDLOCK, need_level
from support.needs import need_ordinary_user, need_program, need_root

KEY = "sk-live-4f9a1c7e22b84d6f90aa"


@pytest.fixture
def remote(cluster, project):
    def attempt(script, name="t", **options):
        command = ["sh", "-ec", script]
        found = project.workspace.try_(name, command, count=1, on=cluster.address, **options)
        return found.attempts[0]

    return attempt


def test_edits_of_staged_ignored_and_secret_files_come_back(project, remote):
    project.write({".gitignore": "build/\n", ".env.development": "DB_PASSWORD=sample-pw-123456\n"})
    project.write({"compose.yml": "password: sample-pw-123456\n"}).init_git()
    project.write({"build/\udcff.js": "built\n"}).git("add", "-f", "build")
    script = """
        for file in build/* .env.* compose.yml; do echo MORE=1 >> $file; done
        echo API_KEY=abcd1234efgh5678 > fixture.env
        git commit -qm Settings .env.development
    """
    attempt = remote(script)
    project.sh(script, "here")
    assert (attempt.passed, attempt.left_behind, attempt.files) == (True, (), 4)
    assert project.changes("t-1") == project.changes("here")
    for path in project.changes("here"):
        assert project.in_copy(path, "t-1") == project.in_copy(path, "here")
    assert project.sh("git log -1 --format=%s", "t-1") == "Settings\n"


@pytest.mark.slow
def test_its_commit_lands_by_a_rebase_beside_dirty_and_staged_files(project, remote):
    project.write({"a": "a\n", "staged": "1\n", "dirty": "1\n"}).init_git()
    project.shell("echo 2 | tee -a staged dirty > new; git add staged new")
    assert remote("echo 2 >> a; git commit -qam Work").passed
    project.shell("touch other; git add other; git commit -qm Other other")
    before = project.git("status", "--short")
    project.cli("commit", "t-1", "--rebase")
    assert project.git("status", "--short") == before
    assert project.git("log", "-2", "--format=%s", "--name-only").split() == [
        "Work",
        "a",
        "Other",
        "other",
    ]


@pytest.mark.slow
def test_a_mode_that_no_bundle_holds_costs_no_work(project, remote):
    need_root("read a file that is closed to its owner")
    attempt = remote("echo a > closed; chmod 0 closed; echo b > open")
    assert project.changes("t-1") == {"closed": "created", "open": "created"}
    assert attempt.left_behind == ("modes that a bundle cannot hold: closed",)


@pytest.mark.ordinary
def test_what_the_worker_cannot_read_costs_no_work(project, remote):
    need_ordinary_user("be refused a file")
    attempt = remote("mkdir d; echo a > d/closed; chmod 0 d/closed d; echo b > open")
    assert (attempt.state, attempt.error) == ("failed", "it left d unreadable")
    assert (project.in_copy("d/closed", "t-1"), project.in_copy("open", "t-1")) == ("a\n", "b\n")


@pytest.mark.slow
def test_a_worker_keeps_its_own_secrets_and_ignore_rules_to_itself(new_cluster, project):
    project.init_git()
    with new_cluster() as cluster:
        worker = cluster.add_worker(env={"ITS_TOKEN": KEY}).await_start()
        (worker.folder / "home/.config/git").mkdir()
        (worker.folder / "home/.config/git/ignore").write_text("*.txt\n")
        command = ["sh", "-c", f"echo a > a.txt; echo A={KEY[:9]}''{KEY[9:]} > its.env"]
        (attempt,) = project.workspace.try_("t", command, count=1, on=cluster.address).attempts
    assert project.changes("t-1") == {"a.txt": "created"}
    assert attempt.left_behind == ("changes to files of secrets that hold real values: its.env",)


def test_what_a_setup_has_installed_works_under_landlock(project, remote):
    sandbox = SandboxOptions(**need_level(LANDLOCK)._asdict())
    project.write({".gitignore": "deps/\n", "code": "old\n"})
    setup = 'mkdir deps; echo "cat $PWD/code" > deps/run'
    options = {"setup": setup, "checks": ["sh deps/run"], "sandbox": sandbox}
    attempt = remote("echo new > code; sh deps/run", **options)
    assert (attempt.output, attempt.checks[0].output) == ("new\n", "new\n")


@pytest.fixture
def large_files(project):
    need_program("git-lfs")
    project.init_git().write({"same.bin": "same\n", "edited.bin": "old\n"})
    project.shell("git lfs install --local; git lfs track '*.bin'; git add .; git commit -qm Large")
    return project


@pytest.mark.slow
def test_a_commit_holds_the_pointers_of_lfs_and_brings_its_objects(large_files, remote):
    script = "git status -s; rm same.bin; git checkout -q same.bin; cat same.bin"
    attempt = remote(f"{script}; echo new > edited.bin; git commit -qam Edit")
    assert attempt.output == "same\n"
    large_files.cli("commit", "t-1")
    assert large_files.git("status", "--short") == ""
    assert large_files.git("show", "HEAD:edited.bin").startswith("version https://git-lfs")
    large_files.git("lfs", "fsck")


@pytest.mark.slow
def test_a_worker_without_git_lfs_refuses_such_a_base(large_files, new_cluster):
    with new_cluster() as cluster:
        (cluster.folder / "bwrap").symlink_to(shutil.which("bwrap"))
        cluster.add_worker(env={"PATH": str(cluster.folder)}).await_start()
        with pytest.raises(SandboxError, match="uses Git LFS, and it has no git-lfs"):
            large_files.workspace.try_("t", ["true"], count=1, on=cluster.address)


@pytest.mark.slow
def test_plain_text_of_git_crypt_never_reaches_the_history(project, remote):
    need_program("git-crypt")
    project.init_git().write({".gitattributes": "*.sec filter=git-crypt\n", "a": "a\n"})
    project.shell("git-crypt init; echo plain > x.sec; git add .; git commit -qm Encrypted")
    refused = remote("echo more >> x.sec; git commit -qm Edit x.sec", "edits")
    assert "cannot be committed here" in refused.output
    assert project.changes("edits-1") == {"x.sec": "modified"}
    assert remote("echo more >> a; git commit -qm Other a").passed
    project.cli("commit", "t-1")
    assert project.git("show", "--format=%s", "--name-only").split() == ["Other", "a"]
    assert project.git("status", "--short") == ""


@pytest.mark.slow
def test_a_submodules_files_travel_and_its_edits_come_back(project, remote, tmp_path):
    project.init_git().shell(f"""
        git init -q {tmp_path}/lib; echo 1 > {tmp_path}/lib/a; git -C {tmp_path}/lib add a
        git -C {tmp_path}/lib -c user.name=A -c user.email=a@example.com commit -qm a
        git -c protocol.file.allow=always submodule -q add {tmp_path}/lib; git commit -qm Lib
    """)
    assert remote("git status -s; echo 2 | tee -a lib/a > b; git add -A; git commit -qm B").passed
    project.cli("commit", "t-1")
    assert (project.read("lib/a"), project.git("status", "--short")) == ("1\n2\n", " m lib\n")


@pytest.mark.slow
def test_a_detached_try_from_a_branch_has_masks_and_brings_its_commit(cluster, project):
    project.write({".gitignore": ".env\n", "a": "a\n"}).init_git().git("branch", "side")
    project.write({".env": f"API_KEY={KEY}\n", "a": "uncommitted\n"})
    script = "grep -q cowtask-mask .env && cat a > b && git add b && git commit -qm B"
    words = ("-n", "1", "-d", "--from", "side", "--on", cluster.address)
    assert "real value" in project.cli("try", "t", *words, "--", "echo", KEY, code=2).stderr
    project.cli("try", "t", *words, "--with", f"{script} && echo X=1 >> .env")
    until(lambda: project.workspace.compare().attempts[0].state not in ("waiting", "running"))
    (attempt,) = project.json("compare")["attempts"]
    assert (attempt["passed"], attempt["left_behind"]) == (True, ["its edits of the ignored .env"])
    assert project.sh("git branch --show-current; git show HEAD:b", "t-1") == "side\na\n"


def test_a_withheld_key_cannot_travel_in_a_variable(project, remote):
    body = "MC4CAQAwBQYDK2VwBCIEIHn2kq7Zx0cV5mT3yLw8Rb1uDf6sJa4eGh9oPi0NcXrK"
    key = f"-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----\n"
    project.write({"deploy.pem": key})
    assert remote("cat deploy.pem").output.startswith("cowtask-mask-withheld-")
    with pytest.raises(TaskError, match="the variable K holds the real value"):
        remote("true", "u", env={"K": key.strip()})
