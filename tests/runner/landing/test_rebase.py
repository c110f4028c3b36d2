"""`task commit --rebase`, and a bare commit that offers it."""

import pytest

from cowtask.runner import BusyError, ConflictError, TaskError, UsageError
from support.team import CODE, LINES, commit, edit


@pytest.mark.ordinary
def test_three_tasks_land_in_a_line(each_team):
    team = each_team
    for name in "abc":
        team.sh(
            f"{commit(f'{name}.txt', 1, f'{name}1')}; {commit(f'{name}.txt', 9, f'{name}2')}", name
        )
    for name in "abc":
        landing = team.task(name).commit(rebase=True).landing
        assert (landing.branch, landing.commits) == ("main", (f"{name}2", f"{name}1"))
        assert landing.new == team.tip()
        assert team.dirty() == []
        assert (team.changes(name), team.task(name).status().git) == ({}, ())
    assert team.log() == ["c2", "c1", "b2", "b1", "a2", "a1", "start"]
    assert team.git("branch", "--format=%(refname)").split() == ["refs/heads/main"]
    team.assert_sound()
    team.user("git push -q")


def test_commits_keep_their_ids_if_the_branch_has_not_moved(team):
    tip = team.sh(f"{commit('a.txt', 1, 'one')}; git rev-parse HEAD").strip()
    team.task().commit(rebase=True)
    assert team.tip() == tip


def test_authors_dates_and_messages_are_kept(team):
    team.sh(
        f"{edit('a.txt', 1, 'x')}; printf 'Sübject\\n\\n# no comment\\n  body\\n' > /tmp/m;"
        "git commit -qaF /tmp/m --cleanup=verbatim --author 'Ägent <a@b.c>' --date '@1000000000"
        " +0530';"
        "git commit -q --allow-empty -m empty"
    )
    shown = "git log -2 --format='%an|%ae|%ad|%B' --date=raw"
    before = team.sh(shown)
    team.colleague(commit("b.txt", 1, "theirs"))
    team.task().commit(rebase=True)
    assert team.user(shown) == before


@pytest.mark.parametrize("message", [None, "the rest"])
def test_what_the_task_left_uncommitted(team, message):
    team.sh(f"{commit('a.txt', 1, 'one')}; {edit('a.txt', 9, 'two')}; echo new > new; git add new")
    team.colleague(commit("a.txt", 20, "theirs"))
    team.task().commit(rebase=True, message=message)
    assert team.log() == [*filter(None, [message]), "one", "theirs", "start"]
    assert team.dirty() == ([] if message else [" M a.txt", "?? new"])
    assert {"one", "two", "theirs"} <= set(team.read("a.txt").split())
    assert team.task().status().git == ()


@pytest.mark.parametrize("way", [{"rebase": True}, {"squash": True}, {"branch": "pr"}])
@pytest.mark.parametrize("added", ["-A", "a.txt"])
def test_the_users_work_enters_no_commit_and_stays(team, way, added):
    team.user(
        f"{edit('a.txt', 25, 'unstaged')}; {edit('b.txt', 1, 'staged')}; git add b.txt;"
        f"{edit('b.txt', 1, 'staged-and-more')}; echo mine > notes.txt; rm c.txt; chmod +x m.py"
    )
    dirty, staged = team.dirty(), team.git("diff", "--cached")
    team.sh(f"{edit('a.txt', 1, 'one')}; git add {added}; git commit -qm one")
    team.user("echo x > x; git add x; git commit -qm x x")
    result = team.task().commit(**way)
    assert not result.held and result.landing
    assert not [note for note in result.notes if "b.txt" in note]
    tip = result.landing.new
    assert team.git("diff", "--name-only", f"{tip}~1", tip).split() == ["a.txt"]
    assert team.show("a.txt", tip) == LINES.replace("line 1\n", "one\n")
    assert (team.dirty(), team.git("diff", "--cached")) == (dirty, staged)
    team.assert_sound()


