"""What is wrong with a file although its grammar accepts it.

A flaw completes the words "the file would". It counts against a merge or a selection only if
no version that went into it has it, so a rule may be stricter than the language.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from ..languages import Language
from ..nodes import BOM
from ..parsing.trees import syntax_tree
from .enums import Member

_SCRIPT = (rb"/// *<reference", rb"""["'][^\n]*["'];?\Z""")
# What must come before all other top-level code, in this order.
_OPENINGS = {
    "python": (rb"""[rRuU]?["'](?s:.*)["']\Z""", rb"from\s+__future__\b"),
    "javascript": _SCRIPT,
    "typescript": _SCRIPT,
    "tsx": _SCRIPT,
    "go": (rb"//go:build|// \+build", rb"package\b", rb"import\b"),
    "java": (rb"package\b", rb"import\b"),
    "csharp": (rb"extern\s+alias\b", rb"global\s+using\b", rb"using\s+(?!var\b|\()"),
    "rust": (rb"#!\[|//!|/\*!",),
    "php": (rb"<\?", rb"declare\s*\(", rb"namespace\b"),
    "ruby": (rb"#.*frozen_string_literal",),
    "css": (rb"@charset\b", rb"@import\b|@layer[^{]*\Z"),
}
_SHEBANG = re.compile(rb"#! ?/")
_ENCODING = re.compile(rb"#.*coding[:=]")
_QUOTED = 80
_MOST_ALIASES = 20  # Each pair of them is a flaw.


def misplaced(language: Language, data: bytes) -> Iterator[str]:
    """Lines that lose their meaning, or are an error, unless they open the file."""
    text = data.removeprefix(BOM)
    openings = [re.compile(pattern) for pattern in _OPENINGS.get(language.name, ())]
    if not (openings or language.programs):
        return
    reached = 0
    for node in syntax_tree(language, text).root_node.named_children:
        code = text[node.start_byte : node.end_byte].rstrip()
        rank = next((i for i, opening in enumerate(openings) if opening.match(code)), len(openings))
        is_late = rank < reached
        if _SHEBANG.match(code):
            is_late = node.start_byte > 0
        elif language.name in ("python", "ruby") and _ENCODING.match(code):
            is_late = text.count(b"\n", 0, node.start_byte) > 1
        elif rank < len(openings) or "comment" not in node.type:
            reached = max(reached, rank)
        if is_late:
            line = code.splitlines()[0].decode(errors="replace")
            yield f"have `{line[:_QUOTED]}` too far down"


def shared_values(enums: list[list[Member]]) -> Iterator[str]:
    for members in enums:
        names = defaultdict(list)
        for member in members:
            names[member.value].append(member.name)
        for aliases in names.values():
            for first, second in combinations(sorted(aliases)[:_MOST_ALIASES], 2):
                yield f"give {first} and {second} the same value"
