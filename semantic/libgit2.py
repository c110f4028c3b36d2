"""pygit2, for all of cowtask to import from here.

It loads the system's certificates as it is imported, and fails where there are none, as in a small
container. cowtask makes no connection with it, so it then loads with none to trust.
"""

import os

__all__ = ["pygit2"]

try:
    import pygit2
except Exception:  # Its own class of error is in the module that did not load.
    _none = {"SSL_CERT_FILE": os.devnull, "SSL_CERT_DIR": os.path.dirname(__file__)}
    _users = {name: os.environ[name] for name in _none if name in os.environ}
    os.environ.update(_none)
    try:
        import pygit2
    finally:
        for _name in _none:
            del os.environ[_name]
        os.environ.update(_users)
