"""An action does what its preview showed, or nothing."""

import os
import subprocess

import pytest
from playwright.sync_api import expect

from support.pages import press
from support.project import TASK

FAILING = 'checks = ["echo 3 tests failed; exit 7"]'
slow = pytest.mark.slow


def listed(dialog, heading):
    section = dialog.locator("section", has=dialog.page.get_by_role("heading", name=heading))
    return section.locator(".listing > li")


@pytest.fixture
def dialog(page):
    return page.get_by_role("dialog")


def test_an_approval_does_not_cover_a_check_that_fails_after_it(project, run, serve, page, dialog):
    project.configure(FAILING)
    run("echo a > a.txt; echo {} > package.json")
    page.goto(serve())
    press(page, "Approve and commit")
    expect(listed(dialog, "Needs your approval")).to_contain_text(["package.json"])
    expect(listed(dialog, "These checks run first")).to_contain_text(["exit 7"])
    press(dialog, "Approve and commit")

    expect(dialog.locator("pre")).to_have_text("3 tests failed")
    expect(dialog).to_contain_text("failed with code 7")
    expect(dialog.get_by_role("button", name="Cancel")).to_be_focused()
    assert project.snapshot() == {}
    dialog.get_by_label("Approve what policy asks about").uncheck()
    expect(listed(dialog, "Stays in the copy")).to_contain_text(["package.json"])
    expect(listed(dialog, "Goes to your workspace")).to_contain_text(["a.txt"])
    press(dialog, "Commit in spite of it")
    expect(page.get_by_role("status")).to_have_text("Committed 1 change · checkpoint 1")
    assert list(project.snapshot()) == ["a.txt"]
    (entry,) = project.workspace.history().entries
    assert entry.approved == ("check echo 3 tests failed; exit 7",)


@slow
def test_a_failing_check_alone_is_not_ready_and_has_a_way_on(project, run, serve, page, dialog):
    project.configure(FAILING)
    run("echo a > a.txt")
    page.goto(serve())
    expect(page.locator(".standing")).to_have_text("Checks not run yet")
    press(page, "Commit all")
    press(dialog, "Commit")
    expect(dialog.locator("pre")).to_have_text("3 tests failed")
    expect(page.locator(".standing")).to_have_text("A check failed")
    page.goto(serve())
    expect(page.locator(".standing")).to_have_text("A check failed")
    expect(page.locator(".banners")).to_contain_text("exit 7 failed on these changes")
    press(page, "Commit all")
    press(dialog, "Commit")
    press(dialog, "Commit in spite of it")
    expect(page.locator(".standing")).to_have_text("No changes")
    assert project.read("a.txt") == "a\n"


@slow
def test_a_branch_that_moves_under_the_dialog_is_shown_first(project, run, serve, page, dialog):
    project.init_git()
    run("echo a > a.txt; git add -A; git commit -qm Theirs")
    page.goto(serve())
    expect(page.locator(".standing")).to_have_text("Ready")
    press(page, "Commit all")
    expect(listed(dialog, "Git work")).to_contain_text(["git branch main"])
    project.git("commit", "-qm", "Mine", "--allow-empty")
    expect(page.locator(".standing")).to_have_text("Commits would be diverted")
    press(dialog, "Commit")
    expect(dialog).to_contain_text("Nothing was done, since the result would have differed")
    expect(listed(dialog, "Goes to task/default, not to main")).to_contain_text(["Theirs"])
    assert (project.snapshot(), project.git("branch", "--list", "task/*")) == ({}, "")

    dialog.get_by_label("Rebase").check()
    expect(listed(dialog, "main gains 1 commit")).to_contain_text(["Theirs"])
    press(dialog, "Commit")
    expect(page.get_by_role("status")).to_have_text("Landed 1 commit on main · checkpoint 1")
    assert project.git("log", "--format=%s").split() == ["Theirs", "Mine", "start"]
    assert project.git("status", "--short") == ""


