"""The manual's links, and the lists in it that must follow the product."""

import re
from pathlib import Path

import click
import pytest

from cowtask.runner.cli.parser import cli
from cowtask.runner.settings.model import BUILT_IN, KEYS
from cowtask.runner.state.ledger import FORMAT

TOP = Path(__file__).parents[1]
PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"(?ms)^( *)```.*?^\1```$", "", page.read_text())


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each link within the project, as a file and an anchor."""
    for link in re.findall(r"\]\(([^)]*)\)", re.sub(r"`[^`]*`", "", prose(page))):
        if not link.startswith("https://"):
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def dead_links(page):
    return [
        (file.name, anchor)
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    assert dead_links(page) == []


def test_a_dead_link_would_be_noticed(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# An agent's `key`\n```sh\n# code\n```\n"
        "[good](a.md#an-agents-key) [`code`](#code) [file](b.md) `[sample](c.md)`\n"
    )
    assert dead_links(page) == [("a.md", "code"), ("b.md", "")]


def test_the_readme_leads_to_every_page():
    linked = {file for file, _ in links(PAGES[0])}
    assert {page.resolve() for page in PAGES[1:]} - linked == set()


@pytest.mark.parametrize("name", cli.list_commands(None))
def test_every_command_and_option_is_in_the_manual(name):
    assert re.search(rf"`{name}\b", (TOP / "docs/commands.md").read_text())
    written = set(re.findall(r"(?<![\w-])--?[\w-]+", " ".join(p.read_text() for p in PAGES)))
    options = [p for p in cli.get_command(None, name).params if isinstance(p, click.Option)]
    spellings = [[*each.opts, *each.secondary_opts] for each in options if not each.hidden]
    assert [each for each in spellings if written.isdisjoint(each)] == []


def test_every_setting_and_built_in_rule_has_a_row():
    first_cells = re.findall(r"(?m)^\| ([^|]*)", (TOP / "docs/policy.md").read_text())
    assert {*KEYS, *BUILT_IN} - set(re.findall(r"`(.*?)`", " ".join(first_cells))) == set()


def test_the_ledgers_format_is_the_documented_one():
    assert f"## The ledger, format {FORMAT}\n" in (TOP / "docs/formats.md").read_text()
