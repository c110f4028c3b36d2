"""Someone who knows only `task --help` finds each command's code."""

import inspect
import pkgutil
import re

import click

from cowtask.runner.cli import commands
from cowtask.runner.cli.app import cli


def test_every_command_in_the_help_has_a_module_of_its_name():
    context = click.Context(cli)
    names = re.findall(r"(?m)^  ([a-z]+)  ", cli.get_help(context))
    files = {
        module.name.rstrip("_"): module.name for module in pkgutil.iter_modules(commands.__path__)
    }
    assert sorted(names) == sorted(files)
    for name in names:
        function = inspect.unwrap(cli.get_command(context, name).callback)
        assert function.__module__ == f"{commands.__name__}.{files[name]}"
