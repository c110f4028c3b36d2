"""The lines that git work gets, and their verdicts."""

import os
import random

import pytest

COMMIT = "echo new > b; git commit -qam two"
NEW = ("objects", "objects", "pass")


@pytest.mark.parametrize(
    "script",
    [
        "touch a; git status; git gc -q --prune=now; git repack -qad",
        "git checkout -qb x; git checkout -q main; git branch -qd x",
        "echo new > b; git add b; git reset -q; git stash -q; git stash pop -q",
    ],
)
def test_what_leaves_the_meaning_alone_is_no_change(pair, script):
    pair.agent(script)
    assert pair.compare() == ((), False, "")


@pytest.mark.parametrize(
    ("script", "lines"),
    [
        (COMMIT, [("branch", "main", "pass"), NEW]),
        ("git commit -q --amend -m other", [("branch", "main", "ask"), NEW]),
        ("git checkout -qb x", [("branch", "x", "pass"), ("head", "HEAD", "pass")]),
        ("git branch -qD old", [("branch", "old", "ask")]),
        ("git tag -a v2 -m v2", [("tag", "v2", "pass"), NEW]),
        ("git tag -f -a v1 -m again", [("tag", "v1", "ask"), NEW]),
        ("git tag -d v1", [("tag", "v1", "ask")]),
        ("printf '[.]\\nx = 1\\n' >> .git/config", [("config", "..x", "deny")]),
        ("git mv a z", [("index", "index", "pass")]),
        ("echo new > b; git stash -q", [("stash", "stash", "pass")]),
        ("git notes add -m note", [("ref", "refs/notes/commits", "pass")]),
        ("echo evil > .git/hooks/pre-push", [("hook", "pre-push", "deny")]),
        ("rm -r .git/hooks; ln -s ../d .git/hooks", [("hook", "hooks", "deny")]),
    ],
)
def test_each_kind_of_work_has_its_line(repo, script, lines):
    repo.user("git branch old; git tag v1")
    repo.freeze().agent(script)
    assert repo.lines() == lines
    assert repo.compare().own_work


def test_a_branch_line_has_subjects_and_every_path_of_every_commit(pair):
    pair.agent("echo x > d/x; git add .; git commit -qm add; git rm -q d/x; git commit -qm remove")
    branch, objects = pair.compare().changes
    assert branch.commits == ("remove", "add")
    assert [(file.path, bool(file.after)) for file in branch.files] == [
        ("d/x", False),
        ("d/x", True),
    ]
    assert objects.summary == "5 new"


def test_the_digest_follows_the_meaning(pair):
    pair.agent(COMMIT + "; sleep 0.05")
    first = pair.compare()
    assert pair.compare() == first
    pair.agent("git gc -q")
    assert pair.compare().digest == first.digest
    pair.agent("git commit -q --amend -m other")
    assert pair.compare().digest != first.digest


@pytest.mark.parametrize(
    ("key", "value", "verdict"),
    [
        ("user.name", "Grace", "ask"),
        ("remote.origin.url", "https://example.org/x", "ask"),
        ("submodule.x.update", "rebase", "ask"),
        ("core.FSMonitor", "./x", "deny"),
        ("core.hooksPath", "d", "deny"),
        ("core.sshCommand", "./x", "deny"),
        ("alias.st", "-c core.pager=./x log", "deny"),
        ("filter.x.smudge", "./x", "deny"),
        ("diff.x.textconv", "./x", "deny"),
        ("merge.x.driver", "./x", "deny"),
        ("credential.https://example.org.helper", "x", "deny"),
        ("gpg.ssh.program", "./x", "deny"),
        ("include.path", "../a", "deny"),
        ("submodule.x.update", "!./x", "deny"),
        ("remote.origin.url", "ext::./x", "deny"),
        ("url.ext::./x.insteadOf", "https://", "deny"),
        ("core.worktree", "/", "deny"),
    ],
)
def test_config_asks_unless_it_names_a_program(pair, key, value, verdict):
    pair.agent(f"git config '{key}' '{value}'")
    assert pair.lines() == [("config", key.lower(), verdict)]


def test_a_fetch_is_listed_but_is_not_the_tasks_own_work(pair):
    pair.agent("git update-ref refs/remotes/origin/main HEAD")
    work = pair.compare()
    assert [change.stays for change in work.changes] == [True]
    assert not work.own_work


