"""Each example, run as its reader would."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from support.sample import TOP, sample_project

AGENT = ("python3", "agent.py")


@pytest.fixture
def shop(tmp_path, monkeypatch):
    return sample_project(tmp_path / "shop", monkeypatch)


def run(project, name, *arguments, answer="", code=0):
    command = [sys.executable] * name.endswith(".py") + [TOP / "examples" / name, *arguments]
    done = subprocess.run(command, cwd=project.root, input=answer, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("answer", ["y", "n"])
def test_coding_agent(shop, answer):
    assert "+ function apply_discount" in run(shop, "coding_agent.sh", *AGENT, answer=f"{answer}\n")
    assert ("apply_discount" in shop.read("cart.py")) == (answer == "y")
    assert shop.changes("agent") == {}


def test_python_agent(shop):
    assert "modified cart.py pass" in run(shop, "python_agent.py")
    steps = shop.task("docstrings").timeline().steps
    assert [step.title for step in steps] == ["look around", "document cart.py"]
    assert shop.in_copy("cart.py", "docstrings").startswith('"""The cart module."""')


def test_best_of_n(shop):
    said = run(shop, "best_of_n.py", "3", 'echo "$COWTASK_ATTEMPT" > new.txt', "grep -qx 2 new.txt")
    assert said == "attempt-2: committed 1, held for review 0\n"
    assert (shop.read("new.txt"), shop.workspace.task_names()) == ("2\n", ["attempt-2"])


def test_three_attempts(shop):
    said = [" ".join(line.split()) for line in run(shop, "three_attempts.sh").splitlines()]
    results = [line for line in said if line.startswith("result")]
    assert results == ["result failed failed passed", "result passed failed passed"]
    assert {"label A A ·", "tests · · edited", "The tests pass in the real folder."} <= set(said)


def test_ci_export(shop, tmp_path, monkeypatch):
    url = (tmp_path / "build.task").as_uri()
    run(shop, "ci_export.sh", url, "sh", "-c", "python3 agent.py; exit 7", code=7)
    laptop = sample_project(tmp_path / "laptop", monkeypatch)
    laptop.workspace.import_task(url)
    laptop.task("ci").commit()
    assert "apply_discount" in laptop.read("cart.py")


def test_the_settings_example_works_in_a_workspace(shop):
    shop.write({".cowtask.toml": (TOP / "examples/cowtask.toml").read_text()})
    shop.task().write("new.txt", b"new\n")
    assert shop.changes() == {"new.txt": "created"}


def test_demo(shop):
    said = run(shop, "demo.py")
    assert "committed 16 changes" in said and "undid checkpoint 1" in said


@pytest.mark.slow
def test_ten_tasks(shop):
    said = run(shop, "ten_tasks.sh").partition("\n\n")[2].splitlines()
    expected = ["* colleague: Start the shop"]
    for number in range(1, 11):
        expected += [f"* colleague: Add fee {number}", f"* you: Add rule {number}"]
        expected += [f"* you: Test rule {number}"] * (number % 2)
    assert said == [*reversed(expected), " M notes.md"]


def test_the_demo_makes_the_tutorials_sample_only_in_a_new_folder(shop):
    run(shop, "demo.py", "../day/shop")
    assert (shop.root.parent / "day/shop/cart.py").read_text() == shop.read("cart.py")
    shop.write({"cart.py": "mine"})
    run(shop, "demo.py", ".", code=1)
    assert shop.read("cart.py") == "mine"


def test_the_animation_shows_a_real_day(shop):
    run(shop, "animate_day.py", "day.svg")
    texts = ElementTree.parse(shop.root / "day.svg").iterfind("{*}text")
    lines = ["".join(text.itertext()).strip() for text in texts]
    assert "~ method Cart.total" in lines
    assert lines[-3:] == ["Me: Add discounts", "Colleague: Add shipping", "Me: Start"]
