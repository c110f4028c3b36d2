"""Syntax colours. A lexer can take for ever on hostile text, so it runs in a process apart."""

import os
from contextlib import suppress
from importlib import import_module

import anyio
import anyio.to_process

Lines = dict[int, str]
"""The text of each line, by its number."""
Spans = list[tuple[int, int, str]]
"""Start, stop and style, in a line."""
Colours = tuple[dict[int, Spans], dict[int, Spans]]
"""For the old lines and the new."""

_MOST_CHARACTERS = 300_000
_DEADLINE_SECONDS = 5.0
_START_SECONDS = 60.0
_STYLES = {
    "Comment.Preproc": "keyword",
    "Comment": "comment",
    "Keyword.Constant": "number",
    "Keyword": "keyword",
    "Operator.Word": "keyword",
    "Literal.Number": "number",
    "Literal": "string",
    "Name.Function": "name",
    "Name.Class": "name",
    "Name.Decorator": "name",
    "Name.Builtin": "number",
    "Name.Tag": "number",
    "Name.Attribute": "name",
    "Generic.Heading": "name",
    "Generic.Subheading": "name",
}


class Highlighter:
    def __init__(self) -> None:
        self._turn = anyio.Lock()

    async def colours(self, path: str, old: Lines, new: Lines) -> Colours | None:
        """None if there is too much text. Text that takes too long stays plain."""
        if sum(len(line) for side in (old, new) for line in side.values()) > _MOST_CHARACTERS:
            return None
        async with self._turn:
            with anyio.move_on_after(_START_SECONDS) as limit, suppress(anyio.BrokenWorkerProcess):
                # A busy machine is slow to start the process, which is not the lexer's fault.
                await anyio.to_process.run_sync(_start, cancellable=True)
                limit.deadline = anyio.current_time() + _DEADLINE_SECONDS
                return await anyio.to_process.run_sync(colours_of, path, old, new, cancellable=True)
        return {}, {}


def _start() -> None:
    import_module("pygments.lexers")


def colours_of(path: str, old: Lines, new: Lines) -> Colours:
    try:
        return _spans(path, old), _spans(path, new)
    except Exception:  # No lexer knows the name, or one failed; the text is shown all the same.
        return {}, {}


def _spans(path: str, lines: Lines) -> dict[int, Spans]:
    from pygments.lexers import get_lexer_for_filename

    lexer = get_lexer_for_filename(os.path.basename(path))
    found: list[Spans] = [[]]
    column = 0
    text = "".join(f"{line}\n" for line in lines.values())
    for _, token, value in lexer.get_tokens_unprocessed(text):
        name = ".".join(token)
        style = next((style for start, style in _STYLES.items() if name.startswith(start)), None)
        for at, part in enumerate(value.split("\n")):
            if at:
                found.append([])
                column = 0
            if style and part:
                found[-1].append((column, column + len(part), style))
            column += len(part)
    return dict(zip(lines, found, strict=False))
