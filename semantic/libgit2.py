"""pygit2, for all of cowtask to import from here. It is slow to load, and loads on first use.

It loads the system's certificates too, and fails where there are none, as in a small container.
cowtask makes no connection with it, so it then loads with none to trust.
"""

import os
from functools import cache
from threading import Lock
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["pygit2"]

_loading = Lock()


@cache
def _load() -> ModuleType:
    try:
        import pygit2
    except Exception:  # Its own class of error is in the module that did not load.
        none = {"SSL_CERT_FILE": os.devnull, "SSL_CERT_DIR": os.path.dirname(__file__)}
        users = {name: os.environ[name] for name in none if name in os.environ}
        os.environ.update(none)
        try:
            import pygit2
        finally:
            for name in none:
                del os.environ[name]
            os.environ.update(users)
    return pygit2


class _OnFirstUse:
    def __getattr__(self, name: str) -> object:
        with _loading:  # Loading may change the environment for a moment.
            return getattr(_load(), name)


if TYPE_CHECKING:
    import pygit2
else:
    pygit2 = _OnFirstUse()
