"""Everyday development inside a task, which leaves the real project and home as they were."""

import os
import shlex
import sys
import sysconfig
import tarfile
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.boxes import eventually, put
from support.levels import CLONE, LANDLOCK, OVERLAY, at_levels
from support.needs import need_program
from support.project import TASK
from support.user import User

pytestmark = [pytest.mark.ordinary]

TOOLS = Path(sys.executable).parent
RUSTUP = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
LIBRARY = sysconfig.get_path("purelib")


@pytest.fixture
def user(tmp_path, level):
    return User(tmp_path, level)


@contextmanager
def untouched(user):
    before = user.belongings()
    yield
    assert user.belongings() == before


def wheel(folder, name):
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{name}.py", f"WORD = {name!r}\n")
        info = f"{name}-1.0.dist-info"
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        archive.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr(f"{info}/RECORD", "")


def virtualenv(user, *paths):
    """A .venv that borrows pip and pytest from ours, and has `paths` as editable installs."""
    user.call(sys.executable, "-m", "venv", "--without-pip", ".venv")
    packages = next(user.project.glob(".venv/lib/*/site-packages"))
    put(packages / "borrowed.pth", "".join(f"{path}\n" for path in (*paths, LIBRARY)))
    put(user.project / ".gitignore", ".venv/\n__pycache__/\n.pytest_cache/\n")
    user.add_to_path(user.project / ".venv/bin")


@at_levels([OVERLAY, LANDLOCK])
def test_pip_uv_and_pytest_in_an_existing_virtualenv(user):
    virtualenv(user)
    user.env["PATH"] += f":{TOOLS}"
    wheel(user.project / "wheels", "by_pip")
    wheel(user.project / "wheels", "by_uv")
    project = '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"\n'
    put(user.project / "pyproject.toml", project + 'dependencies = ["by_uv"]\n')
    put(user.project / "test_shop.py", "import by_pip, by_uv\ndef test_it(tmp_path): pass\n")
    with untouched(user):
        output = user.run("""
            python -m pip install -q --no-index --disable-pip-version-check wheels/by_pip-*
            export UV_OFFLINE=1 UV_NO_INDEX=1 UV_FIND_LINKS=wheels
            uv sync -q --inexact --no-index
            uv run -q --no-sync python -m pytest -q --disable-plugin-autoload
        """)
    assert "1 passed" in output
    assert user.changes() == {"uv.lock": "created"}


@at_levels([OVERLAY, CLONE])
def test_an_editable_install_is_the_copys(user):
    put(user.project / "src/shop.py", "print('real')\n")
    virtualenv(user, user.project / "src")
    with untouched(user):
        output = user.run("""
            echo "print('copy')" > src/shop.py
            python -c 'import shop'
            mv src lib
            echo "$PWD/lib" > "$(echo .venv/lib/*/site-packages)/borrowed.pth"
            python -c 'import shop'
        """)
    assert output == "copy\ncopy\n"
    assert user.sh("python -c 'import shop'") == "real\n"


@at_levels([OVERLAY, LANDLOCK])
def test_npm_install_over_an_existing_node_modules(user, tmp_path):
    user.add_to_path(Path(need_program("npm")).parent)
    for version in ("1.0.0", "2.0.0"):
        package = tmp_path / version
        put(package / "package.json", f'{{"name": "pad", "version": "{version}"}}')
        put(package / "lib/deep.js")
        put(package / "index.js", f"console.log('{version}')")
        with tarfile.open(user.project / f"pad-{version}.tgz", "w:gz") as archive:
            archive.add(package, "package")
    (user.project / "node_modules").mkdir()
    (tmp_path / "1.0.0").rename(user.project / "node_modules/pad")
    put(user.project / "package.json", '{"dependencies": {"pad": "file:pad-1.0.0.tgz"}}')
    put(user.project / ".gitignore", "node_modules/\n")
    put(user.home / ".npm/_cacache/warm")
    with untouched(user):
        install = "npm install --offline --no-audit --no-fund --no-update-notifier ./pad-2.0.0.tgz"
        assert user.run(f"{install} >&2; node -e 'require(\"pad\")'") == "2.0.0\n"
    assert user.changes() == {"package.json": "modified", "package-lock.json": "created"}


@at_levels([OVERLAY, LANDLOCK])
def test_cargo_build(user):
    user.add_to_path(Path(need_program("cargo")).parent)
    user.env["RUSTUP_HOME"] = RUSTUP
    put(user.home / ".cargo/config.toml", "[net]\noffline = true\n")
    put(user.project / "Cargo.toml", '[package]\nname = "shop"\nversion = "1.0.0"\n')
    put(user.project / "src/main.rs", 'fn main() { println!("built"); }')
    put(user.project / ".gitignore", "target/\n")
    with untouched(user):
        assert user.run("cargo build -q; target/debug/shop") == "built\n"


@at_levels([OVERLAY, LANDLOCK])
def test_git_moves_a_folder_and_commits(user):
    need_program("git")
    put(user.project / "src/deep/a.py", "a = 1\n")
    user.sh("git init -q; git add .; git commit -qm First")
    with untouched(user):
        log = user.run("git mv src lib; git commit -qm Move; git log --format='%an %s'")
    assert log == "Ada Move\nAda First\n"
    assert user.changes()["lib/deep/a.py"] == "moved"


@at_levels([OVERLAY, LANDLOCK])
def test_an_editor_under_tmux_both_outside_and_inside(user, tmp_path):
    need_program("tmux"), need_program("vim")
    put(user.project / "notes.txt", "first line\n")
    put(user.home / ".vimrc", "set nocompatible laststatus=2 statusline=columns:%{&columns}\n")
    put(user.home / ".tmux.conf", "set -s escape-time 0\n")

    def tmux(*words):
        # A relative name, since the whole path may be too long for a socket.
        return user.call("tmux", "-S", "../../tmux", *words).stdout

    def shown(text):
        eventually(
            lambda: text in tmux("capture-pane", "-pS-"), lambda: tmux("capture-pane", "-pS-")
        )

    with untouched(user):
        task = shlex.join(user.run_line("tmux", "new", "vim notes.txt"))
        tmux("new", "-d", "-x90", "-y20", f"{task}; echo status $?; read _")
        try:
            shown("columns:90")
            tmux("resize-window", "-x", "70")
            shown("columns:70")
            tmux("send-keys", "o", "second line")
            shown("second line")
            tmux("send-keys", "Escape", "ZZ")
            shown("status 0")
        finally:
            tmux("kill-server")
    assert user.call(TASK, "show", "--file", "notes.txt").stdout == "first line\nsecond line\n"
