import pytest

from cowtask.runner.policy import Effect, Judgement, judge, scan_content, strictest
from cowtask.runner.policy.builtin import REASONS
from cowtask.runner.secrets.masks import mask
from cowtask.runner.settings import Relaxation, Settings
from cowtask.runner.settings.model import BUILT_IN
from cowtask.semantic import SymbolChange

PASS = Judgement("pass")
KEY = b"gh" + b"p_" + b"a1B2" * 9
MASKED = mask(".env", b"A_KEY=a1\n")
SQLITE = b"SQLite format 3\0"


@pytest.fixture
def workspace(tmp_path, scratch_home):
    (scratch_home / ".gitconfig").write_text("[core]\neditor = bin/edit\n")
    for name in ("live.db", "live.db-wal", "idle.db", "dev-journal"):
        (tmp_path / name).touch()
    (tmp_path / "out").symlink_to("..")
    return tmp_path


def edit(path, **more):
    return Effect(path, "modified", **more)


def wrote(path, after, before=None):
    return edit(path, findings=scan_content(path, before, after))


def link(path, target):
    return Effect(path, "created", kind="symlink", link=target)


def symbol(path, name, change="deleted", kind="function", **more):
    return edit(path, symbols=(SymbolChange(name, kind, change, **more),))


def deletions(count):
    return [Effect(f"{number}.txt", "deleted") for number in range(count)]


# For each rule, a patch that trips it and a similar one that does not.
CASES = {
    "dependencies": ([edit("web/Package.JSON")], [edit("web/package.ts")]),
    "ci": ([edit(".github/workflows/a.yml")], [edit("docs/workflows/a.yml")]),
    "editor-config": ([edit(".VSCode/tasks.json")], [edit("docs/vscode.md")]),
    "agent-config": ([edit("src/AGENTS.md")], [edit("src/agents.py")]),
    "envrc": ([edit(".envrc")], [edit(".env")]),
    "git-files": ([edit("a/.gitattributes")], [edit("a/.gitkeep")]),
    "hook-manager": ([edit(".husky/pre-commit")], [edit("src/hooks/use-cart.ts")]),
    "git-program": ([edit("bin/Edit")], [edit("bin/view")]),
    "executable": (
        [edit("run", mode=0o755, old_mode=0o644)],
        [
            edit("run", mode=0o755, old_mode=0o744),
            Effect("d", "created", kind="folder", mode=0o755),
        ],
    ),
    "symlink": ([link("a/b", "../../c")], [link("a/b", "../c")]),
    "mass-deletion": (deletions(21), [*deletions(20), Effect("d", "deleted", kind="folder")]),
    "syntax": (
        [edit("a.py", marks=("no longer parses",))],
        [edit("a.py", marks=("comments only",))],
    ),
    "deleted-test": ([symbol("test_a.py", "test_sum")], [symbol("test_a.py", "testimony")]),
    "secrets-file": ([Effect("notes", "moved", ".env")], [Effect(".env.example", "deleted")]),
    "key": ([wrote("a.py", KEY)], [wrote("a.py", b"token = " + KEY, before=KEY)]),
    "mask": ([wrote("a.py", MASKED)], [wrote(".env", MASKED)]),
    "invisible": (
        [wrote("a.py", "a\u202eb".encode())],
        [wrote("a.py", "naïve \u05d0\u05d1".encode())],
    ),
    "database": ([wrote("live.db", SQLITE, SQLITE)], [wrote("idle.db", SQLITE, SQLITE)]),
    "git-hook": ([edit("vendor/x/.GIT/hooks/pre-push")], [edit("hooks/pre-push.md")]),
    "cowtask-config": ([Effect("sub/.Cowtask.toml", "deleted")], [edit("examples/cowtask.toml")]),
}


@pytest.mark.parametrize("rule", BUILT_IN)
def test_each_rule_trips_and_spares_and_can_be_relaxed(rule, workspace):
    tripping, spared = CASES[rule]
    verdict = "deny" if rule in ("git-hook", "cowtask-config") else "ask"
    reason = "git runs this file (core.editor)" if rule == "git-program" else REASONS[rule]
    assert set(judge(tripping, Settings(), workspace)) == {(verdict, (reason,))}
    assert set(judge(spared, Settings(), workspace)) == {PASS}
    relaxed = Settings(relaxed=(Relaxation(rule, "pass"),))
    assert set(judge(tripping, relaxed, workspace)) == {PASS}


