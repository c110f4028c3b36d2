"""Mounting the copy: with bubblewrap, from Python, and with no sandbox; and probing for it."""

import os
import shutil
import subprocess

import pytest

from cowtask.sandbox.confine import access, helper, isolation, probe
from cowtask.sandbox.errors import MountError, SandboxError
from cowtask.sandbox.spec import Overlay
from support.boxes import Box, program_folder, put
from support.levels import CLONE, LANDLOCK, OVERLAY, need_level


@pytest.fixture(params=["current", "before 0.11"])
def bubblewrap(request, tmp_path, monkeypatch):
    """The old one is the real program behind a script that refuses the overlay options."""
    need_level(OVERLAY)
    if request.param != "current":
        refusal = 'case "$*" in *--overlay-src*) echo "bwrap: Unknown option" >&2; exit 1;; esac'
        script = f'{refusal}\nexec {shutil.which("bwrap")} "$@"'
        monkeypatch.setenv("PATH", program_folder(tmp_path, "bwrap", script), prepend=":")


@pytest.mark.ordinary
def test_layers_stack_top_first_over_the_live_workspace(tmp_path, bubblewrap):
    box = Box(tmp_path, OVERLAY, workspace="home/odd: a, b\\c")
    for name in ("a", "b", "gone"):
        put(box.workspace / name, "mirror ")
    copy = box.spec().copy
    put(box.workspace / "live", "live ")
    delta = put(box.state / "delta/a", "delta ").parent
    os.mknod(delta / "gone", 0o020000, 0)
    copy = copy._replace(lowers=(delta, *copy.lowers, box.workspace))
    put(box.home / ".cargo/credentials.toml")
    script = "cat a b live; test ! -e gone; echo new > live; : > ~/.cargo/new; ls ~/.cargo"
    assert box.sh(script, copy=copy) == "delta mirror live new\n"
    assert box.sh("cat live; ! touch /etc/new /new 2>/dev/null", copy=copy) == "new\n"
    assert (box.workspace / "live").read_text() == "live "


def test_a_copy_that_cannot_mount_is_a_mount_error(tmp_path, bubblewrap):
    box = Box(tmp_path, OVERLAY)
    # The kernel refuses a layer that lies within another.
    copy = Overlay(box.state / "upper", box.state / "work", (box.spec().copy.lowers[0], box.state))
    with pytest.raises(MountError, match="could not be mounted"):
        box.run("true", copy=copy)
    with pytest.raises(MountError), access.mounted(copy, box.workspace):
        pass


def test_a_toolchain_that_cannot_be_overlaid_is_read_only(tmp_path, bubblewrap):
    box = Box(tmp_path, CLONE)
    put(box.home / ".rustup/tool", "works\n")
    put(box.home / ".rustup/credentials", "secret\n")
    box.sh(": > ~/.rustup/first")
    for work in (box.state / "home/layers").glob("*/work"):
        work.rename(work.with_name("lost"))
    script = "cd ~/.rustup; cat tool credentials; ! touch second 2>/dev/null"
    assert box.sh(script) == "works\n"


@pytest.mark.ordinary
@pytest.mark.parametrize("python_may_unshare", [True, False])
def test_the_copy_can_be_edited_with_no_sandbox(tmp_path, monkeypatch, python_may_unshare):
    box = Box(tmp_path, OVERLAY)
    put(box.workspace / "old", "text")
    if not python_may_unshare:
        if "--overlay" not in subprocess.check_output(["bwrap", "--help"], text=True):
            pytest.skip("this bubblewrap mounts no overlays")
        real = helper.command_line

        def refused(module):
            *options, start, folder = real(module)
            stop = "from inside import linux; linux.enter_namespaces = lambda: open('/'); main()"
            return [*options, start.removesuffix("main()") + stop, folder]

        monkeypatch.setattr(helper, "command_line", refused)
    with access.mounted(box.spec().copy, box.workspace) as copy:
        os.rename("old", "new", src_dir_fd=copy, dst_dir_fd=copy)
        os.fsync(copy)
    monkeypatch.undo()
    assert box.sh("ls; cat new") == "new\ntext"


def test_the_probe_is_kept_until_bubblewrap_changes(tmp_path, monkeypatch):
    need_level(OVERLAY), need_level(LANDLOCK)
    state, calls = tmp_path / "state", tmp_path / "calls"
    script = f'echo >> {calls}\nexec {shutil.which("bwrap")} "$@"'
    monkeypatch.setenv("PATH", program_folder(tmp_path, "bwrap", script), prepend=":")
    assert probe.choose(state) == OVERLAY
    calls.unlink()
    assert probe.choose(state) == OVERLAY
    assert not calls.exists()
    assert os.listdir(state) == ["levels.json"]

    program_folder(tmp_path, "bwrap", "echo 'bwrap: setting up uid map: denied' >&2; exit 1")
    assert probe.choose(state) == LANDLOCK
    assert probe.levels(state)[CLONE].why == "bwrap: setting up uid map: denied"
    with pytest.raises(SandboxError, match="uid map") as refusal:
        probe.choose(state, isolation="bubblewrap")
    assert "--no-sandbox" in refusal.value.hint


@pytest.mark.parametrize("wish", [("overlay", "landlock"), ("clone", "none"), ("copy", "auto")])
def test_a_level_that_does_not_exist_is_refused(tmp_path, wish):
    with pytest.raises(SandboxError, match="no sandbox has"):
        probe.choose(tmp_path, *wish)


def test_a_damaged_probe_cache_is_made_anew(tmp_path):
    need_level(LANDLOCK)
    (tmp_path / "levels.json").write_text('{"machine": ')
    assert probe.choose(tmp_path, isolation="landlock") == LANDLOCK


def test_an_older_landlock_admits_to_more(monkeypatch):
    def limits(abi):
        monkeypatch.setattr("cowtask.sandbox.inside.landlock.abi", lambda: abi)
        return isolation.Landlock().limits("clone")

    older, newer = limits(8), limits(9)
    assert ["unix sockets" in limit for limit in set(older) - set(newer)] == [True]
