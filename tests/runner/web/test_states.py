"""What the page says of a task, a turn, a note or a checkpoint is so."""

import subprocess

import pytest
from playwright.sync_api import expect

from support.pages import press
from support.project import TASK

slow = pytest.mark.slow


def do(page, button, answer, outcome):
    press(page, button)
    press(page.get_by_role("dialog"), answer)
    expect(page.get_by_role("status")).to_contain_text(outcome)


@slow
def test_a_run_that_crashed_or_timed_out_is_not_ready(project, serve, page):
    project.cli("run", "crash", "--", "sh", "-c", "echo a > a.txt; kill -SEGV $$", code=139)
    project.cli("run", "late", "--timeout", "1", "--", "sleep", "60", code=124)
    address = serve()
    for name, word, why in (
        ("late", "Timed out", "timed out"),
        ("crash", "Failed", "failed with code 139"),
    ):
        page.goto(f"{address}#/tasks/{name}")
        expect(page.locator(".standing.red")).to_have_text(word)
        expect(page.locator(".banner")).to_contain_text(f"The last run {why}")
    do(page, "Commit all", "Commit", "Committed 1 change")
    expect(page.locator(".standing")).to_have_text("No changes")


@slow
def test_an_attempt_whose_check_failed_is_not_ready(project, serve, page):
    project.cli("try", "fix", "-n", "1", "--check", "false", "--", "touch", "a.txt", code=1)
    page.goto(f"{serve().partition('#')[0]}#/tasks/fix-1")
    expect(page.locator(".standing")).to_have_text("A check failed")


def test_turns_show_their_checkpoint_and_their_rollback(project, run, serve, page):
    run("echo a > a.txt")
    project.cli("commit")
    run("echo b > b.txt")
    page.goto(serve())
    page.get_by_role("link", name="Timeline").click()
    first, second = (page.locator(".entry").nth(at).locator("header .badge") for at in (0, 1))
    do(page, "Roll back", "Roll back", "Rolled back 1 change")
    expect(second).to_have_text("rolled back")
    expect(first).to_have_text("checkpoint 1")
    expect(page.get_by_role("button", name="Undo turn 2")).to_have_count(0)
    do(page, "Undo the rollback", "Undo", "Undid")
    expect(second).to_have_count(0)
    assert (project.changes(), list(project.snapshot())) == ({"b.txt": "created"}, ["a.txt"])

    project.workspace.undo(1)
    expect(first).to_have_text("checkpoint 1 was undone")
    project.workspace.redo(1)
    expect(first).to_have_text("checkpoint 1")


@slow
def test_the_commits_of_a_running_task_appear(project, serve, page):
    project.init_git()
    script = "echo a > a.txt; read go; git add -A; git commit -qm Meanwhile; cat"
    command = [TASK, "run", "--", "sh", "-c", script]
    with subprocess.Popen(command, cwd=project.root, stdin=subprocess.PIPE, bufsize=0) as agent:
        page.goto(serve().partition("#")[0] + "#/tasks/default")
        page.get_by_role("link", name="Timeline").click()
        # Once the file is in a step, only git has anything new to tell.
        expect(page.get_by_role("region", name="step 1")).to_contain_text("a.txt")
        page.get_by_role("link", name="Review").click()
        agent.stdin.write(b"\n")
        expect(page.get_by_role("list", name="Commits")).to_contain_text("Meanwhile")
        expect(page.locator(".standing")).to_have_text("Working")


@slow
def test_a_note_that_nobody_hears_says_so_and_is_edited_and_withdrawn(project, run, serve, page):
    run("echo a > a.txt; echo b > b.txt")
    project.cli("commit", "--only", "b.txt")
    project.cli("note", "Second")
    page.goto(serve())
    dialog, notes = page.get_by_role("dialog"), page.locator(".notes")
    press(page, "Ask for changes")
    expect(dialog).to_contain_text("has no hooks, so it will not be told")
    dialog.get_by_label("Note").fill("Frist")
    press(dialog, "Save note")
    expect(notes.locator("summary")).to_have_text("2 notes that no agent has been told")

    press(page, "Edit note 2")
    expect(dialog.get_by_label("Note")).to_have_value("Frist")
    dialog.get_by_label("Note").fill("First")
    press(dialog, "Save note")
    expect(notes).to_contain_text("First")
    do(page, "Withdraw note 1", "Withdraw", "Withdrew the note")

    press(page, "Edit note 1")
    assert run('cat "$COWTASK_NOTES"') == "the user asked for changes: First\n"
    press(dialog, "Save note")
    expect(dialog).to_contain_text("may have been told it already")
    assert project.task().notes() == {}


@slow
def test_a_checkpoint_lists_a_moved_folder_as_moves(project, run, serve, page):
    project.write({"old/a.txt": "a\n", "old/b.txt": "".join(f"{n}\n" for n in range(30))})
    run("mv old new; echo more >> new/b.txt")
    project.cli("commit")
    page.goto(serve())
    page.get_by_role("link", name="Checkpoints").click()
    rows = page.locator(".touched > li")
    expect(rows.locator(".path")).to_have_text(["old/a.txt → new/a.txt", "old/b.txt → new/b.txt"])
    rows.get_by_role("button").click()
    expect(rows.locator("ins")).to_have_text("more")


@slow
def test_two_tabs_agree_on_what_is_reviewed(run, serve, page):
    run("echo a > a.txt")
    tabs, address = (page, page.context.new_page()), serve()
    for tab in tabs:
        tab.goto(address)
    one, other = (tab.get_by_role("region", name="a.txt").get_by_label("Reviewed") for tab in tabs)
    expect(other).not_to_be_checked()
    one.check()
    expect(other).to_be_checked()
    other.uncheck()
    expect(one).not_to_be_checked()
    expect(page.locator(".summary")).to_contain_text("0 reviewed")
