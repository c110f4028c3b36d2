"""The hints of run, status and commit, pasted into a shell while there are several tasks."""

import re

import pytest


@pytest.fixture
def several(project):
    project.write({"a b.txt": "one\n", "sub/": "", "my.bin": b"\0"}).sh("true", name="other")
    project.sh("true")
    return project


def hints(text):
    return re.findall(r"`(task .*?)`", text)


def test_what_a_run_says_to_do_next(several):
    told = several.cli("run", "default", "--", "sh", "-c", "echo {} > package.json").stderr
    several.shell("; ".join(re.search(r"next: (.*), then (.*) or (.*)", told).groups()))
    assert several.read("package.json") == "{}\n"


def test_approving_what_status_showed(several):
    several.write({".gitignore": "package.json\n"}).init_git().sh("echo {} > package.json")
    several.shell(*hints(several.cli("status", "default", "--include-ignored").stdout))
    assert several.read("package.json") == "{}\n"


def test_resolving_a_conflict(several):
    several.sh("echo task > 'a b.txt'")
    several.write({"a b.txt": "user\n"})
    several.shell(hints(several.cli("status", "default").stdout)[0])
    (edit,) = hints(several.cli("status", "default", cwd=several.root / "sub").stdout)
    several.shell(f"cd sub; VISUAL='sed -i /^[^t]/d' {edit}; task commit default")
    assert several.read("a b.txt") == "task\n"


@pytest.mark.parametrize(("command", "code"), [("status", 0), ("commit", 4)])
def test_a_conflict_that_markers_cannot_hold(several, command, code):
    several.sh("echo task >> my.bin; ln -s there 'a link'; echo task > 'a b.txt'")
    several.write({"my.bin": b"\0user", "a link": "user\n", "a b.txt": "user\n"})
    for _ in range(3):
        said = several.cli(command, "default", code=code)
        several.shell(hints(said.stdout + said.stderr)[-1])
    several.task().commit(approve=True)
    assert (several.read("my.bin"), several.read("a b.txt")) == ("\0task\n", "task\n")


def test_a_command_without_its_dashes(several):
    several.shell(*hints(several.cli("run", "other", "touch", "new file", code=2).stderr))
    assert several.changes("other") == {"new file": "created"}
    assert hints(several.cli("run", "ls", "-l", code=2).stderr) == ["task run TASK -- ls -l"]
