"""Syntax colours, for the page and the terminal. A lexer can take for ever on odd text."""

import os

Lines = dict[int, str]
"""The text of each line, by its number."""
Spans = list[tuple[int, int, str]]
"""Start, stop and style, in a line."""
Colours = tuple[dict[int, Spans], dict[int, Spans]]
"""For the old lines and the new."""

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
