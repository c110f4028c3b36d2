"""Changed files, written as a patch with `== PATH` above each file."""

import re
from textwrap import dedent


def changes(patch):
    """Each path's contents before and after. A version with no line is no file."""
    _, *pieces = re.split(r"(?m)^== (.*)\n", dedent(patch))
    return {
        path: tuple(
            "".join(line[1:] + "\n" for line in text.splitlines() if line[:1] != sign).encode()
            or None
            for sign in "+-"
        )
        for path, text in zip(pieces[::2], pieces[1::2], strict=True)
    }