def test_staged_work_in_a_file_that_the_commits_change_stays_staged(team):
    team.sh(commit("a.txt", 1, "one"))
    team.user(f"{edit('a.txt', 15, 'staged')}; git add a.txt; {edit('a.txt', 25, 'unstaged')}")
    team.task().commit(rebase=True)
    added = [
        line for line in team.git("diff", "--cached").splitlines() if line[:2] in ("+s", "+u", "+o")
    ]
    assert added == ["+staged"]
    assert team.dirty() == ["MM a.txt"]


def test_a_commit_that_builds_on_uncommitted_work_waits_for_it(team):
    team.user(edit("a.txt", 5, "mine"))
    team.sh(commit("a.txt", 5, "mine-improved"))
    before = team.repository()
    with pytest.raises(ConflictError, match="built on your uncommitted edits") as error:
        team.task().commit(rebase=True)
    assert team.repository() == before and "commit your edits of a.txt" in error.value.hint
    team.user("git commit -qam mine")
    team.task().commit(rebase=True)
    assert (team.log(), team.dirty()) == (["mine-improved", "mine", "start"], [])


def test_an_edit_of_an_untracked_file_stays_out_of_the_commits(team):
    team.write({"notes.txt": "mine\n"})
    team.sh(f"echo more >> notes.txt; {edit('a.txt', 1, 'x')}; git add -A; git commit -qm one")
    result = team.task().commit(rebase=True)
    assert team.dirty() == ["?? notes.txt"] and team.read("notes.txt") == "mine\nmore\n"
    assert "left uncommitted, since no commit of yours has notes.txt" in result.notes


def test_commits_merge_by_symbol_where_git_stops(team):
    add = "printf '\\n\\ndef {0}():\\n    return 0\\n' >> m.py; git commit -qam {0}".format
    team.sh(f"{add('h')}; {add('i')}")
    team.colleague(add("theirs"))
    team.task().commit(rebase=True)
    assert team.dirty() == []
    assert all(f"def {name}(" in team.show("m.py") for name in ("h", "i", "theirs"))
    assert "def i(" not in team.show("m.py", "HEAD~1")


@pytest.mark.parametrize(
    ("task", "theirs"),
    [
        (commit("m.py", 2, "    return 5"), "git mv m.py n.py; git commit -qm moved"),
        ("git mv m.py n.py; git commit -qm moved", commit("m.py", 2, "    return 5")),
    ],
)
def test_an_edit_follows_a_moved_file(team, task, theirs):
    team.sh(task)
    team.colleague(theirs)
    team.task().commit(rebase=True)
    assert team.dirty() == [] and team.read("n.py") == CODE.replace("return 1", "return 5")
    assert not (team.root / "m.py").exists()


def test_a_commit_that_the_branch_has_already_is_dropped(team):
    team.sh(f"{commit('a.txt', 1, 'one')}; {commit('a.txt', 1, 'two')}")
    team.colleague(commit("a.txt", 1, "one"))
    assert team.task().commit(rebase=True).landing.commits == ("two",)
    assert team.dirty() == []


def test_the_agents_own_branch_lands_on_the_users(team):
    team.sh(
        f"{commit('a.txt', 1, 'one')}; git checkout -qb feat; {commit('a.txt', 9, 'two')};"
        f" git tag v1"
    )
    team.colleague(commit("b.txt", 1, "theirs"))
    team.task().commit(rebase=True)
    assert team.log() == ["two", "one", "theirs", "start"]
    assert team.git("branch", "--format=%(refname:short)").split() == ["main"]
    assert team.git("tag").split() == ["v1"]
    status = team.task().status()
    assert (status.git, status.warnings, status.branch) == ((), (), "main")


def test_a_task_lands_again_without_a_new_base(team):
    team.sh(f"{commit('a.txt', 1, 'one')}; {edit('a.txt', 9, 'left')}; echo '{{}}' > package.json")
    team.colleague(commit("b.txt", 1, "theirs"))
    assert [change.path for change in team.task().commit(rebase=True).held] == ["package.json"]
    team.sh(f"git commit -qm left a.txt; {commit('a.txt', 1, 'again')}")
    team.task().commit(rebase=True)
    assert (team.log(), team.dirty()) == (["again", "left", "one", "theirs", "start"], [])


