"""Save a workspace with its state, for the tests of every later release to open.

Run it once for each new format, as `python save.py`. A saved format is never made again.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from cowtask.runner.state.ledger import FORMAT

SCRIPT = r"""
printf 'def total():\n    return 1\n' > cart.py; echo hi > hello.txt; echo old > kept.txt; sleep 0.1
task run first -m 'Edit the cart' --shadow overlay -- sh -c \
    'sed -i s/1/2/ cart.py; rm hello.txt; ln -s cart.py link; echo x > "$(printf "caf\351")"'
task commit first
task run first -- sh -c 'mkdir d; echo two > d/two'; task commit first; task undo first
task run first -- sh -c 'rm kept.txt; echo pending > pending.txt'
task run second --shadow clone -- sh -c 'echo cloned >> kept.txt'
"""
# What is made anew when it is needed, or speaks of the machine.
LEFT_OUT = {"levels.json", "path", "home", "run", "hooks", "work", "boot"}


def neutral(member):
    name = Path(member.name).name
    if name in LEFT_OUT or name.startswith("cache-") or name.endswith("lock"):
        return None
    member.uname = member.gname = ""
    return member


with tempfile.TemporaryDirectory() as scratch:
    for folder in ("home", "shop"):
        Path(scratch, folder).mkdir()
    environment = {
        "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
        "HOME": f"{scratch}/home",
        "COWTASK_HOME": f"{scratch}/state",
    }
    subprocess.run(["sh", "-ec", SCRIPT], cwd=f"{scratch}/shop", env=environment, check=True)
    with tarfile.open(Path(__file__).with_name(f"format-{FORMAT}.tar.gz"), "x:gz") as archive:
        for folder in ("shop", "state"):
            archive.add(f"{scratch}/{folder}", folder, filter=neutral)
