"""Taking back any one thing that an agent did."""

import pytest

from cowtask.runner.errors import ConflictError
from support.agents import stand_in

GAP = "\n\n" + "# filler\n" * 8 + "\n\n"
CART = f"def total():\n    return 1\n{GAP}def tax():\n    return 2\n"


@pytest.fixture
def shop(project):
    """Turn 1 has steps 1 and 2, and turn 2 has steps 3 and 4."""
    project.write({"cart.py": CART})
    with stand_in(project) as agent:
        agent.turn(
            "raise both",
            "sed -i 's/return 1/return 10/; s/return 2/return 20/' cart.py; echo n > notes",
            "echo s > scratch",
        )
        agent.turn("raise the tax again", "sed -i 's/return 20/return 200/' cart.py", "rm scratch")
    return project


def marks(project, step):
    (found,) = (each for each in project.task().timeline().steps if each.step == step)
    return {file.path: (file.undone, file.partly_undone) for file in found.files}


def test_status_names_the_steps_and_nets_out(shop):
    changes = shop.task().status().changes
    assert {change.path: change.steps for change in changes} == {"cart.py": (1, 3), "notes": (1,)}
    by_turn = shop.json("status", "--turn", "2")["changes"]
    assert {c["path"]: c["change"] for c in by_turn} == {
        "cart.py": "modified",
        "scratch": "deleted",
    }
    diff = shop.cli("diff", "--step", "3").stdout
    assert "-    return 20\n" in diff
    assert "return 1" not in diff
    text = shop.cli("steps").stdout
    assert "~ cart.py  +2 -2  total, tax" in text
    assert "task run default -- claude --resume first" in text


def test_a_conflict_names_the_later_step_and_changes_nothing(shop):
    for which in ({"step": 1}, {"turn": 1}):
        with pytest.raises(ConflictError, match="step 3"):
            shop.task().undo(**which)
    assert shop.changes() == {"cart.py": "modified", "notes": "created"}
    assert len(shop.task().timeline().steps) == 4
    shop.task().undo(turn=2)
    assert "network" in shop.cli("undo", "--turn", "1").stdout
    assert shop.changes() == {}


@pytest.mark.parametrize("selector", ["cart.py::total", "cart.py::#1"])
def test_undo_of_part_of_a_file_keeps_what_came_later(shop, selector):
    shop.task().undo(step=1, only=[selector])
    assert shop.in_copy("cart.py") == CART.replace("return 2", "return 200")
    assert marks(shop, 1) == {"cart.py": (False, True), "notes": (False, False)}
    shop.task().redo()
    assert "return 10\n" in shop.in_copy("cart.py")
    assert marks(shop, 1)["cart.py"] == (False, False)
    assert [step.kind for step in shop.task().timeline().steps[4:]] == ["undo", "redo"]


def test_what_is_undone_is_marked_file_by_file(shop):
    shop.task().undo(turn=1, only=["notes"])
    assert shop.changes() == {"cart.py": "modified"}
    assert marks(shop, 1) == {"cart.py": (False, False), "notes": (True, False)}
    assert "undone" in shop.cli("steps").stdout
    shop.task().redo(turn=1)
    assert shop.in_copy("notes") == "n\n"


def test_going_back_is_a_step_that_can_be_undone(shop):
    shop.task().back(2)
    assert shop.in_copy("scratch") == "s\n"
    assert "return 20\n" in shop.in_copy("cart.py")
    shop.task().undo(step=5)
    assert shop.changes() == {"cart.py": "modified", "notes": "created"}
    assert "return 200\n" in shop.in_copy("cart.py")


def test_a_fork_starts_from_any_step(shop):
    shop.task().fork("other", step=2)
    assert shop.sh("cat scratch; grep -c 'return 20$' cart.py", "other") == "s\n1\n"
    assert "scratch" not in shop.changes()


def test_a_rollback_can_be_redone(shop):
    before = shop.task().status().digest
    shop.task().rollback()
    assert shop.changes() == {}
    shop.task().redo()
    assert shop.task().status().digest == before
