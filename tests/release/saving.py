"""State for a release to write, and keeping it in an archive."""

import fcntl
import hashlib
import json
import os
import shlex
import sqlite3
import sys
import tarfile
from contextlib import closing, suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from release.tour import REPOSITORY, SHOP

from cowtask.runner import Workspace

SAVED_AT = Path("/tmp/cowtask-saved")
"""Stored state names this folder, so it says nothing of the machine."""

# Made anew for each run or boot, these name the machine's programs or are the kernel's own.
_LEFT_OUT = (
    *("state/levels.json", "workspaces/*/cache-*", "layers/*/boot", "copy/work/*"),
    *("tasks/*/hooks", "home/layers", "home/files/.gemini"),
)
_OPAQUE = "user.overlay.opaque"
_OPAQUE_HEADER = f"SCHILY.xattr.{_OPAQUE}"
_FS_IOC_GETVERSION = 0x80087601

# Each kind of change that a layer can hold. `photos` becomes an opaque folder on the overlay.
_WORK = r"""
sed -i s/2/20/ cart.py; rm old.txt; ln -s cart.py link; chmod 600 notes.md; mkdir empty
rm -r photos; mkdir photos; echo three > photos/c.txt; echo x > "$(printf 'caf\351')"
echo DEBUG=1 >> .env; echo ran > run.log; echo remembered > ~/memory
"""
_GIT_WORK = """
echo hi > hello.txt; git commit -qam greet; git tag v1; git branch side
echo staged > staged.txt; git add staged.txt
"""
# The user's own process ends without warning, when the commit has come so far.
_KILLED_COMMIT = """
import os, sys
from cowtask.runner import Observer, Workspace

class Killer(Observer):
    def progress(self, activity, done, total):
        if activity == "commit" and done == int(sys.argv[1]) % (total + 1):
            os._exit(0)

Workspace(observer=Killer()).task().commit(approve=True)
sys.exit("the commit was not interrupted")
"""
# This one ends when the workspace has been written, and the copy has not.
_KILLED_REDO = """
import os, sys
from cowtask.runner import Observer, Workspace

class Killer(Observer):
    def progress(self, activity, done, total):
        if activity == "redo" and done == total:
            os._exit(0)

Workspace(observer=Killer()).task("killed").redo()
sys.exit("the redo was not interrupted")
"""


def _open_tasks(visit, more=""):
    for shadow in ("overlay", "clone"):
        script = shlex.quote(more + _WORK)
        visit.sh(f"task run {shadow} -q -m Work --shadow {shadow} --net none -- sh -ec {script}")


def plain(visit):
    visit.sh(SHOP)
    _open_tasks(visit)
    Workspace(visit.root).task("overlay").tell("Be brief.")
    visit.sh("task export overlay --to ../overlay.task; sed -i s/1/10/ cart.py")


def repository(visit):
    visit.sh(SHOP + REPOSITORY)
    _open_tasks(visit, _GIT_WORK)


def layered(visit):
    """A submodule, an ignored folder that stays live, and a delta over an older mirror."""
    visit.sh(
        f"""
        export GIT_COMMITTER_NAME=Ada GIT_COMMITTER_EMAIL=ada@example.org
        (mkdir ../library; cd ../library; echo 1 > lib.txt; {REPOSITORY})
        {SHOP} echo deps/ >> .gitignore; {REPOSITORY}
        git -c protocol.file.allow=always submodule -q add ../library lib; git commit -qm lib
        git -C lib config user.name Ada; git -C lib config user.email ada@example.org
        rm -rf ../library; mkdir deps; echo real > deps/dep.js; truncate -s 8M deps/large
        task run first -q -- true; task rm first
        git rm -q notes.md; echo later > hello.txt; git commit -qam later
        """
    )
    script = shlex.quote(
        "echo 2 > lib/lib.txt; git -C lib commit -qam two; git commit -qam bump;"
        " echo own > deps/own.js"
    )
    for shadow in ("overlay", "clone"):
        visit.sh(f"task run {shadow} -q -m Bump --shadow {shadow} -- sh -ec {script}")


def past(visit):
    """Checkpoints that stand, are undone and are partly undone; steps; rolled-back tasks."""
    visit.install_agent()
    visit.sh(
        SHOP
        + """
        task run gone -q -- sh -c 'rm old.txt; echo API_URL=/api >> .env'
        task commit gone --include-ignored; task rm gone
        task run fix -q -- sh -c 'sed -i s/1/10/ cart.py; echo eggs >> notes.md'; task commit fix
        task run fix -q -- mv photos album; task commit fix
        task undo fix --checkpoint 2 --only notes.md; task undo fix
        task run agent -q -- $STAND_IN 'Add two' 'echo a > a' 'echo b > b'
        task run agent -q -- $STAND_IN 'Add a third' 'echo c > c'
        task undo agent --step 2
        for shadow in overlay clone; do
            task run dropped-$shadow -q --shadow $shadow -- sh -c 'echo bye > hello.txt; rm cart.py'
            task rollback dropped-$shadow
        done
        task run marked -q -- sh -c 'echo theirs > photos/a.txt'
        echo mine > photos/a.txt; task sync marked --markers; echo one > photos/a.txt
        """
    )


