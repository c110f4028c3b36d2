"""What a command finds in its home, and what of the host it sees."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from cowtask.sandbox.confine import home
from cowtask.sandbox.confine.home import without_secrets
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.spec import Secrets
from support.boxes import Box, put
from support.levels import CLONE, CONFINED, LANDLOCK, OVERLAY, at_levels
from support.needs import need_root

HELLO = "#!/bin/sh\necho hello\n"


def readable(box, paths, **options):
    """Those of the files whose text, "secret", can be read inside."""
    script = 'for path; do if grep -qs secret "$path"; then echo "$path"; fi; done'
    ran = box.run("sh", "-c", script, "sh", *map(str, paths), **options)
    assert ran.exit.code == 0
    return [Path(line) for line in ran.out.splitlines()]


@pytest.mark.ordinary
@at_levels()
def test_the_home_has_the_settings_and_lasts(tmp_path, level):
    box = Box(tmp_path, level)
    put(box.home / ".vimrc", "first\n")
    put(box.home / ".inputrc", "first\n")
    put(box.home / "notes.txt")
    home.place(box.state / "home", ".agent/hooks/hooks.json", b"{}")
    script = "cd; test ! -e notes.txt; cat .agent/hooks/hooks.json"
    assert box.sh(script) == "{}"
    assert home.written(box.state / "home") == ()

    box.sh("cd; echo mine > .inputrc; mkdir -p .cache/pip/a .cache/none; : > .cache/pip/a/b")
    put(box.home / ".vimrc", "second\n")
    put(box.home / ".inputrc", "second\n")
    assert box.sh("cd; cat .vimrc .inputrc .cache/pip/a/b") == "second\nmine\n"
    assert home.written(box.state / "home") == ("~/.cache/pip/", "~/.inputrc")
    assert not (box.home / ".cache").exists()


@pytest.mark.ordinary
@at_levels([OVERLAY, CLONE])
def test_caches_are_warm_and_take_writes_that_stay_in_the_task(tmp_path, level):
    box = Box(tmp_path, level)
    crate = put(box.home / ".cargo/registry/crate", "warm\n")
    put(box.home / ".cargo/credentials.toml", "secret")
    box.sh("cd ~/.cargo; echo more >> registry/crate; test ! -e credentials.toml")
    assert box.sh("cat ~/.cargo/registry/crate") == "warm\nmore\n"
    assert crate.read_text() == "warm\n"
    assert home.written(box.state / "home") == ("~/.cargo/",)


@pytest.mark.ordinary
@at_levels(CONFINED)
def test_path_leads_to_programs_but_not_to_keys(tmp_path, level):
    box = Box(tmp_path, level)
    put(box.home / "bin/plain", HELLO, 0o755)
    put(box.home / ".cargo/bin/cached", HELLO, 0o755)
    put(box.home / "sdk/bin/installed", '#!/bin/sh\ncat "${0%/*}/../lib/data"', 0o755)
    put(box.home / "sdk/lib/data", "hello\n")
    (box.home / "bin/linked").symlink_to(put(box.home / "elsewhere/tool", HELLO, 0o755))
    names = [".ssh/id_rsa", "diary", "bin/id_ed25519", "bin/.env", "sdk/auth.json"]
    names += ["elsewhere/neighbour", ".cargo/credentials.toml", ".config/gh/hosts.yml"]
    secrets = [put(box.home / name, "secret") for name in names]
    secrets += [put(box.home / name, "secret", 0o600) for name in ("bin/vpn", "bin/deep/er/vpn")]
    secrets.append(put(box.state / "signing.key", "secret"))
    entries = ["", "..", "bin", ".ssh", ".config", ".cargo/bin", "sdk/bin", ".local/share"]
    box.env["PATH"] += "".join(f":{box.home / entry}" for entry in entries)
    assert box.sh("plain; cached; installed; linked") == "hello\n" * 4
    control = put(box.home / "bin/readme", "no secret")
    assert readable(box, [*secrets, control]) == [control]


@at_levels([OVERLAY, LANDLOCK])
def test_the_commands_own_install_is_found(tmp_path, level):
    box = Box(tmp_path, level)
    package = box.home / "agents/node_modules/agent"
    put(package / "cli", f"#!/bin/sh\ncat {package}/../helper/text", 0o755)
    put(package / "../helper/text", "hello")
    (box.home / "start").symlink_to(package / "cli")
    assert box.run(str(box.home / "start")).out == "hello"


@at_levels([OVERLAY, LANDLOCK])
def test_the_workspace_cannot_choose_what_is_shown(tmp_path, level):
    box = Box(tmp_path, level)
    secret = put(box.home / "private/bin/deploy", "secret", 0o755)
    put(box.workspace / ".venv/pyvenv.cfg", f"home = {secret.parent}\n")
    (box.workspace / ".venv/bin").mkdir()
    (box.workspace / ".venv/bin/python").symlink_to(secret)
    (box.workspace / "tools").symlink_to(secret.parent)
    box.env["PATH"] += f":{box.workspace}/.venv/bin:{box.workspace}/tools"
    assert readable(box, [secret]) == []


@at_levels([OVERLAY, LANDLOCK])
def test_a_readable_folder_hides_the_state_and_the_real_workspace(tmp_path, level):
    box = Box(tmp_path, level, workspace="home/.local/project")
    box.spec()
    shown = [put(box.home / ".local/data", "secret"), put(box.state / "objects/a", "secret")]
    hidden = [put(box.state / "signing.key", "secret"), put(box.workspace / "later", "secret")]
    options = {"readable": (box.home / ".local", box.state / "objects")}
    assert readable(box, shown + hidden, **options) == shown
    assert box.run("sh", "-c", f"echo x >> {shown[0]} || echo x >> {shown[1]}", **options).exit.code


@at_levels([OVERLAY, CLONE])
def test_a_socket_made_later_in_a_readable_folder_does_not_connect(tmp_path, level):
    box = Box(tmp_path, level)
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:

        def plant(_):
            server.bind(f"{folder}/socket")
            server.listen()
            return b"planted"

        script = f"""
