"""A hint is true and safe: each is run here."""

import re

import pytest

LINES = "".join(f"line {number}\n" for number in range(1, 25))


def hinted(project, *arguments, code):
    """The commands in the hint of a refusal."""
    return re.findall(r"`(task [^`]+)`", project.json(*arguments, code=code)["error"]["hint"])


def commit(project, script):
    project.sh(script)
    project.task().commit()


def test_a_later_checkpoint_that_is_not_in_the_way_is_not_blamed(project):
    project.write({"story": LINES, "my notes": "0\n"})
    commit(project, "sed -i '5s/.*/four/' story; echo 1 > 'my notes'")
    commit(project, "sed -i '20s/.*/five/' story")
    story = project.read("story").replace("line 6", "user")
    project.write({"story": story})
    commands = hinted(project, "undo", "--checkpoint", "1", code=4)
    assert commands == ["task diff --checkpoint 1", "task undo --checkpoint 1 --only 'my notes'"]
    project.shell("; ".join(commands))
    assert (project.read("story"), project.read("my notes")) == (story, "0\n")


@pytest.mark.parametrize("kind", ["checkpoint", "step"])
def test_only_the_later_work_that_is_in_the_way_is_named(project, kind):
    project.write({"story": LINES}).sh("true", "other")
    for number, line in enumerate((5, 5, 20, 5)):
        project.sh(f"sed -i '{line}s/.*/change {number}/' story")
        if kind == "checkpoint":
            project.task().commit()
    commands = hinted(project, "undo", "default", f"--{kind}", "1", code=4)
    assert [command[-1] for command in commands] == ["4", "2"]
    project.shell("; ".join([*commands, f"task undo default --{kind} 1"]))
    assert project.in_copy("story") == LINES.replace("line 20", "change 2")


def test_no_hint_says_to_undo_a_sync_to_get_at_an_earlier_step(project):
    project.write({"story": LINES}).sh("sed -i '5s/.*/task/' story")
    project.write({"story": LINES.replace("line 5", "user")}).task().sync(markers=True)
    assert hinted(project, "undo", "--step", "1", code=4) == ["task diff default --step 1"]
    project.shell("task diff default --step 1")


def test_what_cannot_hold_markers_can_be_resolved_from_any_folder(project):
    project.write({"a b.bin": b"\0base", "sub/x": ""}).sh(r"printf '\0task' > 'a b.bin'")
    project.write({"a b.bin": b"\0user"})
    command = project.cli("-C", "sub", "sync", "--markers").stdout.split("`")[1]
    project.shell(f"cd sub; {command}; task commit")
    assert project.read("a b.bin") == "\0task"


@pytest.mark.parametrize("script", ["echo 2 > a", "git commit -q --allow-empty -m one"])
def test_each_command_that_is_said_to_reverse_one_does(project, script):
    project.write({"a": "1\n"}).init_git().sh(script)
    before = project.task().status().digest
    project.cli("rollback")
    project.cli("redo")
    assert project.task().status().digest == before
    for command in (["rollback"], ["back", "--step", "0"], ["undo", "--turn", "1"]) * (
        "2" in script
    ):
        project.shell(project.cli(*command).stdout.split("`")[1])
        assert project.task().status().digest == before
