"""What comes from a task stays text, and secrets stay masked."""

import base64
import os
import shlex

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=document.title='run'>"
SCRIPT = "<svg xmlns='http://www.w3.org/2000/svg'><script>document.title='run'</script></svg>"
GIF = b"GIF89a%c\0\1\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"


def test_hostile_names_and_text_are_shown_and_committed_as_they_are(project, run, serve, page):
    names = [MARKUP, "a\nb", "gpj.\u202eexe", os.fsdecode(b"caf\xe9"), "x::y*", "a.svg", "b.png"]
    text = shlex.quote(f"{SCRIPT}\x1b[2J")
    run(f'for name in {shlex.join(names)}; do echo {text} > "$name"; done', "-m", MARKUP)
    project.task().tell(MARKUP)
    page.set_viewport_size({"width": 1440, "height": 2000})
    page.goto(serve())
    expect(page.locator("h1")).to_have_text(MARKUP)
    shown = [MARKUP, r"a\nb", "a.svg", "b.png", r"caf\xe9", r"gpj.\u202eexe", "x::y*"]
    expect(page.locator(".file .path")).to_have_text(shown)
    expect(page.locator("ins")).to_have_text([rf"{SCRIPT}\x1b[2J"] * len(names))
    assert page.locator("main :is(img, svg, script)").count() == 0

    page.get_by_label("Select all").check()
    page.get_by_label("Select b.png").uncheck()
    page.get_by_role("button", name="commit selected").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(MARKUP)
    assert dialog.locator("img, svg, script").count() == 0
    dialog.get_by_role("button", name="commit").click()
    expect(page.get_by_role("status")).to_contain_text("Committed 6 changes")
    assert set(project.snapshot()) == set(names[:-1])

    page.get_by_role("link", name="Timeline").click()
    page.get_by_role("button", name=r"created caf\xe9").click()
    expect(page.locator("ins")).to_contain_text(SCRIPT)
    assert page.locator("main :is(img, svg, script)").count() == 0
    assert page.title() == "default · shop · cowtask"


def test_a_file_named_like_a_symbol_is_not_committed_in_its_stead(project, run, serve, page):
    run(r"printf 'def f(): pass\ndef g(): pass\n' > a.py; echo other > a.py::f")
    page.goto(serve())
    page.get_by_label("Select f in a.py").check()
    page.get_by_role("button", name="commit selected").click()
    page.get_by_role("dialog").get_by_role("button", name="Commit", exact=True).click()
    expect(page.get_by_role("status")).to_contain_text("Committed")
    assert [*project.snapshot()] == ["a.py"] and project.read("a.py") == "def f(): pass\n"


def test_pictures_are_shown_before_and_after(project, run, serve, page):
    project.write({"dot.gif": GIF % 1})
    run(f"echo {base64.b64encode(GIF % 2).decode()} | base64 -d > dot.gif")
    page.goto(serve())
    expect(page.locator("figcaption")).to_have_text(["Before1 × 1", "After2 × 1"])


def test_secrets_stay_masked_on_the_users_side_of_a_conflict(project, run, serve, page):
    secret = "API_TOKEN=9fA3kQ7zLm2Xv8Rb4Tn6Wc1Y\n"
    project.write({".env": f"{secret}MODE=old\n"})
    run("sed -i s/old/theirs/ .env")
    project.write({".env": f"{secret.replace('9f', '7e')}MODE=mine\n"})
    page.goto(serve())
    expect(page.locator("ins")).to_contain_text(["MODE=mine", "MODE=theirs"])
    answers = page.evaluate("network.answers")
    assert any("API_TOKEN" in answer for answer in answers)
    assert not any("kQ7zLm2" in answer for answer in answers)
