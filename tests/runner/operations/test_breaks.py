"""Changes that merge cleanly and still do not work together."""

import pytest

from cowtask.runner import SettingsError
from cowtask.runner.tasks import edits
from cowtask.semantic import workers

CART = (
    "def total(prices):\n    return sum(prices)\n\n\ndef count(prices):\n    return len(prices)\n"
)
CALLER = "from shop import cart\n\n\ndef summary():\n    return cart.total([1])\n"
BREAKING = {
    "renamed": CART.replace("total", "amount"),
    "deleted": CART.partition("\n\n\n")[2],
    "parameters": CART.replace("total(prices)", "total(prices, tax)"),
}


@pytest.fixture
def shop(project):
    return project.write({"shop/__init__.py": "", "shop/cart.py": CART, "README": "Shop\n"})


def changing(project, path, text, name="default"):
    task = project.task(name)
    task.write(path, text.encode())
    return task


def told(result):
    return [(b.path, b.symbol, b.name, b.change, b.used_by, b.changed_by) for b in result.breaks]


@pytest.mark.parametrize("change", BREAKING)
def test_the_task_breaks_a_call_that_the_user_wrote_since(shop, change):
    task = changing(shop, "shop/cart.py", BREAKING[change])
    assert not task.status().breaks
    shop.write({"tools/report.py": CALLER})
    expected = [("tools/report.py", "summary", "total", change, None, "default")]
    assert told(task.status()) == told(task.commit()) == expected
    assert shop.read("shop/cart.py") == BREAKING[change] and not task.status().breaks


@pytest.mark.parametrize("change", BREAKING)
def test_the_user_breaks_a_call_that_the_task_wrote(shop, change):
    task = changing(shop, "report.py", CALLER)
    shop.write({"shop/cart.py": BREAKING[change]})
    assert told(task.status()) == [("report.py", "summary", "total", change, "default", None)]


def test_a_call_in_the_same_file_and_in_a_git_commit_is_named_by_the_commands(shop):
    changing(shop.init_git(), "shop/cart.py", BREAKING["renamed"])
    shop.write({"shop/cart.py": CART + "\n\ndef mean(prices):\n    return total(prices) / 2\n"})
    shop.git("commit", "-qam", "mean")
    (found,) = shop.json("status")["breaks"]
    assert (found["path"], found["symbol"], found["line"]) == ("shop/cart.py", "mean", 10)
    warning = "warning: shop/cart.py::mean (line 10, in the workspace) uses total of shop/cart.py"
    assert warning in shop.cli("status").stdout and warning in shop.cli("commit").stdout


def test_two_open_tasks_break_each_other_until_one_follows(shop):
    shop.configure('breaks = "ask"')
    one = changing(shop, "shop/cart.py", BREAKING["renamed"], "one")
    two = changing(shop, "report.py", CALLER, "two")
    expected = [("report.py", "summary", "total", "renamed", "two", "one")]
    assert told(one.status()) == told(two.status()) == told(one.commit()) == expected
    assert told(two.status()) == [("report.py", "summary", "total", "renamed", "two", None)]
    two.write("report.py", CALLER.replace("total", "amount").encode())
    assert not two.status().breaks


def test_the_setting_holds_all_of_the_commit_until_it_is_approved(shop):
    task = changing(shop, "shop/cart.py", BREAKING["deleted"])
    task.write("README", b"A shop\n")
    task.write("notes.txt", b"Later\n")
    shop.write({"report.py": CALLER, ".cowtask.toml": 'breaks = "ask"'})
    assert task.status().verdict == "ask"
    assert task.commit(only=["notes.txt"]).applied
    held = task.commit()
    assert not held.applied and held.held[0].reasons == (
        "the commit would break report.py::summary",
    )
    assert len(task.commit(approve=True).applied) == 2
    shop.configure('breaks = "never"')
    with pytest.raises(SettingsError, match="`breaks` cannot be 'never'"):
        task.status()


def test_a_sync_names_what_it_brings_into_the_copy(shop):
    task = changing(shop, "shop/cart.py", BREAKING["renamed"])
    shop.write({"report.py": CALLER})
    assert told(task.sync()) == [("report.py", "summary", "total", "renamed", None, "default")]
    assert "report.py line 5 uses total, which was renamed to amount" in str(task.queued_notes())


def test_ignored_files_and_changes_that_fit_are_no_break(shop):
    shop.write({".gitignore": "build/\n"})
    task = changing(shop, "shop/cart.py", BREAKING["renamed"])
    shop.write({"build/report.py": CALLER, "report.py": CALLER.replace("total", "count")})
    assert not task.status().breaks


def test_status_walks_only_for_a_reason_and_parses_nothing_twice(shop, monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("this costs too much")

    task = changing(shop, "report.py", CALLER)
    shop.write({"shop/cart.py": CART.replace("len", "bool"), "other.py": "x = 1\n"})
    with monkeypatch.context() as patched:
        patched.setattr(edits, "survey", refuse)
        assert not task.status().breaks
    shop.write({"shop/cart.py": BREAKING["deleted"]})
    first = task.status().breaks
    monkeypatch.setattr(workers.Worker, "start", refuse)
    assert first and task.status().breaks == first
