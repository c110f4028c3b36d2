"""git-crypt, and other filters whose key or program stays outside the sandbox."""

import random
import subprocess

import pytest

from cowtask.runner.git.formats import attributes
from support.needs import need_program

ATTRIBUTES = (
    "secret* filter=git-crypt diff=git-crypt\nteam filter=git-crypt-two diff=git-crypt-two\n"
)
SETUP = (
    f"git-crypt init; git-crypt init -k two; printf '{ATTRIBUTES}' > .gitattributes; "
    "echo hush1 > secret; echo hush2 > team; : > secret0; git add .; git commit -qm keys"
)
PAST_THE_FILTER = "-c filter.git-crypt.clean=cat -c filter.git-crypt.smudge=cat"
# Like transcrypt: the password is in the config, the program in .git, and the path is the salt.
CIPHER = r"""
mkdir .git/crypt
echo 'openssl enc $1 -aes-256-cbc -pbkdf2 -nosalt -a -k "$(git config transcrypt.password)$2"' \
    > .git/crypt/run
git config transcrypt.password swordfish
git config filter.NAME.clean 'sh "$(git rev-parse --git-common-dir)/crypt/run" -e %f'
git config filter.NAME.smudge 'sh "$(git rev-parse --git-common-dir)/crypt/run" -d %f'
echo 'secret* filter=NAME' > .gitattributes
echo hush1 | tee secret > 'secret 2'; git add .; git commit -qm keys
"""


def reasons(pair):
    return [reason for change in pair.compare().changes for reason in change.reasons]


def everything(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def objects(run):
    return run("git cat-file --batch-all-objects --batch")


@pytest.fixture
def unlocked(repo):
    need_program("git-crypt")
    repo.user(SETUP)
    return repo


@pytest.mark.ordinary
def test_git_works_and_says_what_it_cannot_commit(each_level):
    need_program("git-crypt")
    shop = each_level.write({"a": "a\n"}).init_git()
    shop.shell(SETUP)
    assert shop.sh("touch secret* team; git status -s; echo b > a; git commit -qam plain") == ""
    assert shop.task().status().warnings == ()
    said = shop.sh("echo hush3 > secret; git status -s; git diff; ! git commit -qnam leak")
    assert {" M secret", "-hush1", "+hush3", "  secret"} <= set(said.splitlines())
    assert "secret is encrypted by the filter git-crypt, whose key stays outside" in said
    assert "the change to secret cannot be committed" in shop.task().status().warnings[0]

    shop.cli("commit")
    assert shop.git("log", "-1", "--format=%s") == "plain\n"
    assert (shop.read("secret"), shop.git("status", "--porcelain")) == ("hush3\n", " M secret\n")
    listing = ["git", "cat-file", "--batch-all-objects", "--batch"]
    assert b"hush" not in subprocess.check_output(listing, cwd=shop.root)


def test_no_key_is_in_the_copy(unlocked):
    unlocked.freeze()
    held = b"".join(map(everything, (unlocked.copy, unlocked.record, unlocked.objects)))
    for name in ("default", "two"):
        key = (unlocked.workspace / ".git/git-crypt/keys" / name).read_bytes()
        assert key[-68:-4] not in held and key[-108:-76] not in held


def test_checkout_and_stash_give_the_plain_text(unlocked):
    unlocked.user(
        "git checkout -qb side; echo hush3 > team; git commit -qam side; git checkout -q main; "
        "echo hush4 > secret; git add secret; echo hush5 > secret"
    )
    unlocked.freeze()
    assert unlocked.agent("git status -s") == "MM secret"
    assert (
        unlocked.agent("git stash -q; cat secret; git stash pop -q; cat secret") == "hush1\nhush5"
    )
    assert unlocked.agent("git reset -q --hard; git checkout -q side; cat team") == "hush3"
    assert "hush" not in objects(unlocked.agent)
    assert unlocked.commit()["HEAD"] == "applied"
    assert (unlocked.log()[0], unlocked.user("cat team")) == ("side", "hush3")


def test_what_needs_no_key_can_be_committed(unlocked):
    unlocked.freeze().agent(
        "mv secret secret.moved; git rm -q team; git add -A; git commit -qm move"
    )
    assert set(unlocked.commit().values()) == {"applied"}
    assert (unlocked.status(), unlocked.user("git cat-file --filters :secret.moved")) == (
        [],
        "hush1",
    )


def test_a_commit_stays_if_its_encrypted_file_was_put_back(unlocked):
    unlocked.freeze().agent("git rm -q secret; git commit -qm gone; echo hush1 > secret")
    assert unlocked.commit()["main"] == "left"


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("git add secret", "secret is encrypted by the filter git-crypt"),
        ("git -c core.hooksPath=none commit -qam x", "secret is encrypted by the filter git-crypt"),
        (f"git {PAST_THE_FILTER} add secret", "secret is plain text"),
        ("sed -i 1d .gitattributes; git commit -qam x", "secret is plain text"),
        (
            f"git {PAST_THE_FILTER} commit -qam x; git rm -q secret; git commit -qm y",
            "secret is plain text",
        ),
        (
            r"printf '\0GITCRYPT\0 a text that is not encrypted' > secret; "
            f"git {PAST_THE_FILTER} commit -qam x",
            "secret is not encrypted with your key",
        ),
        (
            "echo '[xy] filter=git-crypt' > d/.gitattributes; echo hush4 > d/x; "
            f"git {PAST_THE_FILTER} add d",
            "d/x is plain text",
        ),
    ],
)
def test_plain_text_is_kept_out_whatever_happened_in_the_copy(unlocked, script, reason):
    unlocked.freeze().agent(f"echo hush3 > secret; {script}")
    assert [each[: len(reason)] for each in reasons(unlocked)] == [reason]
    assert "applied" not in unlocked.commit(approve=True).values()
    assert "hush" not in objects(unlocked.user)


