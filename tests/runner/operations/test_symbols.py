"""Committing, discarding, undoing and merging by symbol, and what status makes of changes."""

import os
import subprocess
import tomllib

import pytest

from cowtask.semantic import failures, workers
from support.project import snapshot


def module(first=1, second=2, third=3):
    filler = "    # a comment that keeps the hunks apart\n" * 6
    values = {"first": first, "second": second, "third": third}
    return "\n\n".join(f"def {name}():\n{filler}    return {n}\n" for name, n in values.items())


@pytest.fixture
def edited(project):
    project.write({"src/m.py": module(), "other.txt": "1\n"})
    project.sh(r"sed -i 's/return \(.\)/return \10/' src/m.py; echo 2 > other.txt")
    return project


def pending(project):
    return [
        symbol.name for c in project.task().status().changes for symbol in c.symbols if symbol.name
    ]


@pytest.mark.parametrize("selector", ["src/m.py::second", "src/m.py::#2", "*.py::second"])
def test_one_symbol_is_committed_and_the_rest_stays_pending(edited, selector):
    edited.cli("commit", "--only", selector)
    assert edited.read("src/m.py") == module(second=20)
    assert pending(edited) == ["first", "third"]
    edited.cli("commit")
    assert edited.read("src/m.py") == module(10, 20, 30)


def test_one_symbol_is_discarded_and_brought_back(edited):
    edited.cli("rollback", "--only", "m.py::first", cwd=edited.root / "src")
    assert edited.in_copy("src/m.py") == module(1, 20, 30)
    edited.cli("redo")
    assert edited.in_copy("src/m.py") == module(10, 20, 30)


def test_symbols_of_a_commit_are_undone_and_redone_one_by_one(edited):
    edited.cli("commit")
    edited.cli("undo", "--only", "src/m.py::first")
    edited.cli("undo", "--only", "src/m.py::#3")
    assert edited.read("src/m.py") == edited.in_copy("src/m.py") == module(1, 20, 3)
    edited.cli("redo", "--checkpoint", "1", "--only", "src/m.py::first")
    assert edited.read("src/m.py") == module(10, 20, 3)
    edited.cli("undo")
    assert (edited.read("src/m.py"), edited.read("other.txt")) == (module(), "1\n")


def test_diff_shows_one_symbol_under_its_own_hunk_number(edited):
    (file,) = edited.task().diff(only=["src/m.py::third"])
    assert [(hunk.number, hunk.symbol) for hunk in file.hunks] == [(3, "third")]
    assert b" @@ third #3\n" in file.patch


@pytest.mark.parametrize(
    ("selector", "hint"),
    [("src/m.py::secnod", "src/m.py::second"), ("m.py", "src/m.py"), ("../x", "outside")],
)
def test_a_selector_that_matches_nothing_suggests_near_names(edited, selector, hint):
    assert hint in edited.cli("commit", "--only", selector, code=2).stderr
    assert edited.read("src/m.py") == module()


def test_one_key_is_committed_with_the_right_commas(project):
    project.write({"a.json": '{\n  "a": 1\n}\n'})
    project.sh("""printf '{\n  "a": 1,\n  "b": 2,\n  "c": 3\n}\n' > a.json""")
    project.cli("commit", "--only", "a.json::b")
    assert project.read("a.json") == '{\n  "a": 1,\n  "b": 2\n}\n'


DEPS = '[deps]\nserde = "1"\n\n# logging\n'
ADD_TABLE = r"""sed -i 's/^# logging/[dev-deps]\ninsta = "1"\n\n&/' a.toml"""
BOTH = {"deps": {"serde": "1", "log": "1"}, "dev-deps": {"insta": "1"}}


def test_a_key_stays_in_its_table_through_import_sync_and_commit(project, tmp_path):
    project.write({"a.toml": DEPS}).sh(ADD_TABLE)
    project.cli("export", "--to", str(tmp_path / "a.task"))
    project.write({"a.toml": DEPS + 'log = "1"\n'})
    project.cli("import", str(tmp_path / "a.task"), "--as", "imported")
    assert tomllib.loads(project.in_copy("a.toml", "imported")) == BOTH
    project.task().fork("synced").sync()
    assert tomllib.loads(project.in_copy("a.toml", "synced")) == BOTH
    project.task().commit()
    assert tomllib.loads(project.read("a.toml")) == BOTH


