"""How a comparison is printed: a column for each attempt, and a row for each changed symbol."""

import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from string import ascii_uppercase
from typing import TYPE_CHECKING

from cowtask.lazy import NamedTuple
from cowtask.runner.cli.attempts import COLOURS
from cowtask.runner.cli.terminal import one_line, paint, safe
from cowtask.runner.wording import duration, some

if TYPE_CHECKING:
    from cowtask.runner import Attempt, CheckResult, ComparedSymbol, Comparison

_WIDEST_LABEL, _LAST_LINES = 40, 6
_BRIEF_SYMBOLS, _MOST_EXCERPTS = 30, 5
_GROUP_COLOURS = ("green", "blue", "yellow", "cyan")
_VERDICTS = {"pass": ("passes", None), "ask": ("asks", "yellow"), "deny": ("denies", "red")}
_UNDER_WAY = ("waiting", "running", "checking")


class _Cell(NamedTuple):
    text: str
    style: str | None = None


_NOTHING = _Cell("·", "dim")
_Row = tuple[_Cell, list[_Cell]]


def lines(found: "Comparison", *, output: bool, brief: bool = False) -> Iterator[str]:
    """`brief` leaves out most of a long list of symbols. `output` adds all that was printed."""
    attempts = found.attempts
    if len({each.command for each in attempts}) > 1:
        width = max(len(each.task) for each in attempts)
        yield from (
            f"{each.task.ljust(width)}  {paint(one_line(each.command), 'dim')}" for each in attempts
        )
        yield ""
    symbols = found.symbols[:_BRIEF_SYMBOLS] if brief else found.symbols
    yield from _table([*_facts(found), *_symbol_rows(symbols, attempts)])
    if more := len(found.symbols) - len(symbols):
        yield paint(f"… and {more:,} more; `task compare {found.name}` lists all", "dim")
    if symbols and len(attempts) > 1:
        yield paint(
            "in a row, the same letter is the same code, formatting and comments aside", "dim"
        )
    if remarks := [line for each in attempts for line in _remarks(each)]:
        yield from ("", *remarks)
    yield from _all_output(attempts) if output else _excerpts(attempts)
    if advice := _advice(found):
        yield from ("", f"next: {advice}")


def _facts(found: "Comparison") -> Iterator[_Row]:
    attempts = found.attempts

    def row(label: str, cell: Callable[["Attempt"], _Cell | None]) -> Iterator[_Row]:
        if any(cells := [cell(each) for each in attempts]):
            yield _Cell(label), [each or _NOTHING for each in cells]

    yield from row("", lambda a: _Cell(a.task, "bold"))
    yield from row("result", lambda a: _Cell(a.state, COLOURS.get(a.state, "yellow")))
    yield from row("exit code", _exit_code)
    for command in dict.fromkeys(check.command for each in attempts for check in each.checks):
        cells = [_check(each, command) for each in attempts]
        yield _Cell(one_line(f"check: {command}", _WIDEST_LABEL)), cells
    yield from row("tests", lambda a: _Cell("edited", "red") if a.edited_tests else None)
    yield from row(
        "policy", lambda a: _Cell(*_VERDICTS[a.verdict]) if a.files or a.reasons else None
    )
    yield from row("files", lambda a: _Cell(f"{a.files:,}"))
    yield from row("lines", lambda a: _Cell(f"+{a.added:,} -{a.removed:,}") if a.files else None)
    yield from row("time", lambda a: None if a.seconds is None else _Cell(duration(a.seconds)))
    yield from row("tokens", lambda a: None if a.tokens is None else _Cell(f"{a.tokens:,}"))
    yield from row("price", lambda a: None if a.price is None else _Cell(f"${a.price:,.2f}"))


def _exit_code(attempt: "Attempt") -> _Cell | None:
    if attempt.exit_code is None:
        return None
    why = "timeout" if attempt.timed_out else attempt.limit
    return _Cell(f"{attempt.exit_code} {why or ''}".strip(), "red" if attempt.exit_code else None)


def _check(attempt: "Attempt", command: str) -> _Cell:
    check = next((each for each in attempt.checks if each.command == command), None)
    if check is None:
        return _NOTHING
    if attempt.stale:
        return _Cell("stale", "yellow")
    return _Cell("ok", "green") if check.passed else _Cell(_failure(check), "red")


def _failure(check: "CheckResult") -> str:
    return "timeout" if check.timed_out else f"exit {check.exit_code}"


def _symbol_rows(
    symbols: Sequence["ComparedSymbol"], attempts: Sequence["Attempt"]
) -> Iterator[_Row]:
    if symbols:
        yield _Cell(""), []
    for path, group in groupby(symbols, lambda each: each.path):
        own = list(group)
        if len(own) == 1 and own[0].kind == "file":
            yield _Cell(safe(path), "bold"), _letters(own[0], attempts)
            continue
        yield _Cell(safe(path), "bold"), []
        for each in own:
            name = each.name or ("(the file)" if each.kind == "file" else "(top level)")
            yield _Cell(f"  {safe(name)}"), _letters(each, attempts)


