"""Git work and warnings, in the browser."""

from playwright.sync_api import expect


def test_the_page_shows_what_the_commits_hold_and_where_they_go(project, run, serve, page):
    project.write({"a.py": "def a():\n    return 1\n"}).init_git().git("checkout", "-qb", "feature")
    project.write({"<b>notes": "private\n"})
    run("sed -i s/1/11/ a.py; git add -A; git commit -qm Eleven")
    project.git("checkout", "-q", "main")
    page.goto(serve())
    expect(page.locator(".banner", has_text="begun on feature")).to_contain_text("now on main")
    expect(page.locator(".forecast")).to_have_text(
        "Commit would divert it to task/default, because you have switched branch."
    )
    rows = page.locator(".git .touched > li")
    expect(rows).to_contain_text(["<b>notes", "a.py"])
    expect(rows.locator(".badge")).to_have_text(["your uncommitted work"])
    rows.first.get_by_role("button").click()
    expect(rows.first.locator("ins")).to_have_text("private")
    expect(rows.first.locator("h4")).to_contain_text("Eleven")

    page.get_by_role("button", name="Approve and commit").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("commits your own uncommitted work in <b>notes")
    expect(dialog).to_contain_text("begun on feature, but your workspace is now on main")
    dialog.get_by_role("button", name="Approve and commit there").click()
    expect(dialog).to_contain_text("the commits are on task/default")