def test_undoing_a_header_does_not_move_the_key_that_the_user_put_under_it(project):
    project.write({"a.toml": DEPS}).sh(ADD_TABLE)
    project.task().commit()
    edited = project.read("a.toml") + 'log = "1"\n'
    project.write({"a.toml": edited})
    assert "out of `[dev-deps]` into `[deps]`" in project.cli("undo", code=4).stderr
    assert project.read("a.toml") == edited


def test_one_key_of_a_latin_1_file_is_committed_alone(project):
    project.write({"a.toml": b'a = "caf\xe9 1"\nb = "x 1"\n'}).sh("sed -i s/1/2/ a.toml")
    assert pending(project) == ["a", "b"]
    project.task().commit(only=["a.toml::a"])
    assert (project.root / "a.toml").read_bytes() == b'a = "caf\xe9 2"\nb = "x 1"\n'


def test_no_later_command_parses_what_timed_out(project, monkeypatch):
    text = "".join(f"x{n} = {n}\n" for n in range(20_000))
    monkeypatch.setattr(workers, "BASE_SECONDS", 0.001)
    monkeypatch.setattr(workers, "SECONDS_PER_MEGABYTE", 0)
    project.write({"a.py": text}).sh("echo 'y = 1' >> a.py")
    task = project.task()
    assert task.status().changes[0].unlabelled == "parsing timed out"
    monkeypatch.setattr(workers.Worker, "_take", lambda: pytest.fail("it was parsed again"))
    project.write({"a.py": "import a\n" + text})
    for command in (
        task.status,
        task.timeline,
        lambda: list(task.diff()),
        lambda: task.commit(only=["a.py::#1"]),
    ):
        monkeypatch.setattr(failures, "known", {})  # As in a new process.
        command()
    assert project.read("a.py") == "import a\n" + text + "y = 1\n"


def test_functions_that_both_sides_append_are_merged_and_undone(project):
    project.write({"m.py": module()}).sh(r"printf '\n\ndef tasks():\n    pass\n' >> m.py")
    users = module() + "\n\ndef users():\n    return 4\n"
    project.write({"m.py": users}).task().commit()
    assert project.read("m.py").count("def ") == 5
    project.task().undo()
    assert project.read("m.py") == users


def test_moves_of_symbols_and_edited_files_are_shown_as_moves(project):
    helper = "def helper(items):\n    return sorted(set(items), key=len)\n"
    project.write({"a.py": f"{helper}\n\nX = 1\n", "b.py": "Y = 1\n", "old.py": module()})
    project.sh(r"""
        (printf '\n\n'; head -2 a.py) >> b.py; echo 'X = 1' > a.py
        mv old.py new.py; sed -i 's/return 2/return 5/' new.py
    """)
    text = project.cli("status").stdout
    assert "» function helper  (from a.py)" in text
    assert "  » old.py → new.py  (edited)\n      ~ function second\n" in text
    project.cli("commit", "--only", "old.py")
    assert sorted(os.listdir(project.root)) == ["a.py", "b.py", "new.py"]


def test_sed_mv_and_rm_are_found_without_a_watcher(each_level):
    each_level.write({"a": "1\n", "b": "2\n", "c": "3\n"}).sh("sed -i s/1/9/ a; mv b d; rm c")
    assert each_level.changes() == {"a": "modified", "c": "deleted", "d": "moved"}


def test_an_image_a_syntax_error_an_import_and_a_mode_are_each_listed(project):
    project.write({"i.png": b"\x89PNG\0", "broken.py": "x = 1\n", "m.py": module(), "run": "x\n"})
    project.sh(
        "echo >> i.png; echo 'def (' >> broken.py; sed -i '1i import os' m.py; chmod 600 run"
    )
    text = project.cli("status").stdout
    assert "  ~ broken.py  (no longer parses)" in text
    assert "  ~ i.png  (binary)\n  ~ m.py\n      ~ top level\n  ~ run  (mode 644 → 600)\n" in text


