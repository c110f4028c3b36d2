"""Telling test code by the conventions of the usual test runners."""

import re

from cowtask.runner.policy.effects import Effect
from cowtask.semantic import SymbolChange

_TEST_FILE = r"""(?x) (?:^|/) (?:
      test_[^/]*\.py | tests\.(?:py|rs) | tests/[^/]*\.rs | __tests__/[^/]*\.[jt]sx?
    | [^/]*[._-](?:tests?|spec) \.(?:py|go|rs|rb|lua|c|cc|cpp|[cm]?[jt]sx?)
    | [^/]*(?:Tests?|Spec) \.(?:cs|java|kt|swift|php)
) $"""
_TEST_NAME = r"(?:[Tt]ests?(?:[A-Z0-9_].*)?|.*Test(?:s|Case)?)"
# There an attribute makes a test, so its name can be anything.
_BY_ATTRIBUTE = (".cs", ".java", ".kt", ".rs", ".swift")
_RUNNABLE = ("function", "method", "class", "module")


def deletes_test(effect: Effect) -> bool:
    """Whether a test is gone, or is now named so that it no longer runs. A move keeps it."""
    if effect.removes_file and _is_test_file(effect.path):
        named = [symbol for symbol in effect.symbols if symbol.name]
        return not named or any(symbol.change == "deleted" for symbol in named)
    if effect.old_path and _is_test_file(effect.old_path) and not _is_test_file(effect.path):
        return True
    return any(_is_lost_test(effect.path, symbol) for symbol in effect.symbols)


def _is_test_file(path: str) -> bool:
    return re.search(_TEST_FILE, path) is not None


def _is_lost_test(path: str, symbol: SymbolChange) -> bool:
    if symbol.change == "deleted":
        return _is_test(path, symbol.kind, symbol.name)
    if symbol.change == "renamed" and symbol.old_name:
        was_test = _is_test(path, symbol.kind, symbol.old_name)
        return was_test and not _is_test(path, symbol.kind, symbol.name)
    return False


def _is_test(path: str, kind: str, name: str) -> bool:
    if kind not in _RUNNABLE:
        return kind in ("test", "suite")
    *containers, last = name.partition("(")[0].split(".")
    if path.endswith(_BY_ATTRIBUTE) and (_is_test_file(path) or "tests" in containers):
        return True
    return re.fullmatch(_TEST_NAME, last) is not None
