"""Linux as it is shipped, simulated in private namespaces and with stand-in files and programs."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from cowtask.sandbox.confine import access, bubblewrap, helper, host, obstacles, probe
from cowtask.sandbox.system import mounts
from support.boxes import Box, program_folder, put
from support.levels import CLONE, LANDLOCK, OVERLAY, at_levels, need_level
from support.project import TASK
from support.user import User

pytestmark = [pytest.mark.ordinary, pytest.mark.root_too]

APPARMOR = "proc/sys/kernel/apparmor_restrict_unprivileged_userns"
RENAME = "import os; os.rename('folder', 'renamed')"


def in_namespace(*options):
    return [bubblewrap.find(), "--unshare-user", "--dev-bind", "/", "/", *map(str, options)]


@pytest.fixture
def system(tmp_path, monkeypatch):
    """The root of the files from which the obstacles are told."""
    monkeypatch.setattr(obstacles, "_ROOT", tmp_path / "system")
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    return tmp_path / "system"


@pytest.fixture
def ubuntu(system, tmp_path, monkeypatch):
    """Bubblewrap 0.9, and user namespaces only for it and its children once it has a profile."""
    need_level(OVERLAY), need_level(LANDLOCK)
    put(system / APPARMOR, "1\n")
    script = f"""
        case " $* " in *" --overlay-src "*)
            echo 'bwrap: Unknown option --overlay-src' >&2; exit 1;;
        esac
        if ! test -e {system}/etc/apparmor.d/cowtask-bwrap; then
            echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1
        fi
        test -e {system}/strict || export PROFILE=bwrap
        exec {bubblewrap.find()} "$@"
    """
    monkeypatch.setenv("PATH", program_folder(tmp_path, "bwrap", script), prepend=":")
    real = helper.command_line

    def mediated(module, *places):
        *options, start, folder = real(module, *places)
        if module == "mounter":
            deny = "linux.enter_namespaces = lambda: os.mkdir('/')"
            start = start.removesuffix("main()") + "import os; from inside import linux\n"
            start += f"if 'PROFILE' not in os.environ: {deny}\nmain()"
        return [*options, start, folder]

    monkeypatch.setattr(helper, "command_line", mediated)
    # Root is not restricted.
    monkeypatch.setattr(obstacles, "os", AsUser())
    return system


class AsUser:
    def __getattr__(self, name):
        return (lambda: 1000) if name == "geteuid" else getattr(os, name)


def test_on_ubuntu_the_pasted_fix_gives_the_overlay(ubuntu, tmp_path):
    state = tmp_path / "state"
    assert probe.choose(state) == LANDLOCK
    found = probe.levels(state)[OVERLAY]
    assert found.why.startswith("AppArmor") and "uid map" in found.why
    assert found.fix == probe.levels(state)[CLONE].fix

    (ubuntu / "etc/apparmor.d").mkdir(parents=True)
    program_folder(tmp_path, "sudo", f'exec "$1" $(shift; echo "$@" | sed "s,/etc,{ubuntu}&,")')
    program_folder(tmp_path, "apparmor_parser", 'cat "$2" >&2')
    loaded = subprocess.run(found.fix, shell=True, check=True, capture_output=True, text=True)
    assert f" {bubblewrap.find()} flags=(unconfined) {{ userns, }}" in loaded.stderr
    assert probe.choose(state) == OVERLAY

    box = Box(tmp_path, OVERLAY)
    put(box.workspace / "folder/a")
    with access.mounted(box.spec().copy, box.workspace) as copy:
        os.mkdir("made", dir_fd=copy)
    box.python(RENAME)
    assert box.sh("ls . renamed; grep CapEff /proc/self/status").split() == [
        *(".:", "made", "renamed", "renamed:", "a", "CapEff:", "0" * 16)
    ]
    assert os.listdir(box.workspace) == ["folder"]


def test_a_profile_that_spares_no_children_is_not_advised_again(ubuntu, tmp_path):
    put(ubuntu / "etc/apparmor.d/cowtask-bwrap"), put(ubuntu / "strict")
    assert probe.choose(tmp_path / "state") == CLONE
    found = probe.levels(tmp_path / "state")[OVERLAY]
    assert "AppArmor" in found.why and "own mounter" in found.why
    assert "apparmor_restrict_unprivileged_userns=0" in found.fix


def test_githubs_runner_gets_one_command_that_also_installs(ubuntu, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("PATH", "/nowhere")
    assert probe.levels(tmp_path / "state")[OVERLAY].fix.endswith(
        "install -y bubblewrap && sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"
    )


def test_a_container_with_a_masked_proc_is_told_only_of_that(tmp_path):
    if os.geteuid() == 0:
        pytest.skip("the simulation covers /proc as an ordinary user")
    user = User(tmp_path, OVERLAY)
    container = in_namespace("--tmpfs", "/run", "--dir", "/run/.containerenv")
    container += ["--ro-bind", "/dev/null", "/proc/version"]
    done = subprocess.run([*container, TASK, "doctor", "--json"], env=user.env, capture_output=True)
    for level in json.loads(done.stdout)["levels"][:2]:
        assert level["why"].startswith("the container forbids")
        assert "`--security-opt unmask=ALL`" in level["fix"]


@pytest.mark.parametrize(
    ("seccomp", "label", "missing"),
    [
        (2, "docker-default (enforce)", ["seccomp", "apparmor", "systempaths"]),
        (0, "docker-default (enforce)", ["apparmor", "systempaths"]),
        (0, "unconfined", ["systempaths"]),
    ],
)
def test_docker_is_told_the_options_that_it_lacks(system, monkeypatch, seccomp, label, missing):
    put(system / ".dockerenv")
    put(system / "proc/self/status", f"Seccomp:\t{seccomp}\nSeccomp_filters:\t2\n")
    put(system / "proc/self/attr/current", f"{label}\n")
    table = put(system / "mountinfo", "9 8 0:5 /null /proc/kcore rw - tmpfs tmpfs rw\n")
    monkeypatch.setattr(mounts, "_TABLE", table)
    fix = obstacles.to_bubblewrap("refused", "/usr/bin/bwrap").fix
    assert fix.split("`")[1].split()[1::2] == [f"{name}=unconfined" for name in missing]


def test_a_state_folder_in_a_containers_own_layer_needs_a_volume(system, monkeypatch):
    put(system / ".dockerenv")
    table = put(system / "mountinfo", "9 8 0:5 / / rw - overlay overlay rw\n")
    monkeypatch.setattr(mounts, "_TABLE", table)
    assert f"-v cowtask:{system}" in obstacles.to_overlay(system, "Invalid argument").fix


HOLD_THE_LISTENER = """
import subprocess, sys
from cowtask.sandbox.inside import linux, seccomp
linux.drop_privileges() if sys.argv[1] != "0" else None
assert seccomp.install([], seccomp.NOTIFY, seccomp.NEW_LISTENER)
sys.exit(subprocess.call(sys.argv[2:]))
"""


def test_with_the_listener_taken_folders_can_be_renamed_and_doctor_says_why(tmp_path):
    user = User(tmp_path, OVERLAY)
    put(user.project / "folder/a")
    task = (sys.executable, "-c", HOLD_THE_LISTENER, str(os.geteuid()), TASK)
    report = user.call(*task, "doctor").stdout
    assert "level in force: clone + bubblewrap" in report
    assert "! overlay + bubblewrap: folders of the workspace cannot be renamed" in report
    user.call(*task, "run", "--", sys.executable, "-c", RENAME)
    assert "overlay" in user.call(*task, "run", "b", "--shadow", "overlay", "--", "true").stderr


def test_wsl_is_named_as_the_listeners_holder(system):
    assert obstacles.to_listener().fix is None
    put(system / "proc/sys/kernel/osrelease", "6.6.87.2-microsoft-standard-WSL2\n")
    assert "networkingMode=nat" in obstacles.to_listener().fix


def test_windows_folders_on_the_path_are_not_searched(tmp_path, monkeypatch):
    box, drive = Box(tmp_path, CLONE), tmp_path / "mnt/c d"
    put(drive / "Windows/System32/a.dll"), put(drive / "tools/mine", "#!/bin/sh\necho ran", 0o755)
    point = str(drive).replace(" ", r"\040")
    line = rf"9 8 0:5 / {point} rw - 9p C:\134 rw,dirsync,aname=drvfs;path=C:\;uid=1000"
    with open("/proc/self/mountinfo") as real:
        monkeypatch.setattr(mounts, "_TABLE", put(tmp_path / "table", f"{real.read()}{line}\n"))
    box.env["PATH"] += f":{drive}/Windows/System32:{drive}/tools/"
    listed, children = [], host.children
    monkeypatch.setattr(host, "children", lambda path: listed.append(path) or children(path))
    assert box.run("true").exit.code == 0
    assert listed and not [path for path in listed if path.startswith(str(drive))]
    assert box.run("mine").out == "ran\n"


@at_levels([OVERLAY, LANDLOCK])
def test_links_out_of_etc_are_followed_to_what_is_public(tmp_path, level):
    user, ssl, lib = User(tmp_path, level), tmp_path / "ssl", tmp_path / "lib"
    put(lib / "ca-certificates/ca-bundle.pem", "bundle\n")
    put(lib / "ca-certificates/pem/one.pem", "one\n")
    put(lib / "ca-certificates/beside", "unlinked\n")
    put(lib / "key", "private\n", 0o600), put(user.home / "note", "private\n")
    ssl.mkdir()
    for folder in (lib, lib / "ca-certificates", lib / "ca-certificates/pem"):
        folder.chmod(0o755)
    (ssl / "ca-bundle.pem").symlink_to("../../var/lib/ca-certificates/ca-bundle.pem")
    (ssl / "certs").symlink_to("/var/lib/ca-certificates/pem")
    (ssl / "key").symlink_to("/var/lib/key")
    (ssl / "note").symlink_to(user.home / "note")
    script = "cd /etc/ssl; cat ca-bundle.pem certs/one.pem key note certs/../beside || true"
    suse = in_namespace("--bind", ssl, "/etc/ssl", "--bind", lib, "/var/lib")
    suse += ["--cap-add", "ALL"] if os.geteuid() == 0 else []
    assert user.call(*suse, *user.run_line("sh", "-c", script)).stdout == "bundle\none\n"


@at_levels([OVERLAY, LANDLOCK])
def test_named_authorities_are_there_without_their_neighbours(tmp_path, level):
    user, certs = User(tmp_path, level), tmp_path / "certs"
    for name in ("pip", "git", "npm", "conf", "0123abcd.0", "ca.key"):
        put(certs / name, f"{name}\n")
    user.env |= {"PIP_CERT": f"{certs}/pip", "GIT_SSL_CAINFO": f"{certs}/git"}
    user.env |= {"SSL_CERT_DIR": str(certs), "SSL_CERT_FILE": str(put(user.project / "own", "own"))}
    put(user.home / ".npmrc", f"cafile={certs}/npm\n")
    put(user.home / ".config/pip/pip.conf", f"[global]\ncert = {certs}/conf\n")
    files = "$PIP_CERT $GIT_SSL_CAINFO npm conf 0123abcd.0 ca.key $SSL_CERT_FILE"
    output = user.run(f"cd {shlex.quote(str(certs))}; cat {files} || true")
    assert output.split() == ["pip", "git", "npm", "conf", "0123abcd.0", "own"]
