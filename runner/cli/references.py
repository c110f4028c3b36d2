"""How unmet needs and breaks are printed."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.runner.cli.terminal import paint, safe
from cowtask.runner.wording import shell_word, some

if TYPE_CHECKING:
    from cowtask.runner import Break, UnmetNeed

_MOST_LINES = 10


def unmet_lines(unmet: Sequence["UnmetNeed"], fate: str) -> Iterator[str]:
    """`fate` says what becomes of the needed changes, as in "stays in the copy"."""
    needs: dict[str, dict[str, dict[str, None]]] = {}
    for need in unmet:
        needs.setdefault(need.selector, {}).setdefault(need.needs, {})[need.name] = None
    sentences = [
        f"{selector} needs what {fate}: {some((_named(*each) for each in own.items()), 8)}"
        for selector, own in needs.items()
    ]
    return _warnings(sentences, _MOST_LINES)


def _named(selector: str, names: Iterable[str]) -> str:
    """With the names that bind it, where the selector does not say them."""
    unsaid = [
        name
        for name in names
        if name and not selector.endswith((f"::{name}", f"::={name}", f".{name}"))
    ]
    return f"{selector} (for {some(unsaid, 3)})" if unsaid else selector


def only_options(unmet: Sequence["UnmetNeed"], root: Path) -> str:
    """The options that select the needed changes, from the current folder."""
    parts = (selector.partition("::") for selector in dict.fromkeys(n.needs for n in unmet))
    typed = (
        os.path.relpath(root / path) + "/" * path.endswith("/") + sign + symbol
        for path, sign, symbol in parts
    )
    return " ".join(f"--only {shell_word(selector)}" for selector in typed)


def break_lines(breaks: Sequence["Break"], task: str, *, everything: bool = False) -> Iterator[str]:
    def side(name: str | None) -> str:
        return "the workspace" if name is None else "this task" if name == task else f"task {name}"

    sentences = [
        f"{each.path}::{each.symbol} (line {each.line}, in {side(each.used_by)}) uses {each.name}"
        f" of {each.defined_in}, which {each.reason} in {side(each.changed_by)}"
        for each in breaks
    ]
    return _warnings(sentences, len(sentences) if everything else _MOST_LINES)


def _warnings(sentences: Sequence[str], most: int) -> Iterator[str]:
    yield from (paint(f"warning: {safe(sentence)}", "yellow") for sentence in sentences[:most])
    if len(sentences) > most:
        yield paint(f"… and {len(sentences) - most:,} more like it; `--json` lists all", "dim")
