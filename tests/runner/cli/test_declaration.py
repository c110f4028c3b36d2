"""A command line that is read without click gives what click would have given."""

import itertools
import random

import pytest

from cowtask.runner.cli import commands
from cowtask.runner.cli.parser import cli

ODD = ["fix", "two words", "", "3", "none", "-", "--", "-x", "--help", "--json=1", "-qd", "--js"]


@pytest.mark.parametrize("name", commands.NAMES)
def test_a_plain_line_means_the_same_to_click(name):
    command, by_click = commands.named(name), cli.get_command(None, name)
    words = [*ODD, *(flag for each in command.parameters for flag in each.flags)]
    chance = random.Random(name)
    lines = [[*line] for count in range(3) for line in itertools.product(words, repeat=count)]
    lines += [chance.choices([*words, *["fix"] * 9], k=chance.randint(3, 6)) for _ in range(300)]
    for line in lines:
        line += ["--", "true", "--json"] * bool(command.usage)
        if (arguments := command.read(line)) is not None:
            assert arguments == by_click.make_context(name, line[:]).params, line


@pytest.mark.parametrize(
    "line",
    ["status", "status fix --json", "commit fix --approve --only a.py", "run fix -d -- claude -c"],
)
def test_the_usual_lines_need_no_click(line):
    name, *words = line.split()
    assert commands.named(name).read(words) is not None