@slow
def test_commits_are_read_one_by_one_and_go_to_a_branch_or_into_one(
    project, run, serve, page, dialog
):
    project.write({"a.txt": "zero\n"}).init_git()
    run("for n in one two; do echo $n > a.txt; git commit -qam Same; done; echo b > b.txt")
    page.goto(serve())
    commits = page.get_by_role("list", name="Commits").locator("> li")
    for at, (old, new) in enumerate((("one", "two"), ("zero", "one"))):
        commits.nth(at).locator("summary").click()
        expect(commits.nth(at).locator("del, ins")).to_have_text([old, new])

    press(page, "Commit all")
    dialog.get_by_label("Branch", exact=True).check()
    dialog.get_by_label("Name of the branch").fill("main")
    expect(dialog).to_contain_text("is checked out")
    expect(dialog.get_by_role("button", name="Rebase instead")).to_be_visible()
    dialog.get_by_label("Name of the branch").fill("topic")
    expect(listed(dialog, "A new branch gains 2 commits")).to_be_visible()
    expect(listed(dialog, "Goes to the branch")).to_have_count(1)
    dialog.get_by_label("Message").fill("The rest")
    expect(listed(dialog, "Goes to the branch")).to_contain_text(["a.txt", "b.txt"])
    press(dialog, "Commit")
    expect(page.get_by_role("status")).to_contain_text("Landed 3 commits on topic")
    assert (project.read("a.txt"), project.git("show", "topic:b.txt")) == ("zero\n", "b\n")

    press(page, "Commit all")
    dialog.get_by_label("Squash").check()
    expect(listed(dialog, "main gains 1 commit")).to_be_visible()
    assert "a.txt" in dialog.get_by_label("Message").input_value()
    # The press comes before the preview of the new message has.
    dialog.get_by_label("Message").fill("Count to two\n\nIn words.")
    press(dialog, "Commit")
    expect(page.get_by_role("status")).to_contain_text("Landed 1 commit on main")
    assert project.git("log", "--format=%B").split("\n\n")[:3] == [
        "Count to two",
        "In words.",
        "start",
    ]
    assert project.git("status", "--short") == ""


@slow
def test_git_work_that_would_stay_is_not_called_ready(project, run, serve, page, dialog):
    project.write({"a.txt": "one\n"}).init_git()
    run("echo two > a.txt; git stash -q", name="stash")
    run("echo two > a.txt; git commit -qam Two", name="undone")
    project.cli("undo", "undone", "--turn", "1")
    address = serve()
    for name, subject in (("stash", "git stash"), ("undone", "Two")):
        page.goto(f"{address}#/tasks/{name}")
        expect(page).to_have_title(f"{name} · {project.root.name} · cowtask")
        expect(page.locator(".standing")).to_have_text("Git work stays in the copy")
        press(page, "Commit all")
        expect(dialog).to_have_accessible_name("Nothing would be committed")
        expect(listed(dialog, "Stays in the copy").first).to_contain_text(subject)
        press(dialog, "Close")


@slow
def test_a_conflict_in_a_denied_file_keeps_nothing_else_back(project, run, serve, page, dialog):
    project.configure('[[rules]]\npath = "locked.txt"\nverdict = "deny"')
    project.write({"locked.txt": "old\n"})
    run("echo theirs > locked.txt; echo a > a.txt")
    project.write({"locked.txt": "mine\n"})
    page.goto(serve())
    expect(page.locator(".standing")).to_have_text("Held by policy")
    press(page, "Commit all")
    expect(listed(dialog, "Stays in the copy")).to_contain_text(["locked.txt"])
    press(dialog, "Commit")
    expect(page.get_by_role("status")).to_have_text("Committed 1 change · checkpoint 1")
    assert (project.read("a.txt"), project.read("locked.txt")) == ("a\n", "mine\n")


