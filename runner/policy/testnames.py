"""Telling test code by the conventions of the usual test runners."""

import re
from typing import TYPE_CHECKING

from .effects import Effect

if TYPE_CHECKING:
    from cowtask.semantic import SymbolChange

_TEST_FILE = (
    r"(?:^|/)(?:(?i:test_[^/]*\.py|[^/]*[._-](?:tests?|spec)\.(?:py|go|rs|rb|lua|c|cc|cpp|[cm]?[jt]sx?))"
    r"|[^/]*(?:Tests?|Spec)\.(?:cs|java|kt|swift|php)|tests\.(?:py|rs)|tests/[^/]*\.rs"
    r"|__tests__/[^/]*\.[jt]sx?)$"
)
_TEST_NAME = r"(?:^|\.)(?:tests?_|tests?[A-Z0-9]|Test[A-Z0-9_]|tests?$)|Tests?(?:Case)?$"
# There an attribute makes a test, so its name can be anything.
_BY_ATTRIBUTE = (".cs", ".java", ".kt", ".rs", ".swift")
_RUNNABLE = ("function", "method", "class", "module")


def deletes_test(effect: Effect) -> bool:
    """Whether a test is gone. One that was renamed, or moved to another file, is not."""
    deleted = [symbol for symbol in effect.symbols if symbol.change == "deleted"]
    if effect.removes_file and not (effect.outlined and effect.symbols):
        return is_test_file(effect.path)
    if effect.old_path and is_test_file(effect.old_path) and not is_test_file(effect.path):
        return True
    return any(_is_test(effect.path, symbol) for symbol in deleted)


def is_test_file(path: str) -> bool:
    """Whether a test runner would pick this file up."""
    return re.search(_TEST_FILE, path) is not None


def _is_test(path: str, symbol: "SymbolChange") -> bool:
    if symbol.kind == "test":
        return True
    if symbol.kind not in _RUNNABLE:
        return False
    if path.endswith(_BY_ATTRIBUTE) and (is_test_file(path) or "tests." in f"{symbol.name}."):
        return True
    return re.search(_TEST_NAME, symbol.name) is not None
