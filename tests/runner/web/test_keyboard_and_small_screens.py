"""Keys, the filter, the place on the page, and a screen of 420 px."""

import pytest
from playwright.sync_api import expect

NARROW = {"width": 420, "height": 800}
ON_TOP = """element => {
    const { left, top, height } = element.getBoundingClientRect();
    return [2, height - 2].every(
        down => element.contains(document.elementFromPoint(left + 4, top + down)));
}"""
CONTRASTS = """() => {
    const diff = document.querySelector(".diff");
    const light = (element, property) => {
        const [r, g, b] = getComputedStyle(element)[property].match(/[\\d.]+/g)
            .map(each => each / 255)
            .map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const probe = diff.querySelector(".code").appendChild(document.createElement("span"));
    const found = {};
    const grounds = "page card raised line added added-word removed removed-word".split(" ");
    for (const text of "plain dim keyword string number name comment aside escape".split(" "))
        for (const ground of grounds) {
            probe.className = text;
            probe.style.background = `var(--${ground})`;
            const both = [light(probe, "color"), light(probe, "backgroundColor")];
            found[`${text} on ${ground}`] = Math.max(...both) / Math.min(...both);
        }
    return found;
}"""


def file(page, path):
    return page.locator(f'.file[aria-label="{path}"]')


def scroll_to(page, place):
    """The wheel ends the page's hold on a file, as it does for a user."""
    page.dispatch_event("body", "wheel")
    place.evaluate("element => element.scrollIntoView()")


@pytest.fixture
def files(project, run, serve, page):
    project.write({"before.txt": "moved\n"})
    run(
        "mv before.txt z.txt; for name in a b c d; do for n in $(seq 40); do"
        r" printf 'def f%s():\n    return 1\n' $n; done > $name.py; done",
        *("-m", "Add four modules with rather many functions"),
    )
    page.goto(serve())
    expect(file(page, "a.py").locator("ins")).to_have_count(80)


def test_nothing_is_covered_or_overflows_on_a_narrow_screen(files, page):
    page.set_viewport_size(NARROW)
    page.get_by_label("Select f1 in a.py").check()
    scroll_to(page, file(page, "a.py").locator("ins").nth(30))
    name = file(page, "a.py").locator(".path")
    page.wait_for_function(ON_TOP, arg=name.element_handle())

    file(page, "b.py").locator("header input.tick").focus()
    for _ in range(16):
        page.keyboard.press("Shift+Tab")
        page.wait_for_function(f"({ON_TOP})(document.activeElement)")

    for tab in ("Review", "Timeline"):
        page.get_by_role("link", name=tab).click()
        expect(page.locator(f".{tab.lower()} button").first).to_be_visible()
        outside = """buttons => buttons.filter(each => each.getBoundingClientRect().right >
            (each.closest('.card, .file') ?? document.body).getBoundingClientRect().right).length"""
        assert page.locator("button").evaluate_all(outside) == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"]


def test_keys_act_on_a_file_in_sight(files, page):
    for key in "xrno":
        file(page, "a.py").evaluate("card => card.focus({ preventScroll: true })")
        scroll_to(page, file(page, "b.py"))
        page.keyboard.press(key)
        if key == "n":
            expect(page.get_by_role("dialog")).to_contain_text("b.py")
            page.keyboard.press("Escape")
        expect(file(page, "b.py")).to_be_focused()
    expect(page.locator(".file > header :checked")).to_have_count(2)
    expect(file(page, "b.py").locator("header :checked")).to_have_count(2)
    expect(file(page, "a.py").locator(".toggle")).to_have_attribute("aria-expanded", "true")


def test_the_filter_finds_old_paths_stays_in_sight_and_can_be_left(files, page):
    page.set_viewport_size({"width": 800, "height": 800})
    page.get_by_label("Select a.py").check()
    page.keyboard.press("/")
    page.keyboard.type("before")
    page.keyboard.press("Enter")
    page.keyboard.press("x")
    expect(page.locator(".file")).to_have_count(1)
    expect(page.get_by_label("Select z.txt")).to_be_checked()
    expect(page.locator(".summary")).to_contain_text("the filter hides 1 ticked file")
    expect(page.get_by_role("searchbox")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.press("Escape")
    expect(page.locator(".file")).to_have_count(5)
    expect(file(page, "a.py")).to_be_focused()


def test_a_reload_keeps_the_place(files, page):
    page.get_by_role("searchbox").fill(".py")
    page.get_by_label("Select f2 in a.py").check()
    file(page, "a.py").locator(".toggle").click()
    scroll_to(page, file(page, "c.py"))
    line = file(page, "c.py").locator("ins").nth(60)
    scroll_to(page, line)
    # A file above that is still being drawn would move the line.
    expect(file(page, "b.py").locator(".remark")).to_have_count(0)
    top = line.bounding_box()["y"]
    page.reload()
    is_there = "([line, top]) => Math.abs(line.getBoundingClientRect().top - top) < 3"
    page.wait_for_function(is_there, arg=[line.element_handle(), top])
    expect(page.get_by_role("searchbox")).to_have_value(".py")
    expect(page.locator(".summary")).to_have_text("1 symbol selected")
    scroll_to(page, file(page, "a.py"))
    expect(file(page, "a.py").locator(".toggle")).to_have_attribute("aria-expanded", "false")


def test_text_is_readable(files, page):
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert {
            pair: ratio for pair, ratio in page.evaluate(CONTRASTS).items() if ratio < 4.5
        } == {}
