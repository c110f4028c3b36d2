"""A sparse checkout in the copy changes what the command sees, and nothing else."""

import re

import pytest

from cowtask.runner import TaskError

FILES = {
    ".gitignore": "*.log\n",
    "top": "top\n",
    "src/a": "a\n",
    "docs/b": "b\n",
    "docs/c": "c\n",
    "docs/deep/d": "d\n",
    "docs/build.log": "ignored\n",
    "docs/empty/": "",
}
WAYS = ["set src", "set --sparse-index src", "set --no-cone /src/ /.gitignore"]


def started(project):
    return project.write(FILES).init_git()


def is_clean(project):
    return project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("way", WAYS)
def test_leaving_the_cone_is_no_deletion(each_shadow, way):
    shop = started(each_shadow)
    before, config = shop.snapshot(), shop.read(".git/config")
    shop.sh(f"git sparse-checkout {way}; test ! -e docs/b; echo more >> src/a; git commit -qam two")
    assert shop.changes() == {"src/a": "modified"}
    assert [c.path for c in shop.task().status(step=1).changes] == ["src/a"]
    assert shop.task().status().verdict == "pass"
    shop.task().commit(include_ignored=True)
    assert shop.snapshot() == before | {"src/a": (*before["src/a"][:2], b"a\nmore\n")}
    assert is_clean(shop)
    assert shop.read(".git/config") == config
    assert shop.git("log", "-1", "--format=%s") == "two\n"
    assert set(shop.git("ls-files", "-t").split()[::2]) == {"H"}
    assert shop.changes() == {}
    shop.sh("git sparse-checkout disable; test -e docs/b")
    assert shop.task().status(include_ignored=True).changes == ()


@pytest.mark.parametrize("way", WAYS)
def test_what_was_done_before_leaving_the_cone_still_lands(each_shadow, way):
    shop = started(each_shadow)
    shop.sh(
        "rm docs/c; echo more >> docs/b; mkdir new; echo n > new/n; git add -A; git commit -qm two;"
        f"git sparse-checkout {way}; rm src/a"
    )
    assert shop.changes() == {
        "docs/b": "modified",
        "docs/c": "deleted",
        "new/n": "created",
        "src/a": "deleted",
    }
    shop.task().commit()
    assert (shop.read("docs/b"), shop.read("new/n")) == ("b\nmore\n", "n\n")
    assert shop.git("status", "--porcelain") == " D src/a\n"
    assert shop.changes() == {}
    shop.task().undo()
    assert (shop.read("docs/b"), shop.changes()) == ("b\n", {})


def test_sync_and_rollback_reach_what_is_out_of_sight(each_shadow):
    shop = started(each_shadow)
    shop.sh("git sparse-checkout set src; echo more >> src/a")
    shop.write({"docs/b": "mine\n", "docs/deep/e": "new\n"})
    (shop.root / "docs/c").unlink()
    shop.task().sync()
    assert shop.changes() == {"src/a": "modified"}
    assert shop.sh("cat docs/b docs/deep/e") == "mine\nnew\n"
    assert shop.changes() == {"src/a": "modified"}
    assert shop.task().rollback().paths == ("src/a",)
    assert shop.sh("cat docs/deep/d") == "d\n"


def test_a_change_out_of_sight_can_be_rolled_back(project):
    shop = started(project)
    shop.sh("echo more >> docs/b; echo n > docs/n; git add docs; git sparse-checkout set src")
    shop.task().rollback(only=["docs/b"])
    assert shop.changes() == {"docs/n": "created"}
    with pytest.raises(TaskError, match="only git holds it") as caught:
        shop.task().rollback(only=["docs/n"])
    shop.shell(re.search("`(.*)`", caught.value.hint)[1])
    shop.task().rollback(only=["docs/n"])
    assert shop.changes() == {}


@pytest.mark.parametrize("way", WAYS)
def test_widening_the_users_checkout_creates_only_what_is_edited(each_shadow, way):
    shop = started(each_shadow)
    shop.git("sparse-checkout", *way.split())
    shop.sh("git sparse-checkout disable; test -e docs/deep/d")
    assert shop.changes() == {}
    assert shop.task().status().git == ()
    shop.sh("git sparse-checkout disable; echo more >> docs/b")
    assert shop.changes() == {"docs/b": "created"}
    shop.task().commit()
    assert shop.git("status", "--porcelain") == " M docs/b\n"
    assert not (shop.root / "docs/deep").exists()


def test_a_file_that_only_a_filter_can_make_is_named(project):
    project.write({".gitattributes": "b filter=upper\n"})
    shop = started(project)
    shop.git("config", "filter.upper.clean", "tr a-z A-Z")
    shop.git("config", "filter.upper.smudge", "tr A-Z a-z")
    shop.sh("echo more >> docs/b; git add docs; git sparse-checkout set src")
    assert shop.changes() == {}
    (warning,) = shop.task().status().warnings
    shop.shell(re.search("`(.*)`", warning)[1])
    assert (shop.changes(), shop.in_copy("docs/b")) == ({"docs/b": "modified"}, "b\nmore\n")


def test_a_submodule_and_a_nested_repository_can_be_sparse(project, tmp_path):
    origin = started(type(project)(tmp_path / "origin")).root
    shop = started(project)
    shop.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(origin), "lib")
    shop.git("commit", "-qm", "lib")
    shop.git("clone", "-q", str(origin), "nested")
    narrow = "git status; git sparse-checkout set src; test ! -e docs"
    shop.sh(f"(cd lib; {narrow}); cd nested; {narrow}")
    status = shop.task().status()
    assert (status.changes, status.git) == ((), ())