import errno, os, socket
hook = socket.socket(socket.AF_UNIX)
hook.connect(os.environ["COWTASK_SOCKET"])
hook.shutdown(socket.SHUT_WR)
hook.recv(7)
print(errno.errorcode.get(socket.socket(socket.AF_UNIX).connect_ex("{folder}/socket")))
"""
        assert box.python(script, listen=plant, readable=(Path(folder),)) == "ECONNREFUSED\n"


@pytest.mark.parametrize("path", ["/", "/proc/1", "{home}", "{home}/missing"])
def test_some_paths_cannot_be_made_readable(tmp_path, path):
    box = Box(tmp_path, OVERLAY)
    with pytest.raises(SandboxError, match="cannot be made readable"):
        box.run("true", readable=(Path(path.format(home=box.home)),))


@at_levels([OVERLAY, LANDLOCK])
def test_symlinks_left_in_the_home_are_not_followed(tmp_path, level):
    box = Box(tmp_path, level)
    victim = tmp_path / "victim"
    victim.mkdir()
    box.sh(f"cd; ln -s {victim} .config; ln -s {victim} .local; ln -s {victim}/file .vimrc")
    put(box.home / ".config/git/ignore", "*.o\n")
    put(box.home / ".vimrc")
    put(box.home / ".local/bin/tool", HELLO, 0o755)
    assert box.sh("cat ~/.config/git/ignore; ~/.local/bin/tool") == "*.o\nhello\n"
    assert os.listdir(victim) == []


@pytest.mark.ordinary
def test_a_file_can_be_mounted_where_the_host_has_none(tmp_path):
    box = Box(tmp_path, OVERLAY)
    source = put(tmp_path / "config.toml", "hooks\n")
    mounts = {"/etc/cowtask-test/config.toml": source, "/usr/lib/cowtask-test": source}
    script = f"cat {' '.join(mounts)}; grep -q root /etc/passwd; ! touch /etc/new 2>/dev/null"
    assert box.sh(script, mounts=mounts) == "hooks\nhooks\n"


@at_levels([OVERLAY, LANDLOCK])
def test_a_home_and_a_workspace_behind_symlinks_work(tmp_path, level):
    box = Box(tmp_path, level, workspace="beside")
    (tmp_path / "alias").symlink_to("home")
    put(box.home / "bin/tool", HELLO, 0o755)
    put(box.workspace / "bin/own", HELLO, 0o755)
    box.env.update(HOME=f"{tmp_path}/alias", SSH_AUTH_SOCK="/run/agent")
    box.env["PATH"] += f":{tmp_path}/alias/bin:{box.workspace}/bin"
    assert box.sh('tool; own; test -w ~; test -z "$SSH_AUTH_SOCK"') == "hello\nhello\n"


@at_levels(CONFINED)
def test_no_capability_is_kept(tmp_path, level):
    lines = Box(tmp_path, level).sh("grep -E '^Cap(Prm|Eff|Amb)' /proc/self/status").splitlines()
    assert [int(line.split()[1], 16) for line in lines] == [0, 0, 0]


@at_levels(CONFINED)
def test_root_cannot_use_what_it_owns(tmp_path, level):
    need_root("own the kernel's settings")
    # The files are only opened: nothing is read or written.
    script = """