def test_a_dialog_takes_no_later_turn_and_ends_with_its_page(project, run, serve, page, dialog):
    run("echo one > a.txt")
    run("echo two > a.txt")
    page.goto(serve())
    page.get_by_role("link", name="Timeline").click()
    press(page, "Go back here")
    expect(dialog).to_contain_text("a.txt")
    # The same path, so that only the contents tell the two previews apart.
    run("echo three > a.txt")
    press(dialog, "Go back")
    expect(dialog).to_contain_text("Nothing was done")
    assert project.in_copy("a.txt") == "three\n"

    page.go_back()
    expect(dialog).to_have_count(0)
    # A preview that comes after its page was left opens nothing.
    page.evaluate("network.hold('commit')")
    press(page, "Commit all")
    page.evaluate("network.reached('commit')")
    page.evaluate("location.hash = '#/'")
    expect(page.get_by_role("heading", name="Tasks", exact=True)).to_be_visible()
    page.evaluate("network.release('commit')")
    expect(page.get_by_role("status")).to_be_empty()
    assert (dialog.count(), project.snapshot()) == (0, {})


@slow
def test_a_rollback_names_the_commits_that_it_drops(project, run, serve, page, dialog):
    project.init_git()
    run("git commit -q --allow-empty -m First; git commit -q --allow-empty -m Second")
    page.goto(serve())
    press(page, "Roll back")
    expect(dialog).to_have_accessible_name("Roll back 2 commits?")
    expect(dialog.locator(".subjects li")).to_have_text(["Second", "First"])
    press(dialog, "Roll back")
    expect(page.get_by_role("status")).to_have_text("Rolled back 2 commits")
    press(page, "Undo the rollback")
    press(dialog, "Undo")
    expect(page.get_by_role("list", name="Commits")).to_contain_text("Second")


@slow
def test_the_key_and_commit_all_say_what_will_go_and_ask(project, run, serve, page, dialog):
    def asks(title, *paths):
        expect(dialog).to_have_accessible_name(title)
        expect(listed(dialog, "Goes to your workspace")).to_contain_text(list(paths))
        assert project.snapshot() == {}

    run("echo a > a.txt; echo b > b.txt")
    page.goto(serve())
    page.get_by_label("Select a.txt", exact=True).check()
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".entry")).to_have_count(1)
    page.keyboard.press("Control+Shift+Enter")
    asks("Commit 1 file?", "a.txt")
    page.keyboard.press("Control+Shift+Enter")
    asks("Commit 1 file?", "a.txt")
    press(dialog, "Cancel")

    run("echo again >> a.txt")
    expect(page.locator(".entry")).to_have_count(2)
    page.keyboard.press("Control+Shift+Enter")
    asks("Commit all 2 changes?", "a.txt", "b.txt")
    expect(dialog).to_contain_text("Nothing is ticked")
    page.keyboard.press("Enter")
    expect(dialog).to_have_count(0)

    page.get_by_role("link", name="Review").click()
    page.get_by_label("Filter files").fill("b.txt")
    page.get_by_role("button", name="Commit all").dblclick()
    asks("Commit all 2 changes?", "a.txt", "b.txt")
    expect(dialog).to_contain_text("also the files that the filter hides")


@slow
def test_a_refusal_offers_buttons(project, run, serve, page, dialog):
    project.write({"a.txt": "old\n"})
    run("echo one > a.txt")
    run("echo two > a.txt")
    page.goto(serve())
    page.get_by_role("link", name="Timeline").click()
    press(page, "Undo turn 1")
    expect(dialog).to_have_accessible_name("In conflict")
    expect(dialog).not_to_contain_text("--")
    press(dialog, "Undo step 2 first")
    press(dialog, "Undo")
    expect(page.get_by_role("status")).to_have_text("Undid step 2 (1 change)")

    project.write({"a.txt": "mine\n"})
    press(page, "Commit all")
    expect(dialog.locator(".remedies button")).to_have_text(
        ["Sync with markers", "Choose hunk by hunk", "Keep mine", "Take the task's"]
    )
    expect(dialog).not_to_contain_text("--")
    press(dialog, "Take the task's")
    press(dialog, "Resolve")
    expect(page.get_by_role("status")).to_have_text("Resolved a.txt")
    expect(page.locator(".standing")).to_have_text("Ready")
    press(page, "Commit all")
    press(dialog, "Commit")
    expect(page.get_by_role("status")).to_contain_text("Committed 1 change")
    assert project.read("a.txt") == "one\n"


