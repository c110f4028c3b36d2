"""What a commit brings over, as the git program in the workspace finds it."""

import pytest

COMMIT = "sed -i s/^2$/two/ a; git commit -qam two"


@pytest.mark.parametrize(
    "packing", ["true", "git gc -q", "git -c repack.useDeltaBaseOffset=false repack -qad"]
)
def test_commits_arrive_as_commits(pair, packing):
    pair.agent(
        "for n in 1 2; do seq 900$n > a; git commit -qam seq$n; done; git mv d e; chmod +x b; "
        f"ln -s a link; git add .; git commit -qm moves; git tag -a v1 -m v1; echo x > b; {packing}"
    )
    assert set(pair.commit().values()) == {"applied"}
    assert pair.user("git rev-parse HEAD v1") == pair.agent("git rev-parse HEAD v1")
    assert pair.status() == [" M b"]
    assert (
        pair.user("git log -1 --format=%s main@{1}; git log -1 --format=%s HEAD@{1}") == "one\none"
    )
    assert pair.compare() == ((), False, "")


def test_a_second_commit_continues_from_the_first(pair):
    pair.agent(COMMIT + "; echo staged > b; git add b")
    pair.commit()
    assert pair.status() == ["M  b"]
    pair.agent("echo again > b; git commit -qam three")
    assert pair.compare().changes[0].commits == ("three",)
    pair.commit()
    assert (pair.log(), pair.status()) == (["three", "two", "one"], [])


def test_planning_writes_nothing_and_preparing_only_adds_objects(pair):
    listing = "find .git -type f | sort | xargs sha1sum"
    before = pair.user(listing)
    pair.agent(COMMIT)
    pair.plan()
    assert pair.user(listing) == before
    pair.up_to_commit_point()
    added = set(pair.user(listing).splitlines()) ^ set(before.splitlines())
    assert [".git/objects/pack/pack-" in line for line in added] == [True, True]


@pytest.mark.parametrize("when", ["before", "during"])
def test_what_the_user_staged_stays_staged(repo, when):
    stage = "echo mine > b; sed -i s/^19$/late/ a; git add a b; git show HEAD:a > a"
    if when == "before":
        repo.user(stage)
    repo.freeze().agent("git reset -q; sed -i s/^2$/two/ a; git commit -qm two a")
    if when == "during":
        repo.user(stage)
    repo.commit()
    assert repo.log() == ["two", "one"]
    staged = repo.user("git diff --cached -U0 | grep '^[-+][^-+]'")
    assert staged.split() == ["-19", "+late", "-b", "+mine"]


def test_a_staged_edit_that_conflicts_is_kept_as_it_is(pair):
    pair.agent("echo theirs > b; git commit -qam two")
    pair.user("echo mine > b; git add b")
    pair.commit()
    assert pair.user("git show :b HEAD:b") == "mine\ntheirs"


def test_an_edit_in_the_second_of_the_last_index_write_is_still_seen(pair):
    pair.agent(COMMIT)
    pair.user(
        "git config core.trustctime false; touch -d @1700000000 b; git add b; echo B > b; "
        "touch -d @1700000000 b .git/index"
    )
    pair.commit()
    assert pair.status() == [" M b"]


def test_head_follows_to_a_new_branch(pair):
    pair.agent("git checkout -qb feature; " + COMMIT)
    pair.commit()
    assert pair.user("git status -sb") == "## feature"
    assert (pair.log(), pair.log("main")) == (["two", "one"], ["one"])


@pytest.mark.parametrize(
    ("meanwhile", "why"),
    [
        ("git commit -q --allow-empty -m mine", "main has moved in the workspace"),
        ("git checkout -qb other", "you have switched branch"),
        ("git checkout -qb other; git worktree add -q ../linked main", "you have switched branch"),
        ("git bisect start", "a bisect is under way"),
    ],
)
def test_nothing_of_the_users_is_hidden(pair, meanwhile, why):
    pair.agent(COMMIT)
    pair.user(meanwhile + "; echo staged > b; git add b")
    mine = "git symbolic-ref HEAD; git rev-parse main; git ls-files -s"
    before = pair.user(mine)
    assert pair.commit()["main"] == "diverted"
    assert why in pair.note("main")
    assert pair.note("main").endswith("so the commits are on task/fix")
    assert pair.log("task/fix") == ["two", "one"]
    assert not pair.compare().own_work

    pair.agent("git commit -q --allow-empty -m three")
    pair.commit()
    assert pair.log("task/fix") == ["three", "two", "one"]
    assert pair.user(mine) == before


