"""What a changed file defines and uses, as plain values that can be cached.

A name is a path of words with dots between them, such as `cart.Cart.().total`. `()` stands for an
instance of a type or the result of a call. The first word is looked up in the scope where the name
stands, unless the name begins in one of these ways:

    MODULE|   in the module that an import spells so
    |         at the root of the file's own module or package tree
    =Cart|    in the type that the code belongs to, as after `self`
    ?|        in a value of unknown type
"""

from typing import Any

from cowtask.lazy import NamedTuple

CALLED = "()"
UNKNOWN = "?|"
WILDCARD = "*"
"""Defined by a wildcard import, and in a type by each of its bases."""
CONSTRUCTOR = "<new>"
EXPORTS = "export"
"""The container of what a JavaScript module exports."""

# The kinds of definitions.
FUNCTION, TYPE, VALUE, IMPORT, MODULE = "function", "type", "value", "import", "module"
# How a parameter is passed.
POSITION, EITHER, KEYWORD, REST, KEYWORDS = range(5)
# How a use differs from those in the other version. An `UNSEEN` word is nowhere in that version.
KEPT, EDITED, NEW, UNSEEN = range(4)
UNCHANGED = -1


class Parameter(NamedTuple):
    name: str
    passed: int = POSITION
    optional: bool = False
    type: str = ""


class Call(NamedTuple):
    positions: int
    keywords: tuple[str, ...] = ()
    spread: bool = False
    """Whether it passes further arguments, whose number the text does not tell."""
    literals: str = ""
    """For each position: n for a number, s for a string, b for a truth value, or a space."""


class Definition(NamedTuple):
    name: str
    """With its containers, and in Java and C# with its package."""
    kind: str
    target: str = ""
    """The name that an import stands for, that a value holds or that a function returns."""
    part: int = UNCHANGED
    """Which of the file's changes holds it."""
    header: str = ""
    """Differs if something that its users rely on does, apart from its parameters."""
    parameters: tuple[Parameter, ...] | None = None
    """None if they are unknown. They are read only where a definition of this name changed."""
    receiver: bool = False
    """Whether a call through its type passes the instance first."""
    overrides: bool | None = None
    """Whether a base or another partial type has it too; None if the language does not say."""


class Use(NamedTuple):
    name: str
    scope: str
    """The container in which its first word is looked up."""
    call: Call | None
    part: int
    age: int
    symbol: str
    line: int


class Version(NamedTuple):
    """All definitions of one version of a file, and the uses in its changed parts."""

    package: str = ""
    definitions: tuple[Definition, ...] = ()
    uses: tuple[Use, ...] = ()


class References(NamedTuple):
    """One changed file. A version is None if there is no such file, or nothing is known of it."""

    old: Version | None = None
    new: Version | None = None
    parts: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each change's symbol and selectors. A top-level statement has the symbol ""."""
    ties: tuple[tuple[int, int], ...] = ()
    """Parts that are no valid text without another, as an entry is without its list."""
    lingering: tuple[str, ...] = ()
    """Definitions that are gone while the file still uses the word, so something else has it."""
    created: tuple[str, ...] = ()
    """The new symbols."""

    def dumps(self) -> str:
        """The definitions that both versions have are written once."""
        import json

        old, new, rest = self.old, self.new, self[2:]
        both = set(old.definitions).intersection(new.definitions) if old and new else set()
        shared = [each for each in new.definitions if each in both] if new else []
        versions = (
            each and (each.package, [d for d in each.definitions if d not in both], each.uses)
            for each in (old, new)
        )
        return json.dumps([shared, *versions, *rest], separators=(",", ":"))

    @classmethod
    def loads(cls, text: str) -> "References":
        import json

        rows, old, new, parts, ties, lingering, created = json.loads(text)
        shared = _definitions(rows)
        return cls(
            old and _version(shared, *old),
            new and _version(shared, *new),
            tuple((symbol, tuple(selectors)) for symbol, selectors in parts),
            tuple(map(tuple, ties)),
            tuple(lingering),
            tuple(created),
        )


def _definitions(rows: list[Any]) -> tuple[Definition, ...]:
    for row in rows:
        if row[5] is not None:
            row[5] = tuple(map(Parameter._make, row[5]))
    return tuple(map(Definition._make, rows))


def _version(
    shared: tuple[Definition, ...], package: str, definitions: list[Any], uses: list[Any]
) -> Version:
    for row in uses:
        if call := row[2]:
            row[2] = Call(call[0], tuple(call[1]), *call[2:])
    return Version(package, shared + _definitions(definitions), tuple(map(Use._make, uses)))


def joined(container: str, name: str) -> str:
    if not container or not name or container[-1] == "|":
        return container + name
    return f"{container}.{name}"


def last_word(name: str) -> str:
    return name.rpartition("|")[2].rpartition(".")[2]


def container_of(name: str) -> str:
    return name.rpartition(".")[0]


# For each language that has references, the module of `scopes/` that reads it.
FAMILIES = {
    "python": "python",
    "javascript": "ecmascript",
    "typescript": "ecmascript",
    "tsx": "ecmascript",
    "go": "go",
    "rust": "rust",
    "java": "java",
    "csharp": "csharp",
}
