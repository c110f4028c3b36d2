"""The trees that the benchmark runs on. Each is made once, and kept."""

import json
import shutil
import subprocess
from pathlib import Path

LINUX_SOURCES = Path("/usr/src/linux-source-6.1.tar.xz")
AUTHOR = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
# The icons alone are over 30,000 files.
NPM_PACKAGES = [
    "@mui/icons-material@5",
    "@mui/material@5",
    "react@18",
    "react-dom@18",
    "typescript@5",
]


def git(tree, *arguments):
    command = ["git", *AUTHOR, "-c", "gc.auto=0", *arguments]
    return subprocess.run(command, cwd=tree, check=True, capture_output=True, text=True).stdout


def put_in_git(tree):
    git(tree, "init", "-q")
    git(tree, "add", "-A")
    git(tree, "commit", "-qm", "start")
    git(tree, "-c", "pack.window=0", "gc", "-q")


def module(number, count=20):
    """A Python module with so many functions, each of five lines and about 100 bytes."""
    functions = "".join(
        f'\n\ndef step_{number}_{each}(items):\n    """Scale the items."""\n'
        f"    return [item * {each} + {number} for item in items]\n"
        for each in range(count)
    )
    return f'"""Module {number}."""\n\nVERSION = 1\n{functions}'


def python_project(tree, files):
    for number in range(files):
        path = tree / f"package_{number // 25}" / f"module_{number}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(module(number))
    (tree / ".gitignore").write_text("__pycache__/\n")


def linux(tree):
    if not LINUX_SOURCES.exists():
        raise SystemExit("install Debian's linux-source-6.1, flex, bison and bc first")
    subprocess.run(["tar", "xf", LINUX_SOURCES, "-C", tree, "--strip-components=1"], check=True)
    # Debian's last two rules ignore everything.
    rules = (tree / ".gitignore").read_text().splitlines(keepends=True)
    (tree / ".gitignore").write_text("".join(rules[:-2]))


def javascript(tree):
    (tree / "package.json").write_text(json.dumps({"name": "shop", "private": True}))
    (tree / ".gitignore").write_text("node_modules/\n")
    (tree / "src").mkdir()
    for number in range(200):
        (tree / f"src/part{number}.ts").write_text(
            f"export function part{number}(items: number[]) {{\n  return items.length;\n}}\n"
        )
    command = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", *NPM_PACKAGES]
    subprocess.run(command, cwd=tree, check=True)


MAKERS = {
    "linux": linux,
    "javascript": javascript,
    "small": lambda tree: python_project(tree, 1_000),
    "large": lambda tree: python_project(tree, 10_000),
}


def like_linux(tree):
    for number in range(300):
        path = tree / ("drivers", "fs", "net")[number % 3] / f"part{number}.c"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"int part{number}(void)\n{{\n\treturn 0;\n}}\n")


STAND_INS = {
    "linux": like_linux,
    "javascript": lambda tree: python_project(tree, 20),
    "small": lambda tree: python_project(tree, 700),
    "large": lambda tree: python_project(tree, 1_000),
}
"""Small trees, for a trial of the benchmark itself."""


def get(folder, name, makers=MAKERS):
    """The tree, as its first commit has it."""
    tree = folder / name
    if not tree.exists():
        draft = folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        makers[name](draft)
        put_in_git(draft)
        draft.rename(tree)
    git(tree, "reset", "-q", "--hard", git(tree, "rev-list", "--max-parents=0", "HEAD").strip())
    git(tree, "clean", "-qfd")
    return tree
