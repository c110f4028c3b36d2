"""Turns, steps and checkpoints, in the browser."""

import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect


def confirm(page, button, answer, message):
    page.get_by_role("button", name=button, exact=True).first.click()
    page.get_by_role("dialog").get_by_role("button", name=answer).click()
    expect(page.get_by_role("status")).to_have_text(message)


def test_turns_and_files_are_undone_redone_and_forked(project, run, serve, page):
    run("echo a > a.txt; echo b > b.txt", "-m", "First prompt")
    run("echo c > c.txt", "-m", "Second prompt")
    page.goto(serve())
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".entry h3")).to_have_text(["First prompt", "Second prompt"])
    page.get_by_role("button", name="created b.txt").click()
    expect(page.locator("ins")).to_have_text("b")

    confirm(page, "Undo turn 1", "Undo", "Undid turn 1 (2 changes)")
    assert list(project.changes()) == ["c.txt"]
    confirm(page, "Redo a.txt of step 1", "Redo", "Redid this file of step 1 (1 change)")
    assert list(project.changes()) == ["a.txt", "c.txt"]
    confirm(page, "Go back here", "Go back", "Went back to step 1 (2 changes)")
    assert list(project.changes()) == ["a.txt", "b.txt"]

    page.get_by_role("button", name="Fork from here").nth(1).click()
    dialog = page.get_by_role("dialog")
    for name, shown in (("no good", "cannot name a task"), ("other", "A new task starts")):
        dialog.get_by_label("Name").fill(name)
        expect(dialog).to_contain_text(shown)
    page.keyboard.press("Enter")
    expect(page.get_by_text("also changed by default").first).to_be_visible()
    assert list(project.changes("other")) == ["a.txt", "b.txt", "c.txt"]


def test_checkpoints_outlive_their_task_and_are_verified(project, run, serve, page):
    run("echo a > a.txt")
    project.task().commit()
    project.task().remove()
    page.goto(serve())
    expect(page.get_by_text("The history verifies")).to_be_visible()
    page.get_by_role("button", name="a.txt").click()
    expect(page.locator("ins")).to_have_text("a")
    confirm(page, "Undo checkpoint 1", "Undo", "Undid checkpoint 1 (1 change)")
    assert project.snapshot() == {}
    confirm(page, "Redo checkpoint 1", "Redo", "Redid checkpoint 1 (1 change)")
    assert project.read("a.txt") == "a\n"

    with closing(sqlite3.connect(project.state / "ledger.db", timeout=60)) as ledger, ledger:
        ledger.execute("DELETE FROM history WHERE number = 2")
    expect(page.get_by_text("The history does not verify")).to_be_visible()


@pytest.mark.slow
def test_a_sync_is_undone_as_a_whole(project, run, serve, page):
    run("echo a > a.txt")
    project.write({"b.txt": "b\n", "c.txt": "c\n"})
    project.cli("sync")
    page.goto(serve())
    page.get_by_role("link", name="Timeline").click()
    expect(page.get_by_role("region", name="step 2")).to_contain_text("b.txt")
    expect(page.get_by_role("button", name="Undo b.txt of step 2")).to_have_count(0)
    confirm(page, "Undo step 2", "Undo", "Undid step 2 (2 changes)")
    assert project.changes() == {"a.txt": "created"}


@pytest.mark.slow
def test_a_turn_that_going_back_took_away_is_not_offered_for_undo(project, run, serve, page):
    run("echo one > a.txt")
    run("echo two > a.txt")
    page.goto(serve())
    page.get_by_role("link", name="Timeline").click()
    confirm(page, "Go back here", "Go back", "Went back to step 1 (1 change)")
    expect(page.get_by_role("button", name="Undo turn")).to_have_count(1)
    confirm(page, "Undo going back", "Undo", "Undid step 3 (1 change)")
    assert project.in_copy("a.txt") == "two\n"