@pytest.mark.parametrize(("taken", "used"), [("task/fix", "task/fix-2"), ("task", "task-fix")])
def test_the_tasks_branch_never_replaces_one_of_the_users(pair, taken, used):
    pair.agent(COMMIT)
    pair.user(f"git commit -q --allow-empty -m mine; git branch {taken}")
    pair.commit()
    assert (pair.log(taken), pair.log(used)) == (["mine", "one"], ["two", "one"])


def test_a_branch_that_another_worktree_has_checked_out_does_not_move(repo):
    repo.user("git worktree add -q ../linked -b side")
    repo.freeze().agent(f"git checkout -q side; {COMMIT}; git checkout -q main")
    repo.commit()
    assert (repo.log("side"), repo.log("task/fix-side")) == (["one"], ["two", "one"])


def test_a_base_that_the_user_pruned_comes_back_with_the_commits(pair):
    pair.agent(COMMIT)
    pair.user(
        "echo other > d/c; git commit -q --amend -am other; "
        "git reflog expire --expire=now --all; git gc -q --prune=now"
    )
    pair.commit()
    assert pair.user("git show task/fix~:d/c") == "c"


def test_commits_with_a_held_path_wait_for_it(pair):
    pair.agent(COMMIT + "; git tag v1; git branch same; echo new > b; git add b")
    assert set(pair.commit(held=["a"]).values()) == {"left"}
    assert pair.note("main") == "it changes a, which is held"
    assert pair.user("git for-each-ref --format='%(refname) %(subject)'") == "refs/heads/main one"
    assert pair.status() == [" M b"]
    assert set(pair.commit().values()) == {"applied"}
    assert (pair.log(), pair.status()) == (["two", "one"], ["M  b"])


def test_a_held_path_outside_the_commits_does_not_stop_them(pair):
    pair.agent(COMMIT + "; echo new > b; git add b")
    assert pair.commit(held=["b"]) == {"main": "applied", "objects": "applied", "index": "left"}
    assert pair.status() == []
    assert pair.lines() == [("index", "index", "pass")]


@pytest.mark.parametrize(
    ("afterwards", "result"),
    [
        ("git show HEAD~:a > a", "left"),
        ("sed -i s/^three$/3/ a", "left"),
        ("sed -i /^last$/d a", "left"),
        ("rm new", "left"),
        ("echo c > d/c", "left"),
        ("chmod -x b", "left"),
        ("sed -i s/^two$/deux/ a", "applied"),
        ("sed -i s/^9$/nine/ a; echo more >> new", "applied"),
        ("sed -i 's/$/\\r/' a", "applied"),
        ("rm a", "applied"),
        (": > new", "left"),
        ("sed -i 1d new", "applied"),
    ],
)
def test_a_change_that_was_undone_keeps_its_commit_in_the_copy(pair, afterwards, result):
    pair.agent(
        "sed -i 's/^2$/two/; s/^3$/three/' a; printf 'more\\nlast\\n' >> a; seq 2 > new; rm d/c; "
        f"chmod +x b; git add -A; git commit -qm two; {afterwards}"
    )
    assert pair.commit()["main"] == result
    assert len(pair.log()) == (2 if result == "applied" else 1)


def test_a_file_that_git_now_ignores_is_not_taken_for_undone(pair):
    pair.agent("echo b > .gitignore; git rm -q --cached b; git add .; git commit -qm forget")
    assert pair.commit(ignored=["b"])["main"] == "applied"
    assert pair.status() == []


