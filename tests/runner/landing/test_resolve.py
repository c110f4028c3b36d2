"""`task resolve`, conflict markers, and the commits that land after them."""

import os

import pytest

from cowtask.runner import ConflictError, UsageError
from support.team import CODE, LINES, commit, edit

each_side = pytest.mark.parametrize("take", ["task", "mine"])


def lines(**changed):
    return "".join(f"{changed.get(f'n{n}', f'line {n}')}\n" for n in range(1, 31))


@each_side
@pytest.mark.parametrize("way", [{}, {"rebase": True}, {"squash": True}])
@pytest.mark.parametrize("first", [None, "markers"])
def test_a_file_keeps_all_that_is_not_in_conflict(team, take, way, first):
    team.sh(
        f"{commit('a.txt', 5, 'task')}; {commit('a.txt', 12, 'also')}; {edit('a.txt', 28, 'loose')}"
    )
    team.colleague(f"{commit('a.txt', 5, 'mine')}; {commit('a.txt', 20, 'theirs')}")
    before = team.repository()
    with pytest.raises(ConflictError):
        team.task().commit(**way)
    if first:
        assert team.task().sync(markers=True).marked == ("a.txt",)
    team.cli("resolve", "a.txt", "--take", take)
    assert team.repository() == before
    team.task().commit(**way)
    committed = {"n5": take, "n12": "also", "n20": "theirs"}
    assert team.read("a.txt") == lines(**committed, n28="loose")
    if way:
        assert team.show("a.txt") == (team.read("a.txt") if "squash" in way else lines(**committed))
        assert "<<<" not in team.git("log", "-p")
        team.assert_sound()


@pytest.mark.parametrize("commits", ["", "git commit -qam resolved", "EARLY"])
def test_the_agent_resolves_markers(team, commits):
    team.sh(commit("a.txt", 5, "task"))
    team.colleague(commit("a.txt", 5, "mine"))
    team.task().sync(markers=True)
    assert team.copy_status() == [" M a.txt"]
    if commits == "EARLY":
        team.sh("git commit -qam markers")
    team.sh(f"printf '{lines(n5='both')}' > a.txt; {commits.replace('EARLY', '')}")
    team.task().commit(rebase=True)
    assert (team.show("a.txt"), team.dirty()) == (lines(n5="both"), [])
    assert "<<<" not in team.git("log", "-p")


@pytest.mark.parametrize("markers", [False, True])
@pytest.mark.parametrize("parts", [("::f", "::g"), ("::#1", "::g")])
def test_each_symbol_or_hunk_takes_its_own_side(project, markers, parts):
    base = CODE.replace("\n\n\n", "\n" + "# filler\n" * 9 + "\n\n")
    project.write({"m.py": base}).sh("sed -i 's/return /return +/' m.py")
    project.write({"m.py": base.replace("return ", "return -")})
    task = project.task()
    if markers:
        task.sync(markers=True)
    task.resolve([f"m.py{parts[0]}"], "task")
    with pytest.raises(ConflictError):
        task.commit()
    task.resolve([f"m.py{parts[1]}"], "mine")
    task.commit()
    assert project.read("m.py") == base.replace("return 1", "return +1").replace(
        "return 2", "return -2"
    )


@each_side
def test_what_merges_by_symbol_is_no_conflict(project, take):
    new = "\n\ndef {}():\n    return {}\n".format
    project.write({"m.py": CODE}).task().write(
        "m.py", (CODE + new("same", 1) + new("own", 1)).encode()
    )
    project.write({"m.py": CODE + new("same", 2) + new("users", 2)})
    project.task().resolve(["m.py"], take)
    project.task().commit()
    text = project.read("m.py")
    assert text.count("def same") == 1 and new("same", 1 + (take == "mine")) in text
    assert "def own" in text and "def users" in text


KINDS = {
    "binary": ("printf 'task\\0' > x", "printf 'mine\\0' > x"),
    "deleted by the task": ("rm x", "echo mine > x"),
    "deleted by the user": ("echo task > x", "rm x"),
    "both created": ("echo task > y", "echo mine > y"),
    "link": ("ln -sf task x", "ln -sf mine x"),
    "folder in the task": ("mkdir y; echo task > y/in", "echo mine > y"),
    "folder of the user's": ("echo task > y", "mkdir y; echo mine > y/in"),
}


@each_side
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_conflict_has_a_way_out(team, kind, take):
    team.user("echo old > x; git add x; git commit -qm x")
    listing = "git ls-tree -r HEAD"
    theirs = team.sh(f"{KINDS[kind][0]}; git add -A; git commit -qm task; {listing}")
    mine = team.user(f"{KINDS[kind][1]}; git add -A; git commit -qm mine; {listing}")
    error = team.json("commit", "--rebase", "--approve", code=4)["error"]
    team.shell(error["hint"].split("`")[-2].replace("--take task", f"--take {take}"))
    team.cli("commit", "--rebase", "--approve")
    assert (team.user(listing), team.dirty()) == (theirs if take == "task" else mine, [])