def test_commits_whose_files_were_committed_before(team):
    team.sh(commit("a.txt", 1, "one"))
    team.colleague(commit("a.txt", 20, "theirs"))
    team.task().commit(git=False)
    team.task().commit(rebase=True)
    assert (team.log(), team.dirty()) == (["one", "theirs", "start"], [])


def test_the_setting_rebases_in_place_of_diverting(team):
    team.configure("rebase = true")
    team.sh(commit("a.txt", 1, "one"))
    team.colleague(commit("b.txt", 1, "theirs"))
    assert "the commits are rebased" in team.cli("status").stdout
    assert team.json("commit", "--no-rebase", "--dry-run")["can_rebase"]
    assert team.json("commit")["landing"]["commits"] == ["one"]
    assert (team.log(), team.dirty()) == (["one", "theirs", "start"], [])


def test_policy_holds_all_if_it_holds_a_commit(team):
    team.sh("echo '{}' > package.json; git add .; git commit -qm one; git rm -q package.json;"
            f"git commit -qm two; {edit('a.txt', 1, 'x')}")  # fmt: skip
    before = team.repository()
    assert "package.json" in team.cli("commit", "--rebase", code=3).stdout
    assert team.repository() == before
    team.cli("commit", "--rebase", "--approve")
    assert team.log() == ["two", "one", "start"]


@pytest.mark.parametrize("way", [{"rebase": True}, {"squash": True}, {"branch": "pr"}])
def test_checks_run_on_what_lands(team, way):
    team.configure('checks = ["! grep -q bad a.txt"]')
    team.sh(commit("a.txt", 1, "bad"))
    before = team.repository()
    result = team.task().commit(**way)
    assert not result.checks[0].passed and not result.landing and team.repository() == before
    team.sh(commit("a.txt", 1, "good"))
    assert team.task().commit(**way).landing


@pytest.mark.parametrize(
    ("task", "user", "error", "words"),
    [
        (commit("a.txt", 1, "x"), commit("a.txt", 1, "y"), ConflictError, "both changed line 1"),
        ("git commit -q --amend -m x", "true", TaskError, "rewritten"),
        ("mkdir d; touch d/x; git add .; git commit -qm x", "touch d; git add .; git commit -qm d",
         ConflictError, "folder"),
        (commit("a.txt", 1, "x"), "git rev-parse HEAD > .git/MERGE_HEAD", BusyError,
         "merge is under way"),
        (commit("a.txt", 1, "x"), "touch .git/index.lock", BusyError, "git is at work"),
        (commit("a.txt", 1, "x"),
         f"{edit('a.txt', 1, 'y')}; git add .; git show HEAD:a.txt > a.txt",
         ConflictError, "staged"),
    ],
)  # fmt: skip
def test_a_refusal_changes_nothing(team, task, user, error, words):
    team.sh(task)
    team.user(user)
    before = team.repository()
    with pytest.raises(error, match=words):
        team.task().commit(rebase=True)
    assert team.repository() == before


def test_what_was_undone_does_not_land_unnoticed(team):
    team.sh(commit("a.txt", 1, "one"))
    team.sh(commit("b.txt", 1, "two"))
    team.task().undo(turn=2)
    with pytest.raises(TaskError, match="that you took back"):
        team.task().commit(rebase=True)
    team.task().commit(squash=True)
    assert team.git("diff", "--name-only", "HEAD~1").split() == ["a.txt"]


def test_a_detached_head_and_a_branch_with_no_commits(team):
    team.user("git checkout -q --detach")
    team.sh(commit("a.txt", 1, "one"))
    team.user(commit("b.txt", 1, "mine"))
    assert team.task().commit(rebase=True).landing.branch == "HEAD"
    assert (team.log(), team.dirty(), team.log("main")) == (["one", "mine", "start"], [], ["start"])
    team.user("git checkout -q --orphan fresh; git rm -qrf .")
    team.sh("echo 1 > first")
    team.task().commit(squash=True, message="first")
    assert (team.log(), team.dirty()) == (["first"], [])