def test_rewritten_history_and_deletions_need_approval(repo):
    repo.user("git branch old; git tag -a v0 -m v0; git tag -a v1 -m v1; git pack-refs --all")
    repo.freeze().agent("git commit -q --amend -m other; git branch -qD old; git tag -d v0")
    assert repo.commit() == {"main": "held", "old": "held", "v0": "held", "objects": "left"}
    assert repo.log("old") == repo.log() == ["one"]
    repo.commit(approve=True)
    assert repo.user("git show-ref -d") == repo.agent("git show-ref -d")
    assert (repo.log(), repo.log("main@{1}")) == (["other"], ["one"])


def test_a_reset_leaves_the_files_as_edits(repo):
    repo.user("echo new > b; git commit -qam two")
    repo.freeze().agent("git reset -q HEAD~")
    assert repo.commit(approve=True) == {"main": "applied"}
    assert (repo.log(), repo.status()) == (["one"], [" M b"])


def test_names_that_are_not_utf8_arrive(pair):
    pair.agent(
        "name=$(printf 'caf\\351'); git checkout -qb $name; echo x > $name; git add .; "
        "git -c i18n.commitEncoding=latin1 commit -qm $name"
    )
    pair.commit()
    assert (pair.user("git branch --show-current"), pair.status()) == ("caf\udce9", [])


def test_a_name_too_long_for_a_file_stays(pair):
    name = "refs/heads/" + "x" * 300
    pair.agent(f"echo $(git rev-parse HEAD) {name} >> .git/packed-refs")
    assert pair.commit() == {name: "left"}


def test_a_tag_or_a_deletion_yields_to_what_the_user_did(repo):
    repo.user("git branch old")
    repo.freeze().agent("git branch -qD old; git tag v1")
    repo.user("git commit -q --allow-empty -m mine; git tag v1; git branch -f old")
    assert repo.commit(approve=True) == {"old": "left", "v1": "left"}
    assert repo.log("old") == repo.log("v1") == ["mine", "one"]


@pytest.mark.parametrize(("name", "at"), [("trunk", "trunk"), ("main/x", "task/fix")])
def test_a_renamed_branch(pair, name, at):
    pair.agent(f"{COMMIT}; git branch -m {name}")
    pair.commit(approve=True)
    assert pair.log(at) == ["two", "one"]
    assert pair.user("git branch --show-current") == ("trunk" if name == "trunk" else "main")


def test_approved_config_arrives_and_the_rest_of_the_file_stays(repo):
    repo.user(
        "git remote add origin https://token@example.org/x; git config gui.font mine; "
        "git config pull.rebase true; echo '# a note' >> .git/config"
    )
    repo.freeze().agent(
        "git config --add remote.origin.fetch 'a \"b\"'; git config --unset pull.rebase; "
        "git config gui.font theirs; git config core.pager ./x; echo x > .git/hooks/pre-commit"
    )
    assert set(repo.commit().values()) == {"held"}
    assert repo.commit(approve=True) == {
        "remote.origin.fetch": "applied",
        "pull.rebase": "applied",
        "gui.font": "left",
        "core.pager": "held",
        "pre-commit": "held",
    }
    assert repo.user("git config --local --get-regexp 'remote|gui|pull|pager'").splitlines() == [
        "remote.origin.url https://token@example.org/x",
        "gui.font mine",
        "remote.origin.fetch +refs/heads/*:refs/remotes/origin/*",
        'remote.origin.fetch a "b"',
    ]
    assert "# a note" in (repo.workspace / ".git/config").read_text()
    assert not (repo.workspace / ".git/hooks/pre-commit").exists()


def test_an_unfinished_merge_in_the_copy_keeps_its_branch_there(pair):
    pair.agent(
        "git checkout -qb x; echo x > b; git commit -qam x; git checkout -q main; "
        "echo y > b; git commit -qam y; git merge x || true"
    )
    assert pair.commit()["main"] == "left"
    pair.agent("echo both > b; git commit -qam merged")
    pair.commit()
    assert (sorted(pair.log()), pair.status()) == (["merged", "one", "x", "y"], [])


def test_the_stash_stays_on_both_sides(repo):
    repo.user("echo mine > b; git stash -q")
    repo.freeze().agent("git stash drop -q; echo theirs > b; git stash push -qm parked")
    assert repo.compare().changes[0].commits == ("On main: parked",)
    assert repo.commit() == {"stash": "left"}
    assert repo.user("git show stash:b") == "mine"
