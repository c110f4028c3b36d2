"""A file that is open for writing."""

import io
import os
from collections.abc import Callable
from typing import IO


class Upload(io.BufferedRandom):
    """A file that gathers on disk, and reaches the copy whole when it is closed."""

    def __init__(
        self, spool: IO[bytes], store: Callable[[IO[bytes]], None], autocommit: bool
    ) -> None:
        # A descriptor of its own, since in a transaction the spool outlives this file.
        super().__init__(io.FileIO(os.dup(spool.fileno()), "r+"))
        self._spool, self._store, self._autocommit = spool, store, autocommit

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            self.discard()
        self.close()

    def close(self) -> None:
        super().close()
        if self._autocommit:
            self.commit()

    def commit(self) -> None:
        super().close()
        if not self._spool.closed:
            with self._spool, open(self._spool.fileno(), "rb", closefd=False) as whole:
                whole.seek(0)
                self._store(whole)

    def discard(self) -> None:
        self._spool.close()
