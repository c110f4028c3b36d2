"""Using cowtask as a script does, and noting what it answers."""

import json
import os
import shlex
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from release.answers import breaks, plain

from cowtask.runner import TaskError

_LARGE = 1 << 20
PROGRAMS = Path(sys.executable).parent
# With its dates fixed, a commit has the same id in every run.
_GIT_DATE = "2026-01-01T00:00:00Z"
GIT_DATES = f"export GIT_AUTHOR_DATE={_GIT_DATE} GIT_COMMITTER_DATE={_GIT_DATE}; "

# Calls the hooks that cowtask injects for Claude Code. Arguments: a prompt, then its scripts.
AGENT = r"""#!/bin/sh -e
hook() {
    command=$(sed 's/.*"command": "\([^"]*\)".*/\1/' "$CLAUDE_CODE_PLUGIN_DIRS/hooks/hooks.json")
    echo "{\"session_id\": \"first\", \"hook_event_name\": \"$1\"$2}" | sh -c "$command"
}
hook SessionStart
hook UserPromptSubmit ", \"prompt\": \"$1\""
shift
for script; do
    call=", \"tool_name\": \"Bash\", \"tool_use_id\": \"$script\""
    hook PreToolUse "$call, \"tool_input\": {\"command\": \"$script\"}"
    sh -ec "$script"
    hook PostToolUse "$call, \"tool_input\": {\"command\": \"$script\"}"
done
hook Stop ', "last_assistant_message": "Done."'
"""


class Visit:
    """A workspace under `top`. With `released` answers, each new one is held against its own."""

    def __init__(self, top, released=None):
        self.top, self.root = top, top / "shop"
        self.root.mkdir(exist_ok=True)
        self.answers, self.breaks, self._released = {}, [], released

    def note(self, question, answer):
        while question in self.answers:
            question += " (again)"
        self.answers[question] = json.loads(json.dumps(plain(answer)).replace(str(self.top), "TOP"))
        if self._released is not None and question in self._released:
            found = breaks(self._released[question], self.answers[question])
            self.breaks += (f"{question}: {each}" for each in found)
        return answer

    def assert_as_released(self):
        unasked = [f"{each}: not asked" for each in self._released if each not in self.answers]
        assert not self.breaks + unasked, "\n".join(self.breaks + unasked)

    def _start(self, argv, **more):
        variables = {
            "PATH": f"{PROGRAMS}{os.pathsep}{os.defpath}",
            "SHELL": "/bin/sh",
            "STAND_IN": str(self.top / "bin/claude"),
        }
        return subprocess.Popen(
            argv,
            cwd=self.root,
            env=os.environ | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            errors="surrogateescape",
            **more,
        )

    def sh(self, script):
        """Act as the user. The script must succeed."""
        with self._start(["sh", "-ec", GIT_DATES + script]) as process:
            output = process.communicate()[0]
        assert process.returncode == 0, f"{script}\n{output}"
        return output

    def look(self, script):
        return self.note(script, self.sh(script))

    def ask(self, line, *, prints=False, shape=False):
        """Note a command's exit code and its JSON; with `prints`, all that it prints."""
        with self._start(["sh", "-c", GIT_DATES + line]) as process:
            output = process.communicate()[0]
        answer = {"exit": process.returncode}
        if prints:
            answer["output"] = output
        elif "--json" in shlex.split(line):
            output = answer["shape" if shape else "json"] = json.loads(output or "null")
        self.note(line, answer)
        return output

    def call(self, question, function, *arguments, **keywords):
        """Note what a function of the API returns or raises."""
        try:
            value = function(*arguments, **keywords)
        except TaskError as error:
            facts = ("kind", "exit_code", "message", "hint", "paths")
            kinds = {base.__name__: True for base in type(error).__mro__}
            self.note(question, {"raises": kinds} | {name: getattr(error, name) for name in facts})
        except OSError as error:
            self.note(question, {"raises": type(error).__name__, "errno": error.errno})
        else:
            self.note(question, {"returns": value})
            return value

    def files(self):
        """Every path of the workspace, with its mode and its contents."""
        found = {}
        for path in sorted(self.root.rglob("*")):
            name = path.relative_to(self.root)
            if ".git" in name.parts:
                continue
            if path.is_symlink():
                found[str(name)] = f"-> {os.readlink(path)}"
            elif path.stat().st_size > _LARGE:
                found[str(name)] = f"{path.stat().st_size} bytes"
            else:
                contents = "/" if path.is_dir() else os.fsdecode(path.read_bytes())
                found[str(name)] = f"{path.stat().st_mode & 0o777:o} {contents}"
        return found

    def note_files(self):
        # As a list, since a file too many is a break.
        self.note("the workspace", sorted(self.files().items()))

    def install_agent(self):
        program = self.top / "bin/claude"
        program.parent.mkdir()
        program.write_text(AGENT)
        program.chmod(0o755)

    @contextmanager
    def running(self, line):
        """Start a command, give the first line that it prints, and end it afterwards."""
        with self._start(["sh", "-c", f"exec {line}"]) as process:
            try:
                yield process.stdout.readline().strip()
            finally:
                process.terminate()


class Page:
    """The server of a `task ui` that printed this address."""

    def __init__(self, visit, address):
        self._visit, self._address = visit, urlsplit(address)

    def request(self, method, path, body=None, origin=True):
        host, prefix = self._address.netloc, self._address.path
        connection = HTTPConnection(host)
        try:
            headers = {"Origin": f"http://{host}"} if origin else {}
            connection.request(method, prefix + path, body, headers)
            response = connection.getresponse()
            return response.status, response.headers.get_content_type(), response.read()
        finally:
            connection.close()

    def post(self, route, *, shape=False, **fields):
        status, kind, body = self.request("POST", f"api/{route}", json.dumps(fields))
        answer = json.loads(body) if kind == "application/json" else body
        shown = {name: "…" if name in ("key", "reviewed") else fields[name] for name in fields}
        self._visit.note(
            f"POST {route} {shown}", {"status": status, "shape" if shape else "json": answer}
        )
        return answer
