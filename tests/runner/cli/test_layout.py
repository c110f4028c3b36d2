"""Someone who knows only `task --help` finds each command's code."""

import inspect
import pkgutil
import re

import click

from cowtask.runner.cli import commands
from cowtask.runner.cli.parser import cli


def test_every_command_in_the_help_has_a_module_of_its_name():
    context = click.Context(cli)
    text = cli.get_help(context)
    others = ", ".join(re.findall(r"(?m)^  To .*  (\S.*)$", text)).split(", ")
    names = [*re.findall(r"(?m)^  ([a-z]+)  ", text), *others]
    files = {
        module.name.rstrip("_").replace("_", "-"): module.name
        for module in pkgutil.iter_modules(commands.__path__)
    }
    assert sorted(names) == sorted(files)
    for name in names:
        function = inspect.unwrap(cli.get_command(context, name).callback)
        assert function.__module__ == f"{commands.__name__}.{files[name]}"


def test_the_help_fits_on_a_screen_and_starts_with_the_main_commands(project):
    lines = project.cli("--help").stdout.splitlines()
    # The last of 24 rows is the shell's prompt.
    assert len(lines) <= 23 and max(map(len, lines)) <= 80
    first = lines.index("Start here:") + 1
    names = [line.split()[0] for line in lines[first : first + 4]]
    assert names == ["run", "status", "commit", "rollback"]
