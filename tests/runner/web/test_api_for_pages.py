"""The parts of the API that a live page needs."""

import pytest

from cowtask.runner import StaleReviewError, UsageError


def test_contents_stay_as_the_status_saw_them(project):
    project.write({"a.txt": "one\n"}).sh("echo two > a.txt; ln -s /nowhere link")
    task = project.task()
    text, link = task.status().changes
    project.sh("echo three > a.txt")
    project.write({"a.txt": "mine\n"})
    sides = [task.contents(text, side) for side in ("before", "after", "workspace")]
    assert sides == [b"one\n", b"two\n", b"mine\n"]
    assert (task.contents(link, "before"), task.contents(link, "after")) == (None, b"/nowhere")
    with pytest.raises(UsageError, match="a side is"):
        task.contents(text, "left")


def test_notes_queue_in_order(project):
    project.sh("true")
    task = project.task()
    task.tell("first")
    task.tell("second")
    with pytest.raises(UsageError, match="empty"):
        task.tell(" \n")
    assert task.queued_notes() == ("first", "second")


def test_the_revision_follows_what_a_status_shows_and_nothing_else(project):
    workspace = project.write({"a.txt": "one\n"}).workspace
    seen = [workspace.revision()]
    for change in (
        lambda: project.sh("echo two > a.txt; echo new > b.txt"),
        lambda: project.write({"a.txt": "my own\n"}),
        lambda: project.task().tell("a note"),
        lambda: project.task().commit(only=["b.txt"]),
    ):
        change()
        assert workspace.revision() not in seen
        seen.append(workspace.revision())
    project.write({"other.txt": "no task has this\n"}).task().status()
    assert workspace.revision() == seen[-1]


def test_a_hunk_is_not_discarded_by_a_number_that_may_have_shifted(project):
    project.write({"a.txt": "".join(f"{n}\n" for n in range(40))}).sh("sed -i s/^30/x/ a.txt")
    task = project.task()
    old = task.status().digest
    project.sh("sed -i s/^2$/y/ a.txt")
    with pytest.raises(StaleReviewError):
        task.rollback(only=["a.txt::#1"], reviewed=old)
    task.rollback(only=["a.txt::#1"], reviewed=task.status().digest)
    assert "x" in project.in_copy("a.txt")
    assert "y" not in project.in_copy("a.txt")