def test_touching_a_file_or_putting_it_back_is_no_change(each_level):
    each_level.write({"a": "1\n", "b": "1\n"}).sh("touch a; echo 2 > b; echo 1 > b; chmod 644 a")
    assert each_level.cli("status").stdout.startswith("no changes\n")


def test_an_edit_that_keeps_size_and_time_is_found(each_shadow):
    each_shadow.write({"a": "1\n"}).sh("echo 2 > a; touch -d 2001-01-01 a")
    each_shadow.task().status()
    each_shadow.sh("echo 3 > a; touch -d 2001-01-01 a")
    assert b"+3\n" in next(each_shadow.task().diff()).patch


def test_the_piped_diff_is_a_patch_that_git_applies(project, tmp_path):
    files = {
        "m.py": module(),
        "old name.py": module(7, 8, 9).replace("comment", "remark"),
        "crlf": "a\r\nb\r\n",
        "last": "no newline",
        "image": b"\0\1\2" * 100,
        "gone": "x\n",
        "blank": "",
        "kind": "file\n",
        'odd\t"é': "1\n",
        "script": "true\n",
        "becomes-folder": "y\n",
    }
    project.write(files).sh(r"""
        sed -i 's/return 1/return 4/' m.py; mv 'old name.py' 'new name.py'
        echo '# x' >> 'new name.py'
        printf 'c\r\n' >> crlf; printf ' still' >> last; printf '\0\7' >> image; printf '\0' > bin
        rm gone blank kind; ln -s m.py kind; touch other-blank; chmod +x script
        for name in odd*; do echo 2 > "$name"; done
        rm becomes-folder; mkdir becomes-folder; echo z > becomes-folder/z
    """)
    patch = project.cli("diff", encoding=None, input=b"").stdout
    other = type(project)(tmp_path / "other").write(files)
    other.git("init", "-q")
    subprocess.run(["git", "apply"], input=patch, cwd=other.root, check=True)
    project.task().commit(approve=True)
    assert snapshot(other.root) == project.snapshot()


def test_thousands_of_changes_fold_but_deletions_and_held_changes_show(project):
    project.write({"docs/old.txt": "old\n"})
    project.sh("""
        mkdir -p gen/a gen/b gen/c
        for d in a b c; do for n in $(seq 700); do echo $d$n > gen/$d/$n; done; done
        rm docs/old.txt; echo '{}' > gen/a/package.json
    """)
    lines = project.cli("status").stdout.splitlines()
    assert len(lines) < 12
    assert "  - docs/old.txt" in lines
    assert "  … gen/b/  700 files: +700" in lines
    assert any(line.startswith("  + gen/a/package.json  asks:") for line in lines)
    assert len(project.cli("status", "--all").stdout.splitlines()) > 2100


def test_a_symbol_that_moved_between_files_is_taken_at_both_ends(project):
    helper = "def helper(items):\n    return sorted(set(items), key=len)\n"
    project.write({"a.py": f"{helper}\n\nX = 1\n", "b.py": "Y = 1\n"})
    project.sh(r"(printf '\n\n'; head -2 a.py) >> b.py; echo 'X = 1' > a.py")
    project.task().commit(only=["a.py::helper"])
    assert (project.read("a.py"), project.read("b.py")) == ("X = 1\n", f"Y = 1\n\n\n{helper}")


def test_undoing_the_last_symbol_of_a_new_file_removes_it(project):
    project.sh(r"printf 'def a():\n    pass\n\n\ndef b():\n    pass\n' > new.py")
    project.task().commit()
    for name in "ab":
        project.task().undo(only=[f"new.py::{name}"])
    assert project.snapshot() == {}


def test_selectors_and_their_hints_start_from_where_the_user_is(edited, tmp_path):
    refusal = edited.cli("diff", "--only", "m.py::secnod", cwd=edited.root / "src", code=2)
    assert "did you mean m.py::second" in refusal.stderr
    (tmp_path / "link").symlink_to(edited.root)
    assert len(list(edited.task().diff(only=[f"{tmp_path}/link/other.txt"]))) == 1
