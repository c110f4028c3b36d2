"""A user with a home and a project, who types `task` commands."""

import json
import subprocess

from support.boxes import put
from support.levels import need_level
from support.project import TASK, snapshot


class User:
    def __init__(self, top, level):
        self.level = need_level(level)
        self.home, self.project = top / "home", top / "home/project"
        self.state = self.home / ".local/share/cowtask"
        self.project.mkdir(parents=True)
        put(self.home / ".gitconfig", "[user]\nname = Ada\nemail = ada@example.org\n")
        self.env = {
            "HOME": str(self.home),
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
        }

    def add_to_path(self, folder):
        self.env["PATH"] = f"{folder}:{self.env['PATH']}"

    def call(self, *argv, code=0):
        """Run a program in the project, outside any sandbox."""
        done = subprocess.run(
            argv,
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def sh(self, script):
        return self.call("sh", "-ec", script).stdout

    def run_line(self, *argv, options=()):
        shadow, isolation = self.level
        flags = ["--no-sandbox"] if isolation == "none" else ["--isolation", isolation]
        return [TASK, "run", "--shadow", shadow, *flags, *options, "--", *argv]

    def run(self, script, options=()):
        """The output of a script run in the task."""
        return self.call(*self.run_line("sh", "-ec", script, options=options)).stdout

    def start(self, *argv, **streams):
        quiet = dict.fromkeys(("stdin", "stderr"), subprocess.DEVNULL)
        return subprocess.Popen(
            self.run_line(*argv), cwd=self.project, env=self.env, **quiet | streams
        )

    def status(self):
        return json.loads(self.call(TASK, "status", "--json").stdout)

    def changes(self):
        return {change["path"]: change["change"] for change in self.status()["changes"]}

    def belongings(self):
        """All that is in the real home and project, apart from the state folder."""
        return snapshot(self.home, skip=(".local",))
