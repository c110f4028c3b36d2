"""Starting a command, and the one place that prints an error and picks the exit code."""

import atexit
import os
import sys
from contextlib import suppress
from typing import NoReturn

from cowtask.runner import TaskError
from cowtask.runner.cli import commands, terminal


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
        code = _carry_out(sys.argv[1:])
        sys.stdout.flush()
    except TaskError as error:
        code = _report(error)
    except KeyboardInterrupt:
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


def _carry_out(words: list[str]) -> int:
    command = commands.named(words[0]) if words else None
    if command and (arguments := command.read(words[1:])) is not None:
        try:
            return command.function(**arguments)
        except KeyboardInterrupt:
            terminal.tell("")  # The terminal has echoed ^C, and click too ends that line.
            raise
    from cowtask.runner.cli import parser

    return parser.run()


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
