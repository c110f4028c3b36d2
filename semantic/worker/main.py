"""The worker process: answers pickled requests on standard input until that closes.

It runs as a script without `site`, to start fast, and is told how much memory it may use and
where the libraries are.
"""

import gc
import os
import pickle
import resource
import signal
import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType

# `workers.py` reads these exit codes.
_OUT_OF_MEMORY = 3


def serve(memory: int, library_folders: list[str]) -> None:
    sys.path.extend(folder for folder in library_folders if folder not in sys.path)
    # An editable install is found only through `site`, so name the packages' folders directly.
    package = os.path.dirname(os.path.dirname(__file__))
    for name, folder in (("cowtask", os.path.dirname(package)), ("cowtask.semantic", package)):
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [folder]
    jobs = import_module("cowtask.semantic.worker.jobs")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # The user's own limit is lower.
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    # The signal's default action ends the process, even inside a grammar's C code.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    # Collecting once a job, and only what that job made, keeps the memory in the processor's cache.
    gc.disable()
    while True:
        try:
            seconds, job, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        signal.setitimer(signal.ITIMER_PROF, seconds)
        answer = getattr(jobs, job)(*arguments)
        signal.setitimer(signal.ITIMER_PROF, 0)
        sys.stdout.buffer.write(pickle.dumps(answer))
        sys.stdout.buffer.flush()
        gc.collect(0)


if __name__ == "__main__":
    try:
        serve(int(sys.argv[1]), sys.argv[2:])
    except MemoryError:
        os._exit(_OUT_OF_MEMORY)
    except Exception as error:
        # With these, the installation or the machine is at fault, and not the file.
        settled = not isinstance(error, ImportError | OSError)
        cause = f"{type(error).__name__}: {error}"[:200]
        os.write(1, pickle.dumps(RuntimeError(cause, settled)))
        os._exit(1)
    os._exit(0)
