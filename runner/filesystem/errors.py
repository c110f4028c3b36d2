"""The API's errors as those of a filesystem."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from cowtask.runner import (
    BusyError,
    TaskError,
)


def os_error(code: int, path: str, why: str | None = None) -> OSError:
    return OSError(code, why or os.strerror(code), path)


@contextmanager
def as_os_errors(path: str) -> Iterator[None]:
    """Callers of a filesystem catch OSError. The cause is the API's own error."""
    try:
        yield
    except TaskError as error:
        code = errno.EBUSY if isinstance(error, BusyError) else errno.EIO
        code = errno.EACCES if error.kind == "usage" else code
        why = f"{error.message} ({error.hint})" if error.hint else error.message
        raise os_error(code, path, why) from error