import os
for path, mode in ("/proc/sys/vm/swappiness", os.O_WRONLY), ("/etc/shadow", os.O_RDONLY):
    try:
        if os.fstat(os.open(path, mode)).st_size or mode:
            print(path)
    except OSError:
        pass
"""
    assert Box(tmp_path, level).python(script) == ""


def test_a_task_that_wrecks_its_python_still_starts(tmp_path):
    library = Path(os.__file__).resolve()
    if library.is_relative_to("/usr") or library.is_relative_to("/opt"):
        pytest.skip("this Python is among the system's folders, which are read-only")
    box = Box(tmp_path, OVERLAY)
    if box.run("rm", "-r", str(library.with_name("encodings"))).exit.code:
        pytest.skip("this Python is not the user's own")
    assert box.run(sys.executable, "-c", "").exit.code != 0
    assert box.sh("echo started") == "started\n"


def test_copied_settings_lose_their_secrets():
    shell = b'if true; then\n  export MY_API_KEY="abc"\nfi\nGH_TOKEN=abc\nexport EDITOR=vi\n'
    cleaned = without_secrets(".bashrc", shell, Secrets())
    assert b"abc" not in cleaned
    assert subprocess.check_output(["sh", "-c", cleaned + b"echo $EDITOR"]) == b"vi\n"
    npm = b"registry=https://me:abc@npm.example/\n//npm.example/:_authToken=abc\n"
    assert without_secrets(".npmrc", npm, Secrets()) == b"registry=https://npm.example/\n"
    git = b"[user]\n\tname = Me\n[commit]\n\tgpgsign = true\n[http]\n\textraheader = abc\n"
    assert (
        without_secrets(".gitconfig", git, Secrets()) == b"[user]\n\tname = Me\n[commit]\n[http]\n"
    )


@pytest.mark.parametrize(
    "line",
    [
        "export A=k3Jd8sLq0PzX",
        "A='x k3Jd8sLq0PzX' # a remark",
        "export A=k3Jd8sLq0PzX B=fish; C='fish'",
        "case x in x) A=k3Jd8sLq0PzX;; esac",
        "case x in x)\nA=fish;;\nesac",
        "export A='it'\\''s 4 me'",
        'export A="one k3Jd\ntwo 8sLq"',
        "pay() { curl -u 'k3Jd8sLq0PzX:' shop; }",
    ],
)
def test_known_values_leave_a_shell_file_that_still_runs(line):
    anywhere = frozenset((b"k3Jd8sLq0PzX", b"it's 4 me", b"one k3Jd\ntwo 8sLq"))
    text = f"if true; then\n{line}\nfi\nUSER=fish\nPET=catfish\n".encode()
    cleaned = without_secrets(".bashrc", text, Secrets(anywhere, frozenset([b"fish"])))
    assert not any(part in cleaned for part in (b"k3Jd", b"8sLq", b"4 me"))
    assert cleaned.count(b"fish") == 2
    assert subprocess.check_output(["sh", "-c", cleaned + b"echo $USER $PET"]) == b"fish catfish\n"
