"""Configured rules, from their TOML to a verdict on really labelled files."""

import tomllib

import pytest

from cowtask.runner.policy import Effect, judge
from cowtask.runner.policy.globs import path_matches, symbol_matches
from cowtask.runner.settings.config_file import read_settings
from cowtask.runner.settings.table import Table
from cowtask.semantic import label

AUTH = """\
def verify_token(token):
    return token.valid

def greet(name):
    return "hello"

class Session:
    def verify_age(self):
        return self.age < 60
"""
GUARD = 'rules = [{ verdict = "deny", path = "auth.py::verify_*" }]'


@pytest.fixture
def verdicts(tmp_path):
    def verdicts(config, *effects):
        settings = read_settings(Table(tmp_path / "config.toml", tomllib.loads(config)))
        return " ".join(judgement.verdict for judgement in judge(effects, settings, tmp_path))

    return verdicts


def changed(path, before, after):
    labels = label(path, before and before.encode(), after and after.encode())
    change = "created" if before is None else "deleted" if after is None else "modified"
    return Effect(path, change, symbols=labels.symbols, marks=labels.marks)


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        (AUTH.replace("token.valid", "True"), "deny"),
        (AUTH.replace("60", "600"), "deny"),
        (AUTH.replace("verify_token", "check_token"), "deny"),
        (AUTH + "\ndef verify_all():\n    pass\n", "deny"),
        (AUTH.partition("class")[0], "deny"),
        (AUTH + "def (", "deny"),
        (None, "deny"),
        (AUTH + "\nclass New:\n    pass\n", "ask"),
        (AUTH.replace("hello", "hi"), "pass"),
        ("import os\n" + AUTH, "pass"),
    ],
)
def test_a_symbol_is_guarded(verdicts, after, verdict):
    effects = changed("src/Auth.py", AUTH, after), changed("other.py", AUTH, AUTH + "verify_a = 1")
    assert verdicts(GUARD, *effects) == f"{verdict} pass"


@pytest.mark.parametrize(
    "effect",
    [
        Effect("auth.py", "modified", outlined=False),
        Effect("auth.py", "deleted"),
        Effect("old.py", "moved", "auth.py"),
        Effect("auth.py", "moved", "mine.py"),
        Effect("auth.py", "modified", kind="symlink", old_kind="file", link="mine.py"),
    ],
)
def test_a_symbol_rule_fails_safe(verdicts, effect):
    assert verdicts(GUARD, effect) == "deny"


def test_doubt_asks_where_a_rule_names_no_path_and_spares_what_has_no_symbols(verdicts):
    unread = [Effect(path, "modified", outlined=False) for path in ("a.py", "a.png", "a.adb")]
    assert verdicts('rules = [{ verdict = "deny", symbol = "f" }]', *unread) == "ask pass pass"
    assert verdicts('rules = [{ verdict = "deny", path = "*.adb::f" }]', unread[2]) == "deny"


@pytest.mark.parametrize("key", ["scripts", "scripts.test"])
def test_a_key_includes_its_members_and_its_table(verdicts, key):
    config = f'relax.dependencies = "pass"\nrules = [{{ verdict = "ask", path = "*.json::{key}" }}]'
    before = '{"version": "1", "scripts": {"test": "a"}}'
    afters = before.replace('"a"', '"b"'), '{"version": "1"}', before.replace("1", "2")
    effects = (changed("package.json", before, after) for after in afters)
    assert verdicts(config, *effects) == "ask ask pass"


def test_a_rule_by_kind_of_change_sees_moves_in_and_out(verdicts):
    config = 'rules = [{ verdict = "deny", path = "migrations/", change = "deleted" }]'
    effects = (
        Effect("migrations/1.sql", "deleted"),
        Effect("attic/2.sql", "moved", "migrations/2.sql"),
        Effect("migrations/3.sql", "moved", "3.sql"),
        Effect("migrations/4.sql", "created"),
    )
    assert verdicts(config, *effects) == "deny deny pass pass"


def test_a_rule_counts_files_or_symbols_over_the_patch(verdicts):
    files = 'rules = [{ verdict = "ask", path = ["*.py", "a*"], more_than = 2 }]'
    edits = [Effect(name, "modified") for name in ("a.py", "b.py", "c.md", "d.py")]
    assert verdicts(files, *edits[:3]) == "pass pass pass"
    assert verdicts(files, *edits) == "ask ask pass ask"
    symbols = 'rules = [{ verdict = "ask", kind = "function", change = "deleted", more_than = 2 }]'
    two = changed("a.py", AUTH, AUTH[AUTH.index("class") :])
    assert verdicts(symbols, two, changed("b.py", AUTH, AUTH.replace("hello", "hi"))) == "pass pass"
    assert verdicts(symbols, two, two._replace(path="b.py")) == "ask ask"


def test_relaxing_is_bounded_by_path_and_by_other_rules(verdicts):
    config = """
    rules = [{ verdict = "deny", path = "deploy" }]
    [relax]
    executable = { verdict = "pass", path = "scripts/" }
    cowtask-config = "ask"
    """
    paths = ("scripts/a", "a", "scripts/deploy", ".cowtask.toml")
    assert (
        verdicts(config, *(Effect(p, "created", mode=0o755) for p in paths)) == "pass ask deny ask"
    )


def test_a_link_in_place_of_a_folder_trips_the_rules_below_it(verdicts):
    config = 'rules = [{ verdict = "deny", path = "src/auth/*.py" }]'
    links = (Effect(path, "created", kind="symlink", link="x") for path in ("src/auth", "src/cart"))
    assert verdicts(config, *links) == "deny pass"


@pytest.mark.parametrize(
    ("glob", "hit", "miss"),
    [
        ("auth.py", "a/b/AUTH.py", "oauth.py"),
        ("/auth.py", "auth.py", "a/auth.py"),
        ("./src", "src/a/b.py", "lib/src/b.py"),
        ("src/*.py", "src/a\nb.py", "src/a/b.py"),
        ("src/**/a.py", "src/a.py", "src/a.pyc"),
        ("pages/[id].tsx", "pages/[id].tsx", "pages/x.tsx"),
        ("caf\u00e9", "CAFE\u0301/menu", "cafe/menu"),
    ],
)
def test_path_globs(glob, hit, miss):
    assert path_matches(glob, hit)
    assert not path_matches(glob, miss)


@pytest.mark.parametrize(
    ("glob", "hit", "miss"),
    [
        ("Cart", "Cart.total", "Carton.total"),
        ("total", "Cart.total(int)", "Cart.subtotal"),
        ("Later", "Notes › Later › Soon", "Notes"),
        ("", "", "main"),
    ],
)
def test_symbol_globs(glob, hit, miss):
    assert symbol_matches(glob, hit)
    assert not symbol_matches(glob, miss)