@each_side
def test_a_moved_file(project, take):
    project.write({"a": LINES}).sh(f"mv a b; {edit('b', 5, 'task')}")
    project.write({"a": lines(n5="mine", n20="also")})
    project.task().resolve(["a"], take)
    project.task().commit()
    assert {path: entry[2].decode() for path, entry in project.snapshot().items()} == {
        "b": lines(n5=take, n20="also")
    }


@each_side
def test_a_resolution_can_be_undone(project, take):
    project.write({"a": "old\n"}).sh("echo task > a")
    project.write({"a": "mine\n"})
    assert project.task().resolve(["a"], take, dry_run=True).step is None
    step = project.task().resolve(["a"], take).step
    project.task().undo(step=step)
    assert project.in_copy("a") == "task\n" and project.task().status().changes[0].conflicts
    project.task().redo()
    project.task().commit()
    assert project.read("a") == f"{take}\n"


def test_a_binary_conflict_does_not_block_markers(team):
    team.user("printf 'old\\0' > x; git add x; git commit -qm x")
    team.sh(f"printf 'task\\0' > x; git commit -qam x; {commit('a.txt', 5, 'task')}")
    team.user(f"printf 'mine\\0' > x; git commit -qam x; {commit('a.txt', 5, 'mine')}")
    result = team.task().sync(markers=True)
    assert (result.marked, result.unmarkable) == (("a.txt",), ("x",))
    assert team.task().status().unmarkable == ("x",)
    team.task().resolve(["x"], "mine")
    team.task().write("a.txt", lines(n5="both").encode())
    team.task().commit(rebase=True)
    assert (team.show("x"), team.show("a.txt"), team.dirty()) == ("mine\0", lines(n5="both"), [])


@pytest.mark.parametrize("style", ["diff3", "zdiff3"])
def test_markers_are_those_of_git(team, style):
    team.git("config", "merge.conflictStyle", style)
    versions = [lines(n5=f"same\n{side}\nend") for side in ("task", "mine")]
    team.task().write("a.txt", versions[0].encode())
    team.write({"a.txt": versions[1], "../ours": versions[0], "../base": LINES})
    team.task().sync(markers=True)
    names = "-L 'the task' -L base -L 'the workspace'"
    merge = f"git merge-file -p --{style} {names} ../ours ../base a.txt"
    assert team.in_copy("a.txt") == team.user(f"{merge} || true")
    team.task().resolve(["a.txt"], "mine")
    assert team.in_copy("a.txt") == versions[1]


def test_the_users_merge_tool_gets_the_three_versions(team):
    team.git("config", "merge.tool", "mine")
    team.git(
        "config",
        "mergetool.mine.cmd",
        'for f in "$BASE" "$LOCAL" "$REMOTE"; do sed -n 5p "$f"; done > "$MERGED"',
    )
    team.git("config", "mergetool.mine.trustExitCode", "true")
    team.sh(commit("a.txt", 5, "task"))
    team.colleague(commit("a.txt", 5, "mine"))
    team.cli("resolve", "default", "a.txt")
    team.task().commit(rebase=True)
    assert (team.show("a.txt"), team.dirty()) == ("line 5\nmine\ntask\n", [])


def test_without_a_merge_tool_the_editor_opens_on_markers(project):
    project.write({"a": "old\n"}).sh("echo task > a")
    project.write({"a": "mine\n"})
    failed = project.cli(
        "resolve", "a", env=os.environ | {"VISUAL": "sed -i s/^task/half/"}, code=1
    )
    assert "markers remain" in failed.stderr and "kept in" in failed.stderr
    project.cli("resolve", "a", env=os.environ | {"VISUAL": "sed -i '/^[<=>]/d'"})
    project.task().commit()
    assert project.read("a") == "task\nmine\n"


def test_there_must_be_a_conflict(project):
    project.write({"m.py": CODE, "b": "old\n"}).sh("sed -i s/1/3/ m.py; echo new > b")
    project.write({"m.py": CODE.replace("1", "4")})
    for selector in ("b", "missing", "m.py::g", "m.py::#9"):
        with pytest.raises(UsageError):
            project.task().resolve([selector], "task")


@pytest.mark.parametrize("way", [{"rebase": True}, {"squash": True}, {"branch": "pr"}])
def test_a_resolution_does_not_commit_the_users_uncommitted_line(team, way):
    team.sh(commit("a.txt", 5, "task"))
    team.user(edit("a.txt", 5, "mine"))
    team.task().sync(markers=True)
    team.sh("sed -i '/^[<=>]/d' a.txt")
    with pytest.raises(ConflictError, match="built on your uncommitted"):
        team.task().commit(**way)
    team.user("git commit -qam mine")
    assert team.show("a.txt", team.task().commit(**way).landing.new) == lines(n5="task\nmine")


@pytest.mark.parametrize("script", ["true", "git commit -qam task"])
def test_a_branch_holds_the_resolution(team, script):
    team.sh(f"{edit('a.txt', 5, 'task')}; {script}")
    team.user(f"{commit('a.txt', 5, 'mine')}; {commit('a.txt', 20, 'more')}")
    team.task().resolve(["a.txt"], "task")
    team.task().commit(branch="pr")
    team.user("git merge -q --ff-only pr")
    assert team.read("a.txt") == lines(n5="task", n20="more")
