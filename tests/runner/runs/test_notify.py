"""The user's command that is run when a task starts waiting or ends."""

import pytest

from support.agents import stand_in, wait_until

TELL = 'echo "$COWTASK_STATE|$COWTASK_EXIT_CODE|$COWTASK_MESSAGE|$COWTASK_TITLE" >> told'


@pytest.fixture
def told(project, scratch_home):
    """Waits for so many notifications, and gives all."""
    project.configure(f"notify = '{TELL}'")
    file = scratch_home / "told"
    file.touch()
    return lambda count: wait_until(
        lambda: len(lines := file.read_text().splitlines()) >= count and lines
    )


def test_waiting_and_each_end_are_told_once(project, told, scratch_home):
    with stand_in(project) as agent:
        agent.turn("Add $(touch run) `touch run`\n\x1b", "touch a")
        told(1)
    told(2)
    project.cli("run", "-m", "Test", "--", "sh", "-c", "exit 3", code=3)
    assert told(3) == [
        "waiting||default is waiting for you|Add $(touch run) `touch run`",
        "finished|0|default finished|Add $(touch run) `touch run`",
        "failed|3|default failed with code 3|Test",
    ]
    assert not (scratch_home / "run").exists()


def test_the_answer_after_a_refused_question_is_told_too(project, told):
    with stand_in(project) as agent:
        agent.prompt("Add a")
        agent.hook("PermissionRequest", **agent.begin("Bash", command="touch a"))
        told(1)
        agent.stop()
        assert [line.split("|")[0] for line in told(2)] == ["waiting", "waiting"]


def test_a_command_that_is_killed_is_told_as_interrupted(project, told):
    project.task().run(["sh", "-c", "kill -9 $$"], title="Test")
    assert told(1) == ["interrupted|137|default was interrupted|Test"]


def test_the_checks_of_a_commit_are_not_told(project, told):
    project.write({".cowtask.toml": 'checks = ["true"]'}).sh("touch a", title="one")
    told(1)
    project.task().commit()
    project.sh("true", title="two")
    assert [line.split("|")[-1] for line in told(2)] == ["one", "two"]


def test_a_workspace_cannot_set_the_command(project, scratch_home):
    project.write({".cowtask.toml": 'notify = "touch ran"'})
    done = project.cli("run", "--", "true", code=125)
    assert "`notify` cannot be set by a workspace" in done.stderr
    assert not (scratch_home / "ran").exists()


def test_a_failing_command_is_reported_and_fails_no_run(project):
    project.configure("notify = 'echo no display >&2; exit 9'")
    project.sh("true")
    wait_until(lambda: project.notices.messages)
    assert project.notices.messages == ["the notify command failed with code 9: no display"]
