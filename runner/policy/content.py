"""Built-in rules that read a file. They count only what a change adds."""

import os
from collections import Counter
from collections.abc import Callable, Iterable

from cowtask.runner.secrets.lazy import lazy
from cowtask.semantic import is_binary

# Raise this with any change to what is found, since callers keep the answers.
SCAN_VERSION = 2

_SQLITE = b"SQLite format 3\0"
_PROSE = (".md", ".mdx", ".rst", ".txt", ".adoc", ".po", ".pot", ".xlf", ".arb", ".csv", ".tsv")
# These run with a NUL in a comment, so one does not make them binary.
_SCRIPTS = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".php", ".rb", ".sh", ".lua", ".rs", ".c")

# In UTF-8, so that a file need not decode. Each starts with a fixed byte, which keeps it quick.
_IN_CODE = (
    lazy(rb"\xc2\xad"),  # soft hyphen
    lazy(rb"\xcd\x8f"),  # grapheme joiner
    lazy(rb"\xd8\x9c"),  # Arabic letter mark
    lazy(rb"\xe1(?:\x85[\x9f\xa0]|\xa0\x8e)"),  # Hangul fillers, Mongolian vowel separator
    lazy(rb"\xe2\x80[\x8b\x8e\x8f\xa8-\xae]"),  # zero width space, direction marks, line breaks
    lazy(rb"\xe2\x81[\xa0-\xa4\xa6-\xaf]"),  # word joiner, invisible operators, isolates
    lazy(rb"\xe3\x85\xa4"),  # Hangul filler, which JavaScript takes for a letter
    lazy(rb"\xef\xbe\xa0"),  # its half-width form
    lazy(rb"\xef\xbb\xbf(?<=(?s:....))"),  # a byte order mark, past the start
    lazy(rb"\xe2\x80[\x8c\x8d](?<![\x80-\xff]...)"),  # joiners, but not in emoji or Persian
    lazy(rb"\xef\xb8[\x80-\x8f](?<![\x80-\xff0-9#*]...)"),  # selectors with nothing to vary
)
# These can spell out a whole hidden text, which an agent reads and a person does not.
_ANYWHERE = (
    lazy(rb"\xf3\xa0[\x80\x81]."),  # tags
    lazy(rb"\xf3\xa0[\x84-\x87].\xf3\xa0[\x84-\x87]."),  # runs of variation selectors
)
_flag = lazy(rb"\xf0\x9f\x8f\xb4(?:\xf3\xa0\x81[\xa1-\xba]){5}\xf3\xa0\x81\xbf")


def scan_content(path: str, before: bytes | None, after: bytes) -> tuple[str, ...]:
    """The names of the content rules that going from `before` to `after` trips."""
    from cowtask.runner.secrets.masks import holds_secrets
    from cowtask.runner.secrets.shapes import keys_in
    from cowtask.runner.secrets.tags import foreign_masks, masks_in

    def adds(find: Callable[[bytes], Iterable[bytes]]) -> bool:
        found = Counter(find(after))
        return bool(found and found - Counter(find(before or b"")))

    name = os.path.basename(path).lower()
    tripped = {
        "key": adds(keys_in),
        # A file's own masks are turned back into their values.
        "mask": bool(foreign_masks(path, after)) if holds_secrets(name) else adds(masks_in),
        "secrets-file": holds_secrets(name)
        and not {*masks_in(before or b"")} <= {*masks_in(after)},
        "invisible": adds(lambda data: _lines_with_invisibles(name, data)),
        "database": after.startswith(_SQLITE),
    }
    return tuple(rule for rule, found in tripped.items() if found)


def _lines_with_invisibles(name: str, data: bytes) -> list[bytes]:
    if data.isascii() or (is_binary(data) and not name.endswith(_SCRIPTS)):
        return []
    data = _flag().sub(b"", data)
    wanted = _ANYWHERE if name.endswith(_PROSE) else _IN_CODE + _ANYWHERE
    lines = []
    for pattern in wanted:
        at = 0
        while found := pattern().search(data, at):
            start = data.rfind(b"\n", 0, found.start()) + 1
            end = data.find(b"\n", found.end())
            at = len(data) if end < 0 else end
            lines.append(data[start:at].strip())
    return lines
