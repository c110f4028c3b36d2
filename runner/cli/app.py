"""The command group, and the one place that prints an error and picks the exit code."""

import atexit
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

import click

from cowtask.runner import TaskError, UsageError
from cowtask.runner.cli import terminal

# Each command's module loads only when it is called. `--help` explains the main ones, and only
# names the others, so that it fits on a screen.
_MAIN = ("run", "status", "commit", "rollback")
_OTHERS = {
    "To review": ("diff", "steps", "show", "ui", "path"),
    "To take back": ("undo", "redo", "back", "fork"),
    "To run many": ("list", "attach", "stop", "allow", "note", "rm"),
    "To steer": ("shell", "edit", "sync", "resolve"),
    "To pick the best": ("try", "compare", "take"),
    "To share": ("export", "import", "merge-file"),
    "To look after": ("doctor", "history", "check", "gc", "completion"),
}
_NAMES = [*_MAIN, *(name for names in _OTHERS.values() for name in names)]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_NAMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _NAMES:
            return None
        file = f"{cmd_name}_" if cmd_name in ("import", "try") else cmd_name.replace("-", "_")
        module = import_module(f"cowtask.runner.cli.commands.{file}")
        commands = (each for each in vars(module).values() if isinstance(each, click.Command))
        return next(command for command in commands if command.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _NAMES and args[0][:1].isalpha() and not ctx.resilient_parsing:
            from difflib import get_close_matches

            near = " or ".join(f"`task {name}`" for name in get_close_matches(args[0], _NAMES, 2))
            hint = f"did you mean {near}?" if near else "see `task --help`"
            raise UsageError(f"there is no command {args[0]}", hint=hint)
        return super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        main = {name: self.get_command(ctx, name) for name in _MAIN}
        with formatter.section("Start here"):
            formatter.write_dl([(n, c.get_short_help_str(66)) for n, c in main.items() if c])
        with formatter.section("More; `task COMMAND --help` explains each, with an example"):
            formatter.write_dl([(purpose, ", ".join(names)) for purpose, names in _OTHERS.items()])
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


def main() -> NoReturn:
    terminal.set_up()
    code: int | None = None

    # Python takes long to unload its modules, so the process ends before that. This handler is
    # registered first, so that it runs after all other exit handlers.
    @atexit.register
    def exit_early() -> None:
        if code is not None:
            _flush_and_exit(code)

    code = _run()
    sys.exit(code)


def _flush_and_exit(code: int) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()
    os._exit(code)


def _run() -> int:
    try:
        code: int = cli.main(standalone_mode=False) or 0
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        terminal.tell(error.format_message())
        code = UsageError.exit_code
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "task"
        message = error.format_message().rstrip(".")
        code = _report(UsageError(message[0].lower() + message[1:], hint=f"see `{command} --help`"))
    except TaskError as error:
        code = _report(error)
    except (click.Abort, KeyboardInterrupt):
        terminal.tell("task: interrupted")
        code = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 141
    except Exception as error:
        if os.environ.get("COWTASK_DEBUG"):
            raise
        hint = "this is a fault in cowtask; COWTASK_DEBUG=1 shows where"
        code = _report(TaskError(f"{type(error).__name__}: {error}", hint=hint))
    return code


def _report(error: TaskError) -> int:
    words = sys.argv[1 : sys.argv.index("--")] if "--" in sys.argv else sys.argv
    if "--json" in words:
        facts = {"kind": error.kind, "message": error.message, "hint": error.hint}
        terminal.print_json({"error": facts | {"paths": error.paths}})
    else:
        terminal.tell(f"{terminal.paint('task:', 'red', err=True)} {terminal.safe(error.message)}")
        if error.hint:
            terminal.tell(f"hint: {terminal.safe(error.hint)}")
    return error.exit_code
