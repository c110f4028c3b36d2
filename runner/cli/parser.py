"""The commands as click knows them, for help, completion and any line that is not plain."""

import os
from collections.abc import Callable
from typing import Any

import click

from cowtask.runner import UsageError
from cowtask.runner.cli import commands, terminal
from cowtask.runner.cli.declaration import Command, Parameter


class _Number(click.Option):
    """An option that does not show its range in the help."""

    def get_help_extra(self, ctx: click.Context) -> click.types.OptionHelpExtra:
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)
        return extra


_TYPES: dict[str, Callable[[Any], Any]] = {
    "choices": click.Choice,
    "between": lambda ends: click.IntRange(*ends),
    "above": lambda least: click.FloatRange(least, min_open=True),
    "path": lambda settings: click.Path(**settings),
}


def _parameter(declared: Parameter) -> click.Parameter:
    settings = dict(declared.settings)
    for name in settings.keys() & _TYPES.keys():
        settings["type"] = _TYPES[name](settings.pop(name))
    return (_Number if declared.is_option else click.Argument)(declared.spellings, **settings)


class _Command(click.Command):
    def __init__(self, declared: Command) -> None:
        super().__init__(
            declared.name,
            callback=declared.function,
            params=[_parameter(each) for each in declared.parameters],
            help=declared.function.__doc__,
            epilog="\b\nExample:\n" + "\n".join(f"  {line}" for line in declared.examples),
        )
        self._declared = declared

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        declared = self._declared
        own, argv = declared.split(args)
        if declared.without_argv and not (
            argv or ctx.resilient_parsing or {"-h", "--help"} & {*own}
        ):
            declared.without_argv(own, "--" in args)
        rest = super().parse_args(ctx, own)
        if declared.usage:
            ctx.params["argv"] = argv
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [self._declared.usage] if self._declared.usage else super().collect_usage_pieces(ctx)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(commands.NAMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _Command(declared) if (declared := commands.named(cmd_name)) else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in commands.NAMES and args[0][:1].isalpha() and not ctx.resilient_parsing:
            from difflib import get_close_matches

            names = get_close_matches(args[0], commands.NAMES, 2)
            near = " or ".join(f"`task {name}`" for name in names)
            hint = f"did you mean {near}?" if near else "see `task --help`"
            raise UsageError(f"there is no command {args[0]}", hint=hint)
        return super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        main = {name: self.get_command(ctx, name) for name in commands.MAIN}
        with formatter.section("Start here"):
            formatter.write_dl([(n, c.get_short_help_str(66)) for n, c in main.items() if c])
        with formatter.section("More; `task COMMAND --help` explains each, with an example"):
            formatter.write_dl([(use, ", ".join(names)) for use, names in commands.OTHERS.items()])
        click.Command.format_options(self, ctx, formatter)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "-C",
    "folder",
    type=click.Path(exists=True, file_okay=False),
    metavar="DIR",
    help="Act as if started in DIR.",
)
@click.version_option(package_name="cowtask", message="cowtask %(version)s")
def cli(folder: str | None) -> None:
    """Run an agent on a sandboxed copy of your folder, and commit what you like."""
    if folder:
        os.chdir(folder)


def run() -> int:
    """Carry out the program's command line. Click's errors become ours."""
    try:
        return cli.main(standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        terminal.tell(error.format_message())
        return UsageError.exit_code
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "task"
        message = error.format_message().rstrip(".")
        raise UsageError(message[0].lower() + message[1:], hint=f"see `{command} --help`") from None
    except click.Abort:
        raise KeyboardInterrupt from None