@slow
def test_a_turn_that_opens_under_the_dialog_needs_a_second_yes(project, run, serve, page, dialog):
    run("echo a > a.txt")
    page.goto(serve())
    press(page, "Commit all")
    expect(dialog).to_contain_text("a.txt")
    command = [TASK, "run", "--", "cat"]
    with subprocess.Popen(command, cwd=project.root, stdin=subprocess.PIPE):
        expect(page.locator(".standing")).to_have_text("Working")
        press(dialog, "Commit")
        expect(dialog).to_contain_text("in the middle of a turn")
        expect(dialog).not_to_contain_text("--force")
        assert project.snapshot() == {}
        press(dialog, "Go ahead anyway")
        press(dialog, "Commit anyway")
        expect(page.get_by_role("status")).to_contain_text("Committed 1 change")


@slow
def test_a_message_goes_with_a_rebase_that_the_settings_chose(project, run, serve, page, dialog):
    project.configure("rebase = true")
    project.init_git()
    run("echo a > a.txt; git add -A; git commit -qm Theirs; echo b > b.txt")
    project.git("commit", "-qm", "Mine", "--allow-empty")
    page.goto(serve())
    press(page, "Commit all")
    expect(dialog.get_by_label("Rebase")).to_be_checked()
    dialog.get_by_label("Message").fill("Rest")
    expect(listed(dialog, "main gains 2 commits")).to_be_visible()
    dialog.get_by_label("Apply").check()
    expect(listed(dialog, "Goes to task/default")).to_be_visible()
    dialog.get_by_label("Rebase").check()
    expect(listed(dialog, "main gains 2 commits")).to_be_visible()
    press(dialog, "Commit")
    expect(page.get_by_role("status")).to_contain_text("Landed 2 commits on main")
    assert project.git("log", "--format=%s").split() == ["Rest", "Theirs", "Mine", "start"]


@slow
def test_the_question_counts_what_goes_and_not_what_is_ticked(project, run, serve, page, dialog):
    project.configure('[[rules]]\npath = "locked.txt"\nverdict = "deny"')
    run(
        "echo x > locked.txt; echo 'def f(): pass' > lib.py;"
        "printf 'from lib import f\\nf()\\n' > main.py"
    )
    page.goto(serve())
    page.get_by_label("Select main.py", exact=True).check()
    press(page, "Commit selected")
    dialog.get_by_label("Also take what the selection needs").check()
    expect(dialog).to_have_accessible_name("Commit 1 file and what that needs?")
    press(dialog, "Cancel")
    page.get_by_label("Select locked.txt", exact=True).check()
    press(page, "Commit selected")
    expect(dialog).to_have_accessible_name("Commit 1 change?")
    press(dialog, "Commit")
    expect(page.get_by_role("status")).to_contain_text("Committed 1 change")
    assert list(project.snapshot()) == ["main.py"]


@slow
def test_a_message_that_begins_with_a_name_keeps_its_case(project, run, serve, page, dialog):
    project.write({"the notes": "old\n"})
    os.link(project.root / "the notes", project.root / "twin")
    run("rm 'the notes'; echo new > 'the notes'")
    page.goto(serve())
    press(page, "Commit all")
    expect(dialog).to_contain_text("the notes was a hard link")


@slow
def test_a_typed_message_is_still_shown_after_a_check_has_failed(project, run, serve, page, dialog):
    project.configure(FAILING)
    project.init_git()
    run("echo a > a.txt")
    page.goto(serve())
    press(page, "Commit all")
    dialog.get_by_label("Squash").check()
    expect(listed(dialog, "main gains 1 commit")).to_be_visible()
    dialog.get_by_label("Message").fill("Typed")
    press(dialog, "Commit")
    expect(dialog.locator("pre")).to_have_text("3 tests failed")
    expect(dialog.get_by_label("Message")).to_have_value("Typed")
    dialog.get_by_label("Branch", exact=True).check()
    expect(listed(dialog, "A new branch gains 1 commit")).to_be_visible()
    press(dialog, "Commit in spite of it")
    expect(page.get_by_role("status")).to_contain_text("Landed 1 commit on default")
    assert project.git("log", "--format=%s", "default").split() == ["Typed", "start"]