def test_a_secret_under_another_name_asks(unlocked):
    unlocked.freeze().agent("cp secret backup; git add .; git commit -qm copy")
    assert reasons(unlocked) == ["backup holds the plain text of an encrypted file"]


@pytest.mark.parametrize(
    ("script", "asked"),
    [
        ("git mv secret2 open; echo more >> open", True),
        ("git mv secret2 open; sed -i 's/^/# /' open", True),
        ("grep token secret2 > open", True),
        ("git checkout -q side; cat secret2 >> old", True),
        ("git mv secret open; echo more >> open", True),
        ("echo 'debug = true' > open; echo more >> old", False),
    ],
)
def test_part_of_a_secret_under_another_name_asks(unlocked, script, asked):
    unlocked.user(
        "echo 'a line that is in both files' | tee old > secret2; git add .; git commit -qm old; "
        "git checkout -qb side; echo 'side = 0123456789abcdef' > secret2; git commit -qam side; "
        "git checkout -q main; printf 'debug = true\\ntoken = 5f1d09c2aa\\nuser = somebody\\n'"
        " >> secret2; git commit -qam new"
    )
    unlocked.freeze().agent(f"{script}; git add -A; git commit -qm work")
    assert any("part of the plain text" in why for why in reasons(unlocked)) == asked


def test_encrypted_files_from_a_remote_arrive(unlocked):
    unlocked.user("cp -a . ../up; cd ../up; echo hush3 > secret; git commit -qam far")
    unlocked.freeze().agent("git fetch -q ../up main:far")
    assert set(unlocked.commit().values()) == {"applied"}


def test_a_locked_repository(unlocked):
    unlocked.user("git-crypt lock -a")
    unlocked.freeze().agent(
        "touch secret team; mv secret secret.moved; git add -A; git commit -qm move; "
        "echo hush3 > team; ! git commit -qam leak; git stash -q; git stash drop -q"
    )
    assert set(unlocked.commit().values()) == {"applied"}
    assert (unlocked.log()[0], unlocked.status()) == ("move", [])
    assert b"hush1" not in everything(unlocked.copy)


def test_a_nested_repository_keeps_its_key_outside(each_shadow):
    outer = each_shadow.level.shadow == "overlay"
    need_program("git-crypt")
    shop = each_shadow.init_git() if outer else each_shadow
    person = "git config user.name A; git config user.email a@example.org"
    shop.shell(f"git init -q inner; cd inner; {person}; {SETUP}")
    assert shop.sh("grep -rl GITCRYPTKEY . || true; cd inner; touch secret; git status -s") == ""
    assert (shop.changes(), shop.task().status().git) == ({}, ())
    shop.sh("cd inner; echo a > a; git add a; git commit -qm two; echo hush3 > secret")
    assert "the change to inner/secret cannot" in shop.task().status().warnings[0]
    shop.cli("commit")
    assert shop.git("-C", "inner", "log", "--format=%s") == "two\nkeys\n"
    assert shop.git("-C", "inner", "status", "--porcelain") == " M secret\n"
    assert (shop.root / ".git").exists() == outer


def test_status_says_when_an_old_version_could_not_be_decrypted(project):
    need_program("git-crypt")
    project.init_git().shell(f"{SETUP}; echo hush3 > secret; git commit -qam later")
    assert "shown as git stores it" in project.sh("git checkout -q HEAD~ secret")
    assert "could not decrypt the version of secret" in project.task().status().warnings[0]


