"""A scratch workspace, driven through the API or the real command."""

import json
import os
import stat
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cowtask.runner import Observer, SandboxOptions, Workspace
from cowtask.sandbox.tree import TICK_NS
from support.needs import need_program

TASK = str(Path(sys.executable).with_name("task"))
_AUTHOR = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]


def snapshot(root, skip=(".git",)):
    """Every path under a folder: its kind, its mode and its contents or target."""
    found = {}
    for folder, names, files in os.walk(root):
        names[:] = [name for name in names if name not in skip]
        for name in {*names, *files} - set(skip):
            path = Path(folder, name)
            mode = path.lstat().st_mode
            if stat.S_ISLNK(mode):
                entry = ("symlink", os.readlink(path))
            elif stat.S_ISDIR(mode):
                entry = ("folder", stat.S_IMODE(mode))
            else:
                entry = ("file", stat.S_IMODE(mode), path.read_bytes())
            found[str(path.relative_to(root))] = entry
    return found


class Notices(Observer):
    def __init__(self):
        self.messages = []

    def notice(self, message):
        self.messages.append(message)


class Project:
    def __init__(self, root, level=None):
        root.mkdir(exist_ok=True)
        self.root, self.level = root, level
        self.notices = Notices()

    @property
    def workspace(self):
        return Workspace(self.root, observer=self.notices)

    @property
    def state(self):
        """The folder of this workspace's ledger and store."""
        (folder,) = Path(os.environ["COWTASK_HOME"], "workspaces").glob("*-*")
        return folder

    def write(self, files):
        """Write files as the user. A name that ends in a slash is a folder."""
        for name, content in files.items():
            path = self.root / name
            (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
            if not name.endswith("/"):
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def snapshot(self):
        return snapshot(self.root)

    def configure(self, text):
        """Write the user's settings."""
        file = Path.home() / ".config/cowtask/config.toml"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def git(self, *arguments):
        command = [need_program("git"), *_AUTHOR, *arguments]
        return subprocess.check_output(command, cwd=self.root, text=True)

    def init_git(self):
        self.git("init", "-q", "-b", "main")
        self.git("config", "user.name", "Tester")
        self.git("config", "user.email", "tester@example.com")
        self.git("add", "-A")
        self.git("commit", "-qm", "start", "--allow-empty")
        return self

    @property
    def sandbox(self):
        if self.level is None:
            return SandboxOptions()
        if self.level.isolation == "none":
            return SandboxOptions(no_sandbox=True)
        return SandboxOptions(**self.level._asdict())

    @property
    def flags(self):
        """The options of `task run` for this level."""
        if self.level is None:
            return []
        if self.level.isolation == "none":
            return ["--no-sandbox"]
        return ["--shadow", self.level.shadow, "--isolation", self.level.isolation]

    def task(self, name="default"):
        return self.workspace.task(name, create=True)

    def sh(self, script, name="default", **arguments):
        """Run a shell script in a task through the API. It must succeed. Returns its output."""
        with tempfile.TemporaryFile() as log, open(os.devnull) as nothing:
            stdio = (nothing.fileno(), log.fileno(), log.fileno())
            arguments = {"sandbox": self.sandbox, "stdio": stdio} | arguments
            result = self.task(name).run(["sh", "-ec", script], **arguments)
            log.seek(0)
            output = log.read().decode(errors="replace")
        assert result.exit_code == 0, output
        return output

    def changes(self, name="default"):
        """What a task's status lists, as {path: change}."""
        return {change.path: change.change for change in self.task(name).status().changes}

    def in_copy(self, path, name="default", step=None):
        with self.task(name).open(path, step=step) as file:
            return file.read().decode()

    def cli(self, *arguments, code=0, **more):
        """Run the real `task` command, which must exit with `code`."""
        more = {"cwd": self.root, "capture_output": True, "encoding": "utf-8", "input": ""} | more
        result = subprocess.run([TASK, *arguments], check=False, **more)
        assert result.returncode == code, f"{result.stdout}\n{result.stderr}"
        return result

    def shell(self, line):
        """Run a line of bash in the workspace, with `task` on the path."""
        path = f"{Path(TASK).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path}
        subprocess.run(
            [need_program("bash"), "-ec", line], cwd=self.root, env=environment, check=True
        )

    def settle(self):
        """Let the clock tick, so that the stats of the files so far can be trusted."""
        time.sleep(2 * TICK_NS / 1e9)
        return self

    def json(self, *arguments, code=0):
        return json.loads(self.cli(*arguments, "--json", code=code).stdout)
