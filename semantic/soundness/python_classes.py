"""Python classes that parse and yet fail, or change their meaning, when they are defined."""

import ast
from collections.abc import Iterator

from .enums import Member, counted

_RECORD_DECORATORS = frozenset({"dataclass", "define", "frozen", "mutable", "s", "attrs"})
_FIELD_CALLS = frozenset({"field", "ib", "attrib"})
_DEFAULTS = frozenset({"default", "default_factory", "factory"})


def classes_of(module: ast.Module) -> list[ast.ClassDef]:
    found = (node for node in ast.walk(module) if isinstance(node, ast.ClassDef))
    return sorted(found, key=lambda node: node.lineno)


def misordered_fields(classes: list[ast.ClassDef]) -> Iterator[str]:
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


def python_enums(classes: list[ast.ClassDef]) -> Iterator[list[Member]]:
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
            yield counted((each for each in written if each[1] or "StrEnum" not in bases), first=1)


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
