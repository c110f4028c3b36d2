"""What every user does, through the real command. `./just matrix` runs it on other kernels too."""

import pytest

from support.levels import WITH_SEATBELT, at_levels
from support.project import Project

CART = "def total(items):\n    return sum(items)\n\n\ndef count(items):\n    return len(items)\n"
WORK = """
sed -i 's/sum(items)/round(sum(items), 2)/' cart.py
python3 -c 'import os; os.rename("notes", "docs")'
git add -A
git commit -qm 'Round the total'
echo new > new.txt
"""


@pytest.mark.ordinary
@pytest.mark.root_too
@at_levels(WITH_SEATBELT)
def test_run_status_commit_undo_and_rollback(tmp_path, level):
    project = Project(tmp_path / "shop", level)
    project.write({"cart.py": CART, "notes/todo.md": "# To do\n"}).init_git()
    untouched = project.snapshot()
    project.cli("run", *project.flags, "--", "sh", "-ec", WORK)
    assert project.snapshot() == untouched
    assert "~ function total" in project.cli("status").stdout

    project.write({"cart.py": CART.replace("len(items)", "len(set(items))")})
    mine = project.snapshot()
    project.cli("commit", "--rebase")
    assert "round(sum(items), 2)" in project.read("cart.py")
    assert "len(set(items))" in project.read("cart.py")
    assert project.read("docs/todo.md") == "# To do\n"
    assert project.git("log", "--format=%s") == "Round the total\nstart\n"
    assert project.git("status", "--short") == " M cart.py\n?? new.txt\n"

    project.cli("undo")
    assert project.snapshot() == mine
    assert project.git("log", "--format=%s") == "start\n"

    project.cli("rollback")
    assert project.json("status")["changes"] == []
    assert project.snapshot() == mine
    project.cli("check")
    project.git("fsck")


@pytest.mark.parametrize("file", ["absent.pem", "empty.pem"])
def test_a_machine_needs_no_certificates(tmp_path, monkeypatch, file):
    project = Project(tmp_path / "shop").write({"cart.py": CART, "notes/a": ""}).init_git()
    (tmp_path / "empty.pem").touch()
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / file))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "absent"))
    project.cli("run", "--", "sh", "-ec", WORK)
    assert "+    return round(sum(items), 2)" in project.cli("diff").stdout
    project.cli("commit", "--squash", "-m", "Round")
    assert project.git("log", "--format=%s") == "Round\nstart\n"
