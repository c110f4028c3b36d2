"""Which of a task's changes could make its checks pass without the work being done."""

import re
from collections.abc import Iterator, Sequence

from cowtask.runner.changes.labels import Labelled
from cowtask.runner.policy.builtin import is_test, is_test_file
from cowtask.semantic import SymbolChange

_AMONG_TESTS = r"""(?x) (?:^|/) (?:
      (?:tests?|specs?|__tests__|__snapshots__|testdata|e2e)/
    | (?:tests?|test_[^/]*|[^/]*_tests?) \.\w+ $
)"""
# A test runner obeys these wherever they turn up, so a new one counts too.
_RUNNER_SETTINGS = r"""(?x) (?:^|/) (?:
      conftest\.py | \.?pytest\.(?:ini|toml) | tox\.ini | noxfile\.py | sitecustomize\.py
    | \.rspec | phpunit\.xml(?:\.dist)? | \.mocharc\.\w+
    | (?:jest|vitest|playwright|karma|cypress)\.(?:config|conf|setup)\.\w+
) $"""
_BUILD_FILE = r"(?i)(?:^|/)(?:package\.json|pyproject\.toml|setup\.cfg|(?:gnu)?makefile|justfile)$"
_TEST_SETTING = r"(?:tool[.:]pytest|jest|scripts\.(?:pre|post)?test|(?:tests?|check)$)"
# The program that a check starts, by itself or through an interpreter.
_PROGRAM = r"""(?x) (?:^|[;&|(\n]) \s* (?:\w+=\S*\s+)*
    (?: (?:\S*/)? (?:(?:ba|da|z)?sh|python[\d.]*|pytest|node|ruby|perl|php|lua|bats|source|\.)
        \s+ (?:-\S+\s+)* )?
    ["']? (?:\./)? ([^\s;&|()"':]+)"""


def edited_tests(items: Sequence[Labelled], checks: Sequence[str]) -> tuple[str, ...]:
    """Their paths. New tests do not count, whether in a new file or in an old one."""
    programs = {found[1] for check in checks for found in re.finditer(_PROGRAM, check)}
    return tuple(each.item.paths[-1] for each in items if any(_signs(each, programs)))


def _signs(each: Labelled, programs: set[str]) -> Iterator[object]:
    item, symbols = each.item, each.labels.symbols
    path = item.paths[-1]
    yield re.search(_RUNNER_SETTINGS, item.path)
    if item.before is None:
        return
    if re.search(_BUILD_FILE, path):
        yield any(re.match(_TEST_SETTING, symbol.name) for symbol in symbols)
    if is_test_file(path) or re.search(_AMONG_TESTS, path):
        only_adds = symbols and all(_is_new_test(path, symbol) for symbol in symbols)
        yield item.old_path or not only_adds
    else:
        yield any(f"/{path}".endswith(f"/{program}") for program in programs)
    # Rust and Zig keep tests beside the code.
    if path.endswith((".rs", ".zig")):
        yield any(s.change != "created" and is_test(path, s.kind, s.name) for s in symbols)


def _is_new_test(path: str, symbol: SymbolChange) -> bool:
    # A name gets a number if another has it too, and in Python the later one replaces the earlier.
    is_namesake = symbol.name.endswith("]")
    return (
        symbol.change == "created" and not is_namesake and is_test(path, symbol.kind, symbol.name)
    )
