"""The policy as a user meets it: through real sandboxes and the real command."""

import pytest

AUTH = "function verify_token(t) {\n  return t.valid\n}\n\nfunction greet() {\n  return 'hi'\n}\n"
GUARD = 'rules = [{ verdict = "deny", path = "auth.js::verify_*", reason = "by people only" }]'


def verdicts(project):
    return {change["path"]: change["verdict"] for change in project.json("status")["changes"]}


def test_commit_applies_what_passes_then_what_is_approved_and_never_the_denied(project):
    project.sh("echo a > a.txt; echo {} > package.json; echo 'net = \"host\"' > .cowtask.toml")
    assert verdicts(project) == {"a.txt": "pass", "package.json": "ask", ".cowtask.toml": "deny"}
    assert "dependency manifest" in project.cli("commit", code=3).stdout
    assert set(project.snapshot()) == {"a.txt"}
    project.cli("commit", "--approve", code=3)
    assert set(project.snapshot()) == {"a.txt", "package.json"}
    assert project.changes() == {".cowtask.toml": "created"}


def test_real_changes_reach_the_built_in_rules(project):
    tests = "def test_a():\n    assert 1\n\ndef test_b():\n    assert 2\n"
    project.write({"a.py": "x = 1\n", "test_a.py": tests, "run": "", "uv.lock": "x = 1\n"})
    project.sh(
        "echo 'def (' >> a.py; sed -i 3,5d test_a.py; chmod +x run; ln -s .. up; ln -s a.py near;"
        r" mv uv.lock old.txt; printf 'x = 1 # \342\200\256' > b.py"
    )
    assert {change.path: change.reasons for change in project.task().status().changes} == {
        "a.py": ("no longer parses",),
        "b.py": ("invisible or direction-changing characters",),
        "near": (),
        "old.txt": ("dependency manifest",),
        "run": ("new executable",),
        "test_a.py": ("deletes a test",),
        "up": ("symlink leaves the workspace",),
    }


@pytest.mark.parametrize(
    "script",
    [
        "sed -i s/t.valid/true/ auth.js",
        r"sed -i s/t.valid/true/ auth.js; printf '// \0' >> auth.js",
        "mv auth.js login.js",
        "rm .cowtask.toml auth.js",
    ],
)
def test_the_real_folders_rule_guards_a_symbol(project, script):
    project.write({"auth.js": AUTH, ".cowtask.toml": GUARD}).sh(script)
    before = project.snapshot()
    assert "by people only" in project.cli("commit", "--approve", code=3).stdout
    assert project.snapshot() == before


def test_the_rest_of_a_guarded_file_can_be_committed_alone(project):
    project.write({"auth.js": AUTH, ".cowtask.toml": GUARD})
    project.sh("sed -i 's/t.valid/true/; s/hi/hello/' auth.js")
    project.cli("commit", "--only", "auth.js::greet")
    assert project.read("auth.js") == AUTH.replace("hi", "hello")


def test_a_rule_that_cannot_be_read_stops_the_commit(project):
    project.sh("echo a > a.txt")
    project.write({".cowtask.toml": GUARD.replace("path", "pth")})
    assert "`rules[1].pth`" in project.cli("commit", code=1).stderr
    assert "a.txt" not in project.snapshot()


def test_checks_see_the_merged_result_and_leave_nothing(project):
    project.configure('checks = "touch litter; grep -q mine user.txt && grep -q task a.txt"')
    project.sh("echo task > a.txt")
    project.write({"user.txt": "mine"}).cli("commit")
    assert set(project.snapshot()) == {"a.txt", "user.txt"}


@pytest.mark.parametrize("check", ['"false"', '{ command = "sleep 100", timeout = 0.2 }'])
def test_a_failed_check_makes_the_whole_commit_ask(project, check):
    project.configure(f"checks = [{check}]")
    project.sh("echo a > a.txt")
    project.cli("commit", code=3)
    assert project.snapshot() == {}
    project.cli("commit", "--approve")
    assert project.read("a.txt") == "a\n"
