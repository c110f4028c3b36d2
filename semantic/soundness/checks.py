"""Adds to an outline what merges and selections are checked against. Labels need none of it."""

import ast

from ..languages import Language
from ..nodes import NOT_PARSE, Parsed, Source
from .enums import enums_of
from .flaws import misplaced, shared_values
from .python_classes import classes_of, misordered_fields, python_enums


def examined(language: Language, source: Source) -> Parsed:
    flaws = list(misplaced(language, source.data))
    enums = list(enums_of(language, source))
    if language.name == "python":
        try:
            # Only the compiler finds a late `__future__` import or a stray `return`.
            compile(source.data, "", "exec", dont_inherit=True)
            classes = classes_of(ast.parse(source.data))
            flaws += misordered_fields(classes)
            enums += python_enums(classes)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            flaws.append(NOT_PARSE)
    return source.parsed._replace(
        flaws=(*flaws, *shared_values(enums)),
        numbers=tuple(
            (each.name, each.value) for enum in enums for each in enum if each.is_counted
        ),
    )
