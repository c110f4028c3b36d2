"""Access rights as the usual tools show them."""

import os
import stat
import subprocess

import pytest

from support.needs import need_program


def need_acls(folder):
    folder.mkdir(exist_ok=True)
    probe = folder / "probe"
    probe.touch()
    commands = (["setfacl", "-m", "u:1:r"], ["setfattr", "-n", "user.probe"])
    codes = [subprocess.call([need_program(name), *words, probe]) for name, *words in commands]
    probe.unlink()
    if any(codes):
        pytest.skip("this filesystem lacks ACLs or attributes")


def other_ids():
    """An owner and a group to give files to: other ones than ours, where we may."""
    if os.geteuid() == 0:
        return 2, 3
    return os.geteuid(), next((g for g in os.getgroups() if g != os.getegid()), os.getegid())


def shell(folder, script):
    subprocess.run(["sh", "-ec", with_ids(script)], cwd=folder, check=True)


def with_ids(script):
    return "umask 022; OWNER={} GROUP={}\n".format(*other_ids()) + script


def rights_of(top):
    """For each path: its mode, owner and group, and what getfacl and getfattr print."""
    paths = sorted(str(path.relative_to(top)) for path in top.rglob("*"))
    found = {}
    for path in paths:
        status = (top / path).lstat()
        found[path] = [stat.filemode(status.st_mode), status.st_uid, status.st_gid]
    paths = [path for path in paths if not (top / path).is_symlink()]
    for command in (["getfacl", "-nsE", "--"], ["getfattr", "-d", "--"]):
        for block in subprocess.check_output([*command, *paths], cwd=top, text=True).split("\n\n"):
            if block:
                head, *lines = block.splitlines()
                found[head.removeprefix("# file: ")] += (x for x in lines if x[0] != "#")
    return found
