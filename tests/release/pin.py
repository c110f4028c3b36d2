"""Pin a release, so that the tests hold every later commit to it.

Usage: RELEASE/bin/python tests/release/pin.py NAME

The Python that runs this must have that release installed. It writes `pins/NAME/`, which is
never made again. If the release has a flag that no scene in `tour.py` uses, add a scene first.
"""

import getpass
import gzip
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[0] = str(HERE.parent)

from release import saving, surface, tour  # noqa: E402
from release.answers import pinned  # noqa: E402
from release.visit import Visit  # noqa: E402

_OF_THIS_MACHINE = (sys.prefix, sys.base_prefix, str(HERE.parents[1]), f"{Path.home()}/")
_NAMES = (getpass.getuser(), socket.gethostname())


@contextmanager
def scratch_user():
    top = saving.SAVED_AT
    top.mkdir()
    try:
        (top / "home").mkdir()
        os.environ.clear()
        os.environ.update(
            PATH=os.defpath,
            HOME=f"{top}/home",
            COWTASK_HOME=f"{top}/state",
            GIT_CONFIG_NOSYSTEM="1",
        )
        yield Visit(top)
    finally:
        # An overlay's work folder is closed even to its owner.
        subprocess.run(["chmod", "-R", "u+rwX", top], check=True)
        shutil.rmtree(top)


def write(file, values):
    """One line for each value, so that a failure can be looked up."""
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in values.items())
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_answers(file, visit):
    write(file, {question: pinned(answer) for question, answer in visit.answers.items()})


def unused(commands, questions):
    for name, command in commands.items():
        lines = [line for line in questions if re.search(rf"task (-C \S+ )?{name}", line)]
        used = {"-h", "--help", *(word for line in lines for word in line.split())}
        yield from (f"{name} {flag}" for flag in command["options"] if flag not in used)
        if not lines:
            yield name


def traces(file):
    data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    patterns = [
        *map(re.escape, _OF_THIS_MACHINE),
        *(rf"[/@<]{name}\b|\b{name}@" for name in _NAMES),
    ]
    return [pattern for pattern in patterns if re.search(pattern.encode(), data)]


def pin(folder):
    for part in ("tour", "state"):
        (folder / part).mkdir()
    described, questions = surface.describe(), []
    write(folder / "commands.json", described["commands"])
    write(folder / "names.json", described["names"])
    for name, scene in tour.SCENES.items():
        with scratch_user() as visit:
            scene(visit)
        write_answers(folder / f"tour/{name}.json", visit)
        questions += visit.answers
    if missing := list(unused(described["commands"], questions)):
        sys.exit(f"no scene uses: {', '.join(missing)}")
    for name, make in saving.STATES.items():
        with scratch_user() as visit:
            make(visit)
            saving.pack(folder / f"state/{name}.tar.gz")
            if name not in saving.MISREAD:
                saving.read_everything(visit)
        write_answers(folder / f"state/{name}.json", visit)
    for file in folder.rglob("*.*"):
        if found := traces(file):
            sys.exit(f"{file.name} would tell of this machine: {found}")


def main(arguments):
    if len(arguments) != 1:
        sys.exit(__doc__)
    target = HERE / "pins" / arguments[0]
    if target.exists():
        sys.exit(f"{target} exists, and a pin is never made again")
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "pin")
        folder.mkdir()
        pin(folder)
        shutil.copytree(folder, target)


if __name__ == "__main__":
    main(sys.argv[1:])
