"""What is wrong with a file although its grammar accepts it. Labels need none of this.

A flaw completes the words "the file would". It counts against a merge or a selection only if
no version that went into it has it, so a rule may be stricter than the language.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations

from cowtask import lazy
from cowtask.lazy import NamedTuple

from ..languages import Language
from ..nodes import BOM, NOT_PARSE, Node, Parsed, Source
from ..parsing.trees import syntax_tree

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
_SHEBANG = lazy.pattern(rb"#! ?/")
_ENCODING = lazy.pattern(rb"#.*coding[:=]")
_QUOTED = 80
_MOST_ALIASES = 20  # Each pair of them is a flaw.
_COUNTING = frozenset({"c", "cpp", "csharp", "typescript", "tsx"})
# Elsewhere a member has a number that matters only if its enum asks for one.
_ASKS_FOR_NUMBERS = {
    "rust": re.compile(rb"#\[repr\(|\w\s*=\s*-?\d"),
    "swift": re.compile(rb"enum\s+\w+\s*:\s*U?Int"),
}
_ASSIGNED = lazy.pattern(rb"\s*=\s*(.*?)[\s,;]*\Z", re.DOTALL)
_RECORD_DECORATORS = frozenset({"dataclass", "define", "frozen", "mutable", "s", "attrs"})
_FIELD_CALLS = frozenset({"field", "ib", "attrib"})
_DEFAULTS = frozenset({"default", "default_factory", "factory"})


class _Member(NamedTuple):
    name: str
    value: tuple[str, int]
    """An expression, which is empty for a plain number, and what is added to it."""
    is_counted: bool
    """Whether its value comes from its place."""


def examined(language: Language, source: Source) -> Parsed:
    """The outline, with the file's flaws and the numbers of its enum members."""
    flaws = [*source.parsed.flaws, *_late_openings(language, source.data)]
    enums = list(_enums_of(language, source))
    if language.name == "python":
        try:
            # Only the compiler finds a late `__future__` import or a stray `return`.
            compile(source.data, "", "exec", dont_inherit=True)
            classes = _classes_of(ast.parse(source.data))
            flaws += _misordered_fields(classes)
            enums += _python_enums(classes)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            flaws.append(NOT_PARSE)
    return source.parsed._replace(
        flaws=(*flaws, *_shared_values(enums)),
        numbers=tuple(
            (each.name, each.value) for enum in enums for each in enum if each.is_counted
        ),
    )


def _late_openings(language: Language, data: bytes) -> Iterator[str]:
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


def _shared_values(enums: list[list[_Member]]) -> Iterator[str]:
    for members in enums:
        names = defaultdict(list)
        for member in members:
            names[member.value].append(member.name)
        for aliases in names.values():
            for first, second in combinations(sorted(aliases)[:_MOST_ALIASES], 2):
                yield f"give {first} and {second} the same value"


def _counted(written: Iterable[tuple[str, str | None]], first: int = 0) -> list[_Member]:
    """A member with no value written has one more than the member before it."""
    members = []
    value = "", first - 1
    for name, expression in written:
        if expression is None:
            value = value[0], value[1] + 1
        else:
            try:
                value = "", int(expression, 0)
            except ValueError:
                value = expression.replace("'", '"'), 0
        members.append(_Member(name, value, expression is None))
    return members


def _enums_of(language: Language, source: Source) -> Iterator[list[_Member]]:
    asks = _ASKS_FOR_NUMBERS.get(language.name)
    for node in (source.parsed.root, *source.parsed.root.walk()):
        for written in _written(source.data, node):
            counts = language.name in _COUNTING or (asks and asks.search(source.text(node)))
            yield _counted(each for each in written if counts or each[1] is not None)


def _written(data: bytes, container: Node) -> list[list[tuple[str, str | None]]]:
    """An enum with no name is no symbol, so one container can hold the members of several."""
    enums: list[list[tuple[str, str | None]]] = []
    position = container.start
    for node in container.members:
        if node.kind == "variant":
            if not enums or b"{" in data[position : node.start]:
                enums.append([])
            assigned = _ASSIGNED.match(data, node.name[1], node.stop)
            name = f"{container.label}.{node.label}".removeprefix(".")
            enums[-1].append((name, assigned[1].decode(errors="replace") if assigned else None))
            position = node.end
    return enums


def _classes_of(module: ast.Module) -> list[ast.ClassDef]:
    found = (node for node in ast.walk(module) if isinstance(node, ast.ClassDef))
    return sorted(found, key=lambda node: node.lineno)


def _misordered_fields(classes: list[ast.ClassDef]) -> Iterator[str]:
    """Only the base classes in the same file are known."""
    records: dict[str, dict[str, bool]] = {}
    for node in classes:
        bases = [_name(base) for base in node.bases]
        decorators = [each for each in node.decorator_list if _name(each) in _RECORD_DECORATORS]
        if not decorators and "NamedTuple" not in bases:
            continue
        fields: dict[str, bool] = {}
        for base in reversed(bases):
            fields |= records.get(base, {})
        if not any(_options(each).get("kw_only") == "True" for each in decorators):
            fields.update(_positional_fields(node))
        records[node.name] = fields
        after_default = False
        for name, has_default in fields.items():
            if after_default and not has_default:
                yield f"have {node.name}.{name}, which has no default, after a field with one"
            after_default |= has_default


def _python_enums(classes: list[ast.ClassDef]) -> Iterator[list[_Member]]:
    for node in classes:
        bases = [_name(base) for base in node.bases]
        if any(base.endswith(("Enum", "Flag", "Choices")) for base in bases):
            written = [
                (f"{node.name}.{target.id}", _enum_value(statement.value))
                for statement in node.body
                if isinstance(statement, ast.Assign)
                and isinstance(target := statement.targets[0], ast.Name)
                and not target.id.startswith("_")
            ]
            # In a StrEnum, `auto()` is the member's name.
            yield _counted((each for each in written if each[1] or "StrEnum" not in bases), first=1)


def _enum_value(value: ast.expr) -> str | None:
    return None if isinstance(value, ast.Call) and _name(value) == "auto" else ast.unparse(value)


def _positional_fields(node: ast.ClassDef) -> Iterator[tuple[str, bool]]:
    """Each name, and whether it has a default."""
    for field in node.body:
        if not (isinstance(field, ast.AnnAssign) and isinstance(field.target, ast.Name)):
            continue
        if _name(field.annotation) == "KW_ONLY":
            return
        if _name(field.annotation) == "ClassVar":
            continue
        if isinstance(field.value, ast.Call) and _name(field.value) in _FIELD_CALLS:
            options = _options(field.value)
            if options.get("kw_only") != "True" and options.get("init") != "False":
                yield field.target.id, not _DEFAULTS.isdisjoint(options)
        else:
            yield field.target.id, field.value is not None


def _name(node: ast.expr) -> str:
    """The `b` of `a.b`, `b(...)` or `b[...]`."""
    match node:
        case ast.Call(func=inner) | ast.Subscript(value=inner):
            return _name(inner)
        case ast.Attribute(attr=name) | ast.Name(id=name):
            return name
    return ""


def _options(node: ast.expr) -> dict[str | None, str]:
    keywords = node.keywords if isinstance(node, ast.Call) else []
    return {keyword.arg: ast.unparse(keyword.value) for keyword in keywords}