@pytest.mark.parametrize(
    "damage",
    [
        "rm -rf .git; ln -s ../work/.git .git",
        "rm -rf .git; echo 'gitdir: ../work/.git' > .git",
        "rm -rf .git",
        "rm .git/HEAD; mkfifo .git/HEAD",
        "echo junk > .git/HEAD",
        "echo 'ref: refs/heads/../../../x' > .git/HEAD",
        "echo 'junk junk' > .git/packed-refs",
        "truncate -s 100G .git/packed-refs",
        "rm -r .git/refs; ln -s ../../work/.git/refs .git/refs",
        "rm .git/config; ln -s ../../work/.git/config .git/config",
        "echo '[' > .git/config",
        "echo junk > .git/index",
        "echo junk > .git/shallow",
    ],
)
def test_a_broken_git_folder_is_named_and_left(pair, damage):
    pair.agent(damage)
    assert pair.commit(approve=True) == {".git": "left"}
    assert pair.log() == ["one"]


def tree_with(name, mode="100644", content="x"):
    return (
        f"blob=$(printf '{content}' | git hash-object -w --stdin); "
        f"raw=$(for byte in $(echo $blob | fold -w2); do printf '\\\\%03o' 0x$byte; done); "
        f'tree=$(printf "{mode} {name}\\\\0$raw" | '
        "git hash-object -w --literally -t tree --stdin); "
        "git commit-tree -p HEAD -m bad $tree > tip; mv tip .git/refs/heads/main"
    )


BLOB = "f=.git/objects/$(git rev-parse HEAD:b | sed 's|..|&/|'); chmod u+w $f"


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (f"{COMMIT}; {BLOB}; rm $f", "is missing"),
        (f"{COMMIT}; {BLOB}; echo junk > $f", "is damaged"),
        (f"{COMMIT}; {BLOB}; rm $f; mkfifo $f", "not a plain file"),
        (f"{COMMIT}; {BLOB}; mv $f ../outside; ln -s $PWD/../outside $f", "not a plain file"),
        (
            f"{COMMIT}; {BLOB}; cp .git/objects/$(git rev-parse HEAD | sed 's|..|&/|') $f",
            "does not match its name",
        ),
        (
            "git clone -q . ../other; git -C ../other commit -q --allow-empty -m foreign; "
            "echo $PWD/../other/.git/objects >> .git/objects/info/alternates; "
            "git update-ref refs/heads/main $(git -C ../other rev-parse HEAD)",
            "is missing",
        ),
        ("git rev-parse HEAD:b > tip; mv tip .git/refs/heads/main", "is not a commit"),
        (
            "git cat-file commit HEAD | sed 's/ +0000/ never/; s/<ada/<<ada/' | "
            "git hash-object -w --literally -t commit --stdin > tip; mv tip .git/refs/heads/main",
            "is malformed",
        ),
        (tree_with(".."), "is malformed"),
        (tree_with(".GIT"), "does not allow"),
        (tree_with("git~1"), "does not allow"),
        (tree_with("x", "40000"), "is not a tree"),
        (tree_with(".gitmodules", "120000"), "does not allow"),
        (tree_with(".gitmodules", content='[submodule "x"]\\nurl = -oProxy'), "git refuses"),
    ],
)
def test_commits_that_fail_verification_are_denied(pair, script, reason):
    pair.agent(script)
    assert pair.commit(approve=True)["main"] == "held"
    assert reason in pair.note("main")
    assert pair.log() == ["one"]


def test_a_damaged_pack_never_gives_a_wrong_object(pair):
    pair.agent("for n in 1 2 3; do seq 300$n > a; git commit -qam $n; done; git gc -q")
    (pack,) = (pair.git / "objects/pack").glob("*.pack")
    whole, chance, verdicts = pack.read_bytes(), random.Random(1), set()
    os.chmod(pack, 0o600)
    for _ in range(20):
        damaged = bytearray(whole)
        damaged[chance.randrange(12, len(whole) - 20)] ^= 1 << chance.randrange(8)
        pack.write_bytes(damaged)
        pair.user("rm -rf ../record/store ../record/compared.json")
        verdicts.add(pair.lines()[0])
    assert ("branch", "main", "deny") in verdicts
    pack.write_bytes(whole)
    pair.user("rm -f ../record/compared.json")
    assert pair.commit()["main"] == "applied"