def redone(visit):
    """Redos that reached the workspace but not the copy, for each of the three reasons."""
    visit.sh(
        """
        for name in edited busy killed; do seq 9 | tee $name.1 > $name.2; done
        for name in edited busy killed; do
            task run $name -q -- sed -i s/1/redone/ $name.1 $name.2
            task commit $name; task undo $name
        done
        """
    )
    visit.sh("task run edited -q -- sed -i s/9/own/ edited.1; task redo edited")
    with visit.running("task run busy -q -- sh -c 'echo up; exec sleep 600'"):
        visit.sh("task redo busy")
    visit.sh(shlex.join([sys.executable, "-c", _KILLED_REDO]))


def _killed_at(done):
    def killed(visit):
        visit.sh(SHOP + REPOSITORY)
        visit.sh("task run -q -- touch first; task commit")
        visit.sh(f"task run -q -- sh -ec {shlex.quote(_GIT_WORK + _WORK)}")
        visit.sh(shlex.join([sys.executable, "-c", _KILLED_COMMIT, str(done)]))

    return killed


STATES = {
    "plain": plain,
    "repository": repository,
    "layered": layered,
    "past": past,
    "redone": redone,
    "killed-preparing": _killed_at(4),
    "killed-writing": _killed_at(-5),
    "killed-finishing": _killed_at(-1),
}
MISREAD = {"redone"}
"""A release gave a wrong status for these, so its answers are not kept."""


def read_everything(visit):
    """Ask all that changes nothing."""
    workspace = Workspace(visit.root)
    for name in ("task_names", "checkpoints", "history", "check"):
        visit.call(name, getattr(workspace, name))
    for checkpoint in workspace.checkpoints():
        visit.call(f"checkpoint {checkpoint.checkpoint}", workspace.diff, checkpoint.checkpoint)
    for task in map(workspace.task, workspace.task_names()):
        visit.call(f"status of {task.name}", task.status)
        visit.call(f"diff of {task.name}", task.diff, include_ignored=True)
        visit.call(f"notes of {task.name}", task.queued_notes)
        for step in visit.call(f"timeline of {task.name}", task.timeline).steps:
            visit.call(f"step {step.step} of {task.name}", task.diff, step=step.step)
    visit.note_files()


def pack(archive):
    def kept(member):
        path = SAVED_AT / member.name
        if any(map(path.match, _LEFT_OUT)):
            return None
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        if member.isdir() and _OPAQUE in os.listxattr(path):
            member.pax_headers[_OPAQUE_HEADER] = os.getxattr(path, _OPAQUE).decode()
        return member

    with tarfile.open(archive, "x:gz") as tar:
        for path in sorted(SAVED_AT.iterdir()):
            if path.name not in ("home", "bin"):
                tar.add(path, path.name, filter=kept)


def unpack(archive, top):
    """Put a saved workspace and its state under `top`, as if they had been made there."""
    with tarfile.open(archive) as tar:
        for member in tar:
            member.uid, member.gid = os.getuid(), os.getgid()
        # The archive is our own, and holds whiteouts, which the filters refuse.
        tar.extraction_filter = lambda member, _: member
        tar.extractall(top, numeric_owner=True)
        for member in tar:
            if opaque := member.pax_headers.get(_OPAQUE_HEADER):
                os.setxattr(top / member.name, _OPAQUE, opaque.encode())

    # No archive keeps an inode, after which the state is named, or the place where it is unpacked.
    (old,) = (top / "state/workspaces").iterdir()
    state = old.rename(old.with_name(f"{_identity(top / 'shop')}-1"))

    def moved(text):
        return text.replace(str(SAVED_AT), str(top)).replace(old.name, state.name)

    for file in (state / "path", *state.rglob("objects/info/alternates")):
        file.write_text(moved(file.read_text()))
    with closing(sqlite3.connect(state / "ledger.db")) as ledger, ledger:
        ledger.create_function("moved", 1, moved)
        ledger.execute("UPDATE journal SET sequels = moved(sequels)")
        _sign_anew(ledger, top / "state/keys", old.name, state.name)


def _identity(folder):
    facts, fd = os.fsencode(folder), os.open(folder, os.O_RDONLY)
    with suppress(OSError):
        generation = fcntl.ioctl(fd, _FS_IOC_GETVERSION, bytes(8))[:4]
        facts = b"%d %s" % (os.fstat(fd).st_ino, generation)
    os.close(fd)
    return hashlib.sha256(facts).hexdigest()[:12]


def _sign_anew(ledger, keys, old, new):
    """The history names its state folder in signed text. Only that name and the hashes change."""
    old_head = keys / f"{old}.head"
    if not old_head.exists():
        return
    key = Ed25519PrivateKey.from_private_bytes((keys / "signing.key").read_bytes())
    names = {old: new}

    def sign(text, signature):
        key.public_key().verify(bytes.fromhex(signature), text.encode())
        for before, after in names.items():
            text = text.replace(before, after)
        return text, key.sign(text.encode()).hex()

    query = "SELECT number, body, hash, signature FROM history ORDER BY number"
    for number, body, digest, signature in ledger.execute(query).fetchall():
        body, signature = sign(body, signature)
        names[digest] = hashlib.sha256(body.encode()).hexdigest()
        ledger.execute(
            "UPDATE history SET body = ?, hash = ?, signature = ? WHERE number = ?",
            (body, names[digest], signature, number),
        )
    head = json.loads(old_head.read_text())
    _, signature = sign(f"cowtask head {old} {head['number']} {head['hash']}", head["signature"])
    head |= {"hash": names[head["hash"]], "signature": signature}
    old_head.rename(keys / f"{new}.head").write_text(json.dumps(head))
