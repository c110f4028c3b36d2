"""A workspace with a remote, a colleague who pushes to it, and real git to ask."""

import subprocess
from contextlib import contextmanager
from subprocess import PIPE

from support.project import TASK, Project

LINES = "".join(f"line {number}\n" for number in range(1, 31))
CODE = "def f():\n    return 1\n\n\ndef g():\n    return 2\n"
FILES = {"a.txt": LINES, "b.txt": LINES, "c.txt": LINES, "m.py": CODE, ".gitignore": "*.log\n"}


def sh(folder, script):
    done = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def edit(path, line, text):
    """A shell command that replaces one line."""
    return f"sed -i '{line}s/.*/{text}/' {path}"


def commit(path, line, text):
    """A shell command that replaces one line and commits that, with the text as its subject."""
    return f"{edit(path, line, text)}; git commit -qm '{text}' {path}"


class Team(Project):
    def begin(self, files=FILES):
        self.write(files).init_git()
        self.user(
            "git clone -q --bare . ../remote.git; git remote add origin ../remote.git;"
            "git fetch -q; git branch -qu origin/main; git clone -q ../remote.git ../colleague;"
            "cd ../colleague; git config user.name Colleague; git config user.email c@example.com"
        )
        return self

    def user(self, script):
        return sh(self.root, script)

    def colleague(self, script):
        """The colleague pushes, and the user pulls."""
        sh(self.root.parent / "colleague", f"git pull -q --rebase; {script}; git push -q")
        self.user("git pull -q --rebase --autostash")

    @contextmanager
    def running(self, script):
        """A sandbox that runs a script, and then waits for the end of the block."""
        command = [TASK, "run", "-q", *self.flags, "--", "sh", "-ec", f"{script}; echo ready; cat"]
        with subprocess.Popen(command, cwd=self.root, stdin=PIPE, stdout=PIPE) as run:
            assert run.stdout.readline() == b"ready\n"
            yield

    def log(self, ref="HEAD"):
        return self.git("log", "--format=%s", ref, "--").splitlines()

    def dirty(self):
        return self.git("status", "--porcelain").splitlines()

    def show(self, path, ref="HEAD"):
        return self.git("show", f"{ref}:{path}")

    def tip(self, ref="HEAD"):
        return self.git("rev-parse", ref).strip()

    def repository(self):
        """All that a command which changes nothing must leave as it is."""
        return self.snapshot(), self.user("git show-ref --head; git ls-files -s; cat .git/HEAD")

    def assert_sound(self):
        assert self.user("git fsck --strict --no-dangling --no-progress 2>&1") == ""
        assert not [*(self.root / ".git").rglob("*.lock"), *self.state.rglob("scratch-*")]

    def copy_status(self, name="default"):
        return self.sh(
            "git fsck --no-dangling --no-progress; git status --porcelain", name
        ).splitlines()

    def copy_log(self, name="default"):
        return self.sh("git log --format=%s", name).splitlines()
