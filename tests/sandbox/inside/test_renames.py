"""Renaming folders that lie in an overlay's lower layers."""

import os
import struct
import subprocess
import sys

import pytest

from support.boxes import Box, put
from support.levels import OVERLAY
from support.needs import need_program

seccomp = pytest.importorskip("cowtask.sandbox.inside.seccomp")
renames = pytest.importorskip("cowtask.sandbox.inside.renames")

LISTING = "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; cat $(find . -type f | sort)"


@pytest.fixture
def box(tmp_path):
    box = Box(tmp_path, OVERLAY)
    for name in ("d/a", "d/sub/deep/b", "d/locked/c", "d/z", "other/e"):
        put(box.workspace / name, name)
    (box.workspace / "d/empty").mkdir()
    (box.workspace / "d/link").symlink_to("sub")
    (box.workspace / "d/locked").chmod(0o555)
    return box


@pytest.mark.ordinary
def test_renames_give_what_they_give_on_a_plain_folder(box):
    script = """
import ctypes, os
def attempt(*paths, **folders):
    try:
        os.rename(*paths, **folders)
    except OSError as error:
        print(paths, error.strerror)
open("d/sub/new", "w").close()
before = os.stat("d/sub/deep").st_mtime_ns
attempt("d", "other")
attempt("d", "d/sub/inside")
attempt("missing", "x")
attempt("d/link", "d/link2")
attempt("d/", os.path.abspath("moved"))
attempt("sub", "../other/sub", src_dir_fd=(fd := os.open("moved", 0)), dst_dir_fd=fd)
print(os.stat("other/sub/deep").st_mtime_ns == before)
print(ctypes.CDLL(None).renameat2(-100, b"moved", -100, b"other", 2), flush=True)
"""
    script += f"os.system({LISTING!r})"
    inside = box.python(script)
    plain = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=box.workspace,
        env={**os.environ, "LC_ALL": "C"},
        text=True,
    )
    assert inside == plain
    assert "./other/locked/c f" in inside


@pytest.mark.ordinary
def test_a_failed_repair_leaves_the_folder_as_it_was(box, tmp_path):
    # A mount point cannot be moved, so the repair fails part of the way through.
    mounts = {str(box.workspace / "d/sub/deep/b"): put(tmp_path / "pinned", "pinned")}
    attempt = 'perl -e \'rename "d", "moved" or print $!\''
    output = box.sh(f"{LISTING}; echo ===; {attempt}; echo ===; {LISTING}", mounts=mounts)
    before, error, after = output.split("===\n")
    assert error == "Invalid cross-device link"
    assert after == before


def test_a_static_program_renames_a_folder(box):
    source = '#include <stdio.h>\nint main(void) { return rename("d", "moved"); }'
    compiler = [need_program("cc"), "-static", "-xc", "-", "-o", box.workspace / "move"]
    subprocess.run(compiler, input=source, text=True, check=True)
    assert box.sh("./move; cat moved/sub/deep/b") == "d/sub/deep/b"


def verdict(architecture, number):
    """Run the filter as the kernel would."""
    data, code = (
        struct.pack("II", number, architecture),
        seccomp.program(renames.WATCHED, seccomp.NOTIFY),
    )
    at = held = 0
    while True:
        operation, if_true, if_false, value = code[at]
        if operation == 0x06:
            return value
        if operation == 0x20:
            held = struct.unpack_from("I", data, value)[0]
        if operation == 0x54:
            held &= value
        at += 1 + (if_true if held == value else if_false)


@pytest.mark.parametrize(
    ("architecture", "expected"),
    [(0xC000003E, [82, 264, 316]), (0xC00000B7, [38, 276]), (0xC00000F3, [])],
    ids=["x86-64", "arm64", "unknown"],
)
def test_the_filter_stops_renames_and_nothing_else(architecture, expected):
    assert [
        number for number in range(500) if verdict(architecture, number) != seccomp.ALLOW
    ] == expected
