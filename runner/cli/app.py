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

# Each command's module loads only when it is called. The sections are those of `--help`.
_SECTIONS = {
    "Run": ("run", "shell", "attach", "stop", "allow"),
    "Review": ("status", "diff", "show", "steps", "ui"),
    "Decide": ("commit", "rollback", "undo", "redo"),
    "Steer": ("sync", "resolve", "back", "fork", "edit", "path", "note"),
    "Best of N": ("try", "compare", "take"),
    "Share": ("export", "import", "merge-file"),
    "Look after": ("list", "rm", "history", "check", "gc", "doctor", "completion"),
}
_NAMES = [name for section in _SECTIONS.values() for name in section]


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

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        # With no blank line between the sections, the help fits on a screen.
        formatter.write_paragraph()
        for title, names in _SECTIONS.items():
            formatter.write_heading(title)
            with formatter.indentation():
                commands = {name: self.get_command(ctx, name) for name in names}
                formatter.write_dl(
                    [(n.ljust(10), c.get_short_help_str(68)) for n, c in commands.items() if c]
                )


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Example: task run -- claude; task status; task commit",
)
@click.option(
    "-C",
    "folder",
    type=click.Path(exists=True, file_okay=False),
    metavar="DIR",
    help="Act as if started in DIR.",
)
@click.version_option(package_name="cowtask", message="cowtask %(version)s")
def cli(folder: str | None) -> None:
    """Run a command on a sandboxed copy of your folder; review, commit and undo its changes."""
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