@pytest.mark.parametrize(
    "arguments",
    [
        {"rebase": True, "squash": True},
        {"message": "x"},
        {"squash": True, "message": " "},
        {"rebase": True, "only": ["a.txt"]},
        {"squash": True, "git": False},
        {"branch": "a..b"},
        {"branch": "-x"},
        {"branch": "main"},
    ],
)
def test_wrong_usage(team, arguments):
    team.task().write("a.txt", b"x")
    with pytest.raises(UsageError):
        team.task().commit(**arguments)


def test_a_plain_folder_has_no_branch_to_land_on(project):
    project.configure("rebase = true")
    project.sh("touch a")
    assert "no git repository" in project.cli("commit", "--squash", code=2).stderr
    assert project.task().status().branch is None
    assert project.task().commit().checkpoint == 1


@pytest.mark.parametrize("message", [None, "rest"])
def test_what_a_merge_commit_changed_on_its_own_is_not_lost(team, message):
    team.sh(
        f"git checkout -qb side; {commit('a.txt', 1, 'side')}; git checkout -q main;"
        f"{commit('a.txt', 5, 'main')}; git merge -q --no-commit side; {edit('a.txt', 9, 'fix')};"
        "git commit -qam merge"
    )
    team.colleague(commit("a.txt", 20, "theirs"))
    team.task().commit(rebase=True, message=message)
    assert {"side", "main", "fix", "theirs"} <= set(team.read("a.txt").split())
    assert "merge" not in team.log() and team.dirty() == ([] if message else [" M a.txt"])


@pytest.mark.parametrize("way", [{"rebase": True}, {"squash": True, "message": "one"}])
@pytest.mark.parametrize("since", ["git revert --no-edit HEAD", commit("b.txt", 1, "again")])
def test_what_the_task_has_pulled_is_no_work_of_its_own(team, way, since):
    team.user(f"git checkout -qb next; {commit('b.txt', 1, 'theirs')}; git checkout -q main")
    team.sh(f"{commit('a.txt', 1, 'one')}; git rebase -q next")
    team.user(f"git merge -q next; {since}")
    team.task().commit(**way)
    assert (team.git("diff", "--name-only", "HEAD~1").split(), team.dirty()) == (["a.txt"], [])


@pytest.mark.parametrize("second", ["a.txt", "b.txt"])
def test_a_fork_does_not_land_the_commits_that_it_went_back_on(team, second):
    team.sh(commit("a.txt", 1, "one"))
    team.sh(commit(second, 9, "two"))
    with pytest.raises(TaskError, match="that you took back"):
        team.task().fork("earlier", step=1).commit(rebase=True)


def test_a_commit_does_not_delete_a_file_with_uncommitted_edits(team):
    team.user(edit("a.txt", 20, "mine"))
    team.sh("git rm -qf a.txt; git commit -qm gone")
    with pytest.raises(ConflictError, match="built on your uncommitted"):
        team.task().commit(rebase=True, approve=True)


@pytest.mark.parametrize("mv", ["mv", "git mv"])
@pytest.mark.parametrize("task", ["true", "mv z.txt y.txt", "seq 30 | sed 's/^/line /' > like-c"])
def test_the_users_moves_and_deletions_enter_no_commit(team, mv, task):
    team.user(f"{mv} b.txt z.txt; echo own > z.txt.new; git rm -q c.txt")
    team.sh(f"{task}; {edit('a.txt', 1, 'x')}; git add -A; git commit -qm one")
    team.task().commit(rebase=True, approve=True)
    landed = team.git("diff", "--name-only", "--no-renames", "HEAD~1", "HEAD").split()
    assert landed == ["a.txt", *["like-c"] * ("like" in task)]
