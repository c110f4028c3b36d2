"""All that differs between Linux and macOS, apart from how a command is confined.

`linux.py` and `macos.py` have the same functions, and `native` is the one for this system. Those
that write are called only by `sandbox/disk.py`. A job that short commands do not need has a module
of its own, which knows both systems. Of the rest of cowtask, only `sandbox/paths.py` and the calls
of `sandbox/inside/` are used here.
"""

import sys

if sys.platform == "darwin":
    from cowtask.sandbox.system import macos as native
else:
    from cowtask.sandbox.system import linux as native

__all__ = ["native"]
