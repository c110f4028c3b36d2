"""The SQLite ledger of one workspace."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cowtask.runner.errors import TaskError

FORMAT = 1


def _bound(values: Sequence[object]) -> list[object]:
    """SQLite refuses text with stray surrogates, which is how names that are not UTF-8 look."""
    bound = list(values)
    for at, value in enumerate(bound):
        if isinstance(value, str) and not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError:
                bound[at] = value.encode(errors="surrogatepass")
    return bound


def _unbound(_: object, row: tuple[object, ...]) -> tuple[object, ...]:
    if bytes not in map(type, row):
        return row
    return tuple(v.decode(errors="surrogatepass") if isinstance(v, bytes) else v for v in row)


class Ledger:
    def __init__(self, file: Path) -> None:
        self._db = sqlite3.connect(file, timeout=60, isolation_level=None, check_same_thread=False)
        try:
            self._db.row_factory = _unbound
            found = self.value("PRAGMA user_version")
            if found > FORMAT:
                raise TaskError(
                    f"{file} has format {found}, and this cowtask reads formats up to {FORMAT}",
                    hint="upgrade cowtask; the state was left untouched",
                )
            self._db.execute("PRAGMA foreign_keys = ON")
            self._db.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            self._db.close()
            raise

    @staticmethod
    def create(file: Path) -> None:
        schema = Path(__file__).with_name("schema.sql").read_text()
        db = sqlite3.connect(file, isolation_level=None)
        try:
            db.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT;")
            db.execute("PRAGMA journal_mode = WAL")
        finally:
            db.close()

    def close(self) -> None:
        self._db.close()

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self._db.execute(sql, _bound(values)).fetchall()

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def run(self, sql: str, *values: object) -> int:
        """Returns the id of the row that was inserted, if any."""
        return self._db.execute(sql, _bound(values)).lastrowid or 0

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._db.executemany(sql, map(_bound, rows))

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """All or nothing. A durable one is flushed when it ends, with all that came before it."""
        if self._db.in_transaction:
            yield
            return
        self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        self._db.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.commit(durable)
        finally:
            self._db.rollback()

    def commit(self, durable: bool) -> None:
        """The one call by which the ledger changes on disk, and so a seam for fault tests."""
        self._db.execute("COMMIT")
