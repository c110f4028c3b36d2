"""Acting as an editor in the folder of `task path`, and waiting for its follower."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from cowtask.runner.state.locks import is_held


def until(condition):
    deadline = time.monotonic() + 30
    while True:
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            if result := condition():
                return result
        assert time.monotonic() < deadline, "this never came to hold"
        time.sleep(0.02)


def opened(project, name="default"):
    return Path(project.task(name).path())


def save_by_rename(file, text):
    new = file.with_name(f"{file.name}___jb_tmp___")
    new.write_text(text)
    new.rename(file)


def follower_of(folder):
    return int(until((folder.parent / ".follower").read_text))


def is_followed(folder):
    return is_held(folder.parent / ".follower")


def has_ended(process):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] == "Z"
    return True


def kill_follower(folder):
    if is_followed(folder):
        with suppress(ProcessLookupError):
            os.kill(follower_of(folder), signal.SIGKILL)
        until(lambda: not is_followed(folder))
