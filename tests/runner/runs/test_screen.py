"""Looking at a detached run's screen."""

import pytest

from cowtask.runner import UsageError
from support.boxes import eventually

pytestmark = pytest.mark.usefixtures("stops_its_runs")


def detach(project, script):
    return project.task().run_detached(["sh", "-c", script])


def test_a_screen_is_what_was_drawn_and_follows_the_run_to_its_end(project):
    first = r"\033[?1049h\033]0;title\007gone\033[2J\033[2;3H\033[31mred\033[m\033[1;1Htop\303"
    wait = "until test -e go; do sleep 0.05; done"
    detach(project, rf"printf '{first}'; {wait}; printf '\251\033[2;7Hlast'; exit 3")
    task = project.task()
    eventually(lambda: task.screen().lines == ("top", "  red"))
    shown = task.screen()
    assert (shown.running, shown.columns) == (True, 80)
    assert shown.styled == ("top", "\x1b[0m  \x1b[0;31mred\x1b[0m")
    project.sh("touch go")
    eventually(lambda: not task.screen().running)
    assert task.screen().lines == ("topé", "  red last")
    assert [(each.run, each.exit_code) for each in task.detached_runs()] == [(1, 3)]
    assert project.cli("attach", "--screen").stdout == "topé\n  red last\n"
    assert project.json("attach", "--screen")["lines"] == ["topé", "  red last"]


def test_of_a_long_log_the_last_lines_are_shown(project):
    detach(project, "seq 200000")
    eventually(lambda: not project.task().detached_runs()[0].running)
    assert project.task().screen().lines == tuple(map(str, range(198_978, 200_001)))


def test_a_run_in_the_foreground_has_no_screen(project):
    project.sh("echo words")
    assert project.task().detached_runs() == ()
    with pytest.raises(UsageError, match="has no detached run"):
        project.task().screen()