@pytest.mark.parametrize(
    ("effect", "rule"),
    [
        (edit("requirements-dev.txt"), "dependencies"),
        (edit("requirements/base.in"), "dependencies"),
        (edit("src/Shop.csproj"), "dependencies"),
        (edit("pac\u212aage.json"), "dependencies"),
        (Effect("old.txt", "moved", "uv.lock"), "dependencies"),
        (Effect("uv.lock", "moved", "old.txt"), "dependencies"),
        (link(".github", "docs"), "ci"),
        (Effect("run", "created", mode=0o700), "executable"),
        (edit("run", mode=0o755, old_kind="symlink", old_mode=0o777), "executable"),
        (link("a", "/etc/hosts"), "symlink"),
        (link("a", "out/x"), "symlink"),
        (link("a", "a"), "symlink"),
        (link("a", ".git/config"), "symlink"),
        (Effect("tests/test_a.py", "deleted"), "deleted-test"),
        (Effect("a.test.ts.off", "moved", "a.test.ts"), "deleted-test"),
        (symbol("a_test.go", "TestSum"), "deleted-test"),
        (Effect("test/cart_test.dart", "deleted"), "deleted-test"),
        (Effect("test/cart_test.exs", "deleted"), "deleted-test"),
        (Effect("src/test/CartSuite.scala", "deleted"), "deleted-test"),
        (edit("build.zig.zon"), "dependencies"),
        (edit("infra/.terraform.lock.hcl"), "dependencies"),
        (symbol("test_a.py", "TestCart", kind="class"), "deleted-test"),
        (symbol("src/lib.rs", "tests.adds"), "deleted-test"),
        (symbol("CartTests.cs", "CartTests.Adds(int)", kind="method"), "deleted-test"),
        (symbol("a.spec.ts", "cart › adds", kind="test"), "deleted-test"),
        (symbol("test_a.py", "skip_sum", "renamed", old_name="test_sum"), "deleted-test"),
        (Effect("live.db", "deleted"), "database"),
        (Effect("live.db-wal", "deleted"), "database"),
        (wrote("prod.env", MASKED, before=MASKED), "mask"),
    ],
)
def test_other_ways_to_trip(effect, rule, workspace):
    (judgement,) = judge([effect], Settings(), workspace)
    assert REASONS[rule] in judgement.reasons


@pytest.mark.parametrize(
    "effect",
    [
        Effect("bin/run", "moved", "run", mode=0o755, old_mode=0o755),
        Effect("out", "deleted", kind="symlink"),
        Effect("tests/data.py", "deleted"),
        edit("dev-journal"),
        Effect("unit/test_a.py", "moved", "test_a.py"),
        symbol("test_a.py", "test_b", "renamed", old_name="test_a"),
        symbol("test_a.py", "test_a", "moved", new_path="test_b.py"),
        symbol("test_a.py", "TestCart.helper", kind="method"),
    ],
)
def test_ordinary_changes_pass(effect, workspace):
    assert judge([effect], Settings(), workspace) == [PASS]


def test_links_are_followed_through_other_new_links(workspace):
    patch = [link("a/top", ".."), link("b", "a/top/../x"), link("c", f"{workspace}/a/top/x")]
    verdicts = [judgement.verdict for judgement in judge(patch, Settings(), workspace)]
    assert verdicts == ["pass", "ask", "pass"]


def test_a_link_must_be_safe_without_the_rest_of_the_patch(workspace):
    patch = [link("a", "out/x"), Effect("out", "deleted", kind="symlink")]
    assert judge(patch, Settings(), workspace)[0].verdict == "ask"


def test_a_file_is_also_judged_by_a_link_that_leads_to_it(workspace):
    (workspace / ".cowtask.toml").symlink_to("conf/policy.toml")
    judgements = judge([edit("conf/policy.toml"), edit("conf/policy.toml2")], Settings(), workspace)
    assert [judgement.verdict for judgement in judgements] == ["deny", "pass"]


def test_the_strictest_reason_comes_first(workspace):
    (judgement,) = judge([wrote(".cowtask.toml", KEY)], Settings(), workspace)
    assert judgement == ("deny", (REASONS["cowtask-config"], REASONS["key"]))
    assert (strictest([]), strictest(["ask", "deny", "pass"])) == ("pass", "deny")
