"""Small loads for the tests of limits, and runs that may end in any way."""

import os
import shlex
import sys
import tempfile

FOREVER = "sleep 600"


def python(script):
    return shlex.join([sys.executable, "-I", "-S", "-c", script])


def hog(megabytes, then="import time; time.sleep(600)"):
    return python(f"held = b'x' * ({megabytes} << 20); {then}")


def run(project, script, **arguments):
    """The result of a shell script, and its output."""
    with tempfile.TemporaryFile() as log, open(os.devnull) as nothing:
        stdio = (nothing.fileno(), log.fileno(), log.fileno())
        arguments = {"sandbox": project.sandbox, "stdio": stdio, "timeout": 60} | arguments
        result = project.task().run(["sh", "-c", script], **arguments)
        log.seek(0)
        return result, log.read().decode()


def ended_by(project, script, **arguments):
    """The limit that ends a script, which must keep what it wrote first."""
    result, output = run(project, f"echo kept > first; {script}", **arguments)
    assert (result.exit_code, result.timed_out) == (124, False), output
    assert project.in_copy("first") == "kept\n"
    return result.limit
