"""Make a sample folder, let a stand-in for an agent edit it, then review, commit and undo.

Everything happens in a temporary folder, cowtask's own state included.
`python3 demo.py FOLDER` only makes the sample there, for the tutorial.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CART = """\
class Cart:
    def __init__(self):
        self.prices = []

    def add(self, price):
        self.prices.append(price)

    def total(self):
        return sum(self.prices)
"""


def make_sample(folder):
    folder = Path(folder)
    (folder / "photos").mkdir(parents=True)
    (folder / "cart.py").write_text(CART)
    (folder / "hello.txt").write_text("Hello.\n")
    (folder / "notes.md").write_text("# Notes\n\n## Now\n\nA cart that adds up.\n")
    (folder / ".gitignore").write_text("node_modules/\n__pycache__/\n")
    for number in range(1, 13):
        (folder / f"photos/{number:02}.jpg").write_bytes(b"\xff\xd8\xff\0" + bytes([number]) * 64)
    shutil.copy(Path(__file__).with_name("stand_in.py"), folder / "agent.py")


def show(*command):
    print(f"\n$ {shlex.join(command)}", flush=True)
    subprocess.run(command, check=True)


def main():
    with tempfile.TemporaryDirectory(prefix="cowtask-demo-") as scratch:
        os.environ["COWTASK_HOME"] = f"{scratch}/state"
        os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        os.environ["PAGER"] = "cat"
        make_sample(f"{scratch}/shop")
        os.chdir(f"{scratch}/shop")
        show("ls")
        show("task", "run", "--", "python3", "agent.py")
        print("\nThe real folder is as it was:", end="")
        show("ls")
        show("task", "status")
        show("task", "diff", "--only", "cart.py::Cart.total")
        show("task", "commit")
        show("ls")
        show("task", "undo")
        show("ls")


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    elif len(sys.argv) > 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    elif os.path.lexists(sys.argv[1]):
        sys.exit(f"{sys.argv[1]} exists already; name a new folder")
    else:
        make_sample(sys.argv[1])