def _letters(symbol: "ComparedSymbol", attempts: Sequence["Attempt"]) -> list[_Cell]:
    cells: dict[str, _Cell] = {}
    for number, (tasks, change) in enumerate(zip(symbol.groups, symbol.changes, strict=True)):
        rounds, at = divmod(number, len(ascii_uppercase))
        letter = f"{ascii_uppercase[at]}{rounds or ''}"
        # Colour is for agreement, so that it stands out.
        style = _GROUP_COLOURS[number % len(_GROUP_COLOURS)] if len(tasks) > 1 else None
        cell = _Cell("deleted", "red") if change == "deleted" else _Cell(letter, style)
        cell = _Cell("format", "dim") if change == "formatted" else cell
        cells |= dict.fromkeys(tasks, cell)
    return [cells.get(each.task, _NOTHING) for each in attempts]


def _table(rows: Sequence[_Row]) -> Iterator[str]:
    """Columns that do not fit on a terminal go into further tables."""
    filled = [row for row in rows if row[1]]
    first = min(max(len(label.text) for label, _ in filled), _WIDEST_LABEL)
    widths = [
        max(len(cell.text) for cell in column)
        for column in zip(*(cells for _, cells in filled), strict=True)
    ]
    room = shutil.get_terminal_size().columns - first if sys.stdout.isatty() else sys.maxsize
    bands: list[list[int]] = [[]]
    for at, width in enumerate(widths):
        if bands[-1] and sum(widths[each] + 3 for each in bands[-1]) + width + 3 > room:
            bands.append([])
        bands[-1].append(at)
    for band in bands:
        if band is not bands[0]:
            yield ""
        for label, cells in rows:
            if not cells or len(label.text) > first:
                yield paint(*label)
                label = _Cell("")
            if cells:
                padded = [_padded(label, first), *(_padded(cells[at], widths[at]) for at in band)]
                yield "   ".join(padded).rstrip()


def _padded(cell: _Cell, width: int) -> str:
    return paint(*cell) + " " * (width - len(cell.text))


def _remarks(attempt: "Attempt") -> Iterator[str]:
    name = attempt.task
    if attempt.edited_tests:
        yield paint(f"{name} edited what judges it: {safe(some(attempt.edited_tests))}", "red")
    if attempt.stale:
        yield paint(f"{name} has changed since its checks ran", "yellow")
    if attempt.error:
        yield paint(f"{name}: {safe(attempt.error)}", "red")
    for line in attempt.left_behind:
        yield paint(f"{name}: did not come back: {safe(line)}", "yellow")
    if attempt.reasons:
        word, style = _VERDICTS[attempt.verdict]
        yield paint(f"{name}: policy {word}: {safe(some(attempt.reasons, 3))}", style)


def _excerpts(attempts: Sequence["Attempt"]) -> Iterator[str]:
    """The last words of what made each attempt fail."""
    failures = []
    for each in attempts:
        failed = [check for check in each.checks if not (check.passed or each.stale)]
        if each.exit_code and each.state == "failed" and each.output.strip():
            failures.append((each.task, f"its command, exit {each.exit_code}", each.output))
        elif failed and failed[0].output.strip():
            failures.append((each.task, _heading(failed[0]), failed[0].output))
    for task, heading, text in failures[:_MOST_EXCERPTS]:
        yield from _printed(task, heading, text.rstrip().split("\n")[-_LAST_LINES:])
    if failures:
        yield paint(f"`task compare {failures[0][0]} --output` shows more", "dim")


def _all_output(attempts: Sequence["Attempt"]) -> Iterator[str]:
    for each in attempts:
        if each.exit_code is not None:
            heading = f"{one_line(each.command)}, exit {each.exit_code}"
            yield from _printed(each.task, heading, each.output.splitlines())
        for check in each.checks:
            heading = _heading(check) + " (stale)" * each.stale
            yield from _printed(each.task, heading, check.output.splitlines())


def _heading(check: "CheckResult") -> str:
    return f"{one_line(check.command)}, {'ok' if check.passed else _failure(check)}"


def _printed(task: str, heading: str, text: Sequence[str]) -> Iterator[str]:
    yield from ("", f"{paint(task, 'bold')}: {heading}")
    yield from (f"  {paint('│', 'dim')} {safe(line.expandtabs())}" for line in text)


def _advice(found: "Comparison") -> str:
    attempts = found.attempts
    names = found.name or " ".join(each.task for each in attempts)
    if any(each.state in _UNDER_WAY for each in attempts):
        return f"task compare {names} again" + f", or task stop {found.name}" * bool(found.name)
    if found.checks and any(each.stale for each in attempts):
        return f"task compare {names} --check"
    good = [each for each in attempts if each.passed and each.files]
    good = [each for each in good if not each.edited_tests and each.verdict != "deny"]
    if not good:
        unchecked = found.checks and any(each.state == "unchecked" for each in attempts)
        return f"task compare {names} --check" if unchecked else ""
    best = min(good, key=lambda each: (each.verdict != "pass", each.added + each.removed))
    commit = f"task commit {best.task}{' --approve' * (best.verdict == 'ask')}"
    return f"task diff {best.task}, then {commit}" + " (the smallest that passed)" * (len(good) > 1)