def test_an_old_version_arrives_as_plain_text(each_shadow):
    need_program("git-crypt")
    shop = each_shadow.init_git()
    shop.shell(f"{SETUP}; echo hush3 > secret; git commit -qam later")
    shop.sh("git revert --no-edit HEAD")
    assert "commit decrypts it" in shop.cli("commit", code=3).stdout
    shop.cli("commit", "--approve")
    assert (shop.read("secret"), shop.git("status", "--porcelain")) == ("hush1\n", "")
    assert shop.changes() == {}
    shop.task().undo()
    assert shop.read("secret") == "hush3\n"
    assert shop.changes() == {}


def test_encrypted_text_that_no_key_opens_is_denied(project):
    need_program("git-crypt")
    project.init_git().shell(f"{SETUP}; echo hush3 > secret; git commit -qam later")
    project.sh("git checkout -q HEAD~ secret; echo more >> secret")
    project.cli("commit", "--approve", code=3)
    assert project.read("secret") == "hush3\n"


def test_another_filters_stored_text_is_denied(project):
    need_program("openssl")
    later = "echo hush3 > secret; git commit -qam later"
    project.init_git().shell(CIPHER.replace("NAME", "crypt") + later)
    project.sh("git checkout -q HEAD~ secret")
    assert [c.verdict for c in project.task().commit(approve=True).held] == ["deny"]
    assert project.read("secret") == "hush3\n"


def test_moving_a_file_out_of_encryption_asks(project):
    need_program("git-crypt")
    project.init_git().shell(SETUP)
    project.sh("mv secret open; mv team secret3")
    reasons = {change.path: change.reasons for change in project.task().status().changes}
    assert reasons == {"open": ("git-crypt encrypts secret, but not this path",), "secret3": ()}


@pytest.mark.parametrize("name", ["crypt", "plainly-named"])
def test_a_filter_whose_password_is_in_the_config(repo, name):
    need_program("openssl")
    repo.user(CIPHER.replace("NAME", name))
    repo.freeze()
    assert b"swordfish" not in everything(repo.copy)
    assert repo.agent("touch -d tomorrow secret*; git status -s") == ""
    assert (
        repo.agent("echo hush2 > secret; ! git commit -qam x; git stash -q; cat secret") == "hush1"
    )
    repo.agent(f"git stash pop -q; git -c filter.{name}.clean=cat commit -qam x")
    assert repo.commit(approve=True)["main"] == "held"
    assert "hush" not in objects(repo.user)


@pytest.mark.parametrize("present", [True, False])
def test_a_filter_whose_program_may_be_absent(repo, present):
    repo.user(
        "echo 'tr a-z A-Z' > ../upper; git config filter.up.clean \"sh $PWD/../upper %f\"; "
        "echo 'loud filter=up' > .gitattributes; echo old > loud; git add .; git commit -qm loud"
    )
    repo.freeze().agent("true" if present else "rm ../upper")
    assert repo.agent("touch -d tomorrow loud; git status -s") == ""
    repo.agent("echo new > loud; git commit -qam new || true")
    repo.commit()
    assert repo.user("git show HEAD:loud") == ("NEW" if present else "OLD")


def test_attributes_give_the_filter_that_git_gives(repo):
    chance = random.Random(1)
    patterns = ["*", "*.k", "/x.k", "d/*", "d/**", "**/e/x.k", "d/", "e", '"y y"', "[xy]*", "!x.k"]
    words = ["filter=a", "filter=b", "-filter", "!filter", "text", "mine", "-mine", "binary"]
    paths = [folder + name for folder in ("", "d/", "d/e/", "e/") for name in ("x.k", "y y", "z")]
    for _ in range(40):
        for file in (".gitattributes", "d/.gitattributes", ".git/info/attributes"):
            lines = [
                " ".join([chance.choice(patterns), *chance.sample(words, 2)])
                for _ in range(chance.randrange(4))
            ]
            macro = ["[attr]mine filter=c"] * (file == ".gitattributes")
            (repo.workspace / file).write_text("\n".join([*macro, *lines]))
        said = repo.user("git check-attr filter " + " ".join(f"'{path}'" for path in paths))
        outer = b"", (repo.workspace / ".git/info/attributes").read_bytes()
        named = attributes.in_workspace(repo.workspace, outer)
        expected = [line.rpartition(" ")[2] for line in said.splitlines()]
        assert [*map(named.filter_of, paths)] == [name * (len(name) == 1) for name in expected]
