"""The SQLite ledger of one workspace."""

import _sqlite3 as sqlite3  # The package `sqlite3` adds only dates, and takes long to load them.
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from cowtask.runner.errors import DamageError, TaskError
from cowtask.runner.state import connections
from cowtask.sandbox.paths import file_uri
from cowtask.sandbox.system import mounts

FORMAT = 5
"""Each format N has a file `migrations/N.sql`, which makes it of the one before."""

LedgerError = sqlite3.Error

REPAIR = "`task check --repair` sets the damage aside, and rescues what it can"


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


def lacks_space(error: sqlite3.Error) -> bool:
    """SQLite reports a full disk as an I/O error when it cannot grow its shared memory."""
    return _code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


@contextmanager
def naming_damage(file: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise damaged(file, f"damaged: {error}") from error
        raise


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def damaged(file: Path, how: str) -> DamageError:
    return DamageError(f"the ledger {file} is {how}", hint=REPAIR, paths=[str(file)])


def is_shared(folder: Path) -> bool:
    """Whether other machines may use the folder. Refuses one whose locks they would not see."""
    mount = mounts.holding(str(folder), mounts.table())
    if mount is None or not mount.is_network:
        return False
    if option := mount.local_locks:
        raise TaskError(
            f"{folder} is on a network disk that is mounted with `{option}`,"
            " so two machines could damage its ledger",
            hint="set COWTASK_HOME to a folder on a local disk, or mount without that option",
        )
    return True


def _leave_wal(db: sqlite3.Connection, file: Path) -> None:
    """A write-ahead log is indexed in shared memory, which two machines do not share."""
    try:
        db.execute("PRAGMA journal_mode = DELETE")
    except sqlite3.Error as error:
        if _code(error) != sqlite3.SQLITE_BUSY:
            raise
        raise TaskError(
            f"{file} is on a network disk, and another command has it open in an unsafe mode",
            hint="let the other `task` commands end, on every machine, and try again",
        ) from error


def _connect(file: Path) -> sqlite3.Connection:
    uri = f"{file_uri(file)}?mode=rw"
    return sqlite3.connect(uri, timeout=60, isolation_level=None, check_same_thread=False, uri=True)


def _in_memory(source: sqlite3.Connection) -> sqlite3.Connection:
    with closing(source):
        db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        source.backup(db)
    return db


def _format(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _migrate(db: sqlite3.Connection, to: int = FORMAT) -> None:
    """One transaction holds all migrations, so a kill leaves the old format whole."""
    db.execute("BEGIN IMMEDIATE")
    try:
        # The format is read again, since another command may just have migrated.
        for number in range(_format(db) + 1, to + 1):
            statement = ""
            for line in (
                (Path(__file__).parent / f"migrations/{number}.sql").read_text().split("\n")
            ):
                if sqlite3.complete_statement(statement := f"{statement}{line}\n"):
                    db.execute(statement)
                    statement = ""
            db.execute(f"PRAGMA user_version = {number}")
        db.execute("COMMIT")
    finally:
        db.rollback()


class Ledger:
    """Only the modules of this package give it SQL. All other code calls their functions."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._dry = self._snapshot = False
        self._shared = is_shared(file.parent)
        if not file.exists():
            raise damaged(file, "missing")
        if not (found := file.stat()).st_size:
            raise damaged(file, "empty")
        self._key = str(file), found.st_ino
        try:
            self._use(connections.take(self._key) or _connect(file))
        except sqlite3.Error as error:
            if not lacks_space(error):
                raise
            self._use_snapshot()

    def _use(self, db: sqlite3.Connection) -> None:
        try:
            found = _format(db)
            if found == 0:
                raise damaged(self.file, "damaged: it has no format")
            if found > FORMAT:
                raise TaskError(
                    f"{self.file} has format {found},"
                    f" and this cowtask reads formats up to {FORMAT}",
                    hint="upgrade cowtask; the state was left untouched",
                )
            db.execute("PRAGMA fullfsync = ON")  # Or macOS leaves a commit in the drive's cache.
            if self._shared:
                _leave_wal(db, self.file)
            self._has_wal = db.execute("PRAGMA journal_mode").fetchone()[0] == "wal"
            if found < FORMAT:
                _migrate(db)
            db.execute("PRAGMA foreign_keys = ON")
            self._set_flushing(db, durable=False)
        except BaseException:
            db.close()
            raise
        db.row_factory = _unbound
        self._db = db

    def _set_flushing(self, db: sqlite3.Connection, *, durable: bool) -> None:
        """Only with a write-ahead log can a flush be left out at no risk of damage."""
        level = ("FULL" if durable else "NORMAL") if self._has_wal else "EXTRA"
        db.execute(f"PRAGMA synchronous = {level}")

    def _use_snapshot(self) -> None:
        """On a full disk the ledger is read into memory, so that a command can still make room."""
        alone = _connect(self.file)
        alone.execute("PRAGMA locking_mode = EXCLUSIVE")  # Needs no file of shared memory.
        self._use(_in_memory(alone))
        self._snapshot = True

    def refresh(self) -> None:
        """After waiting for a lock, whose holder may have written."""
        if self._snapshot and not self._dry:
            self._db.close()
            self._use_snapshot()

    def make_dry(self) -> None:
        """From now on, what is written is seen by this operation alone, and never stored."""
        self._dry = True

    def _before_writing(self) -> None:
        if self._dry and not self._snapshot:
            self._use(_in_memory(self._db))
        elif self._snapshot and not self._dry:
            snapshot = self._db
            self._use(_connect(self.file))
            snapshot.close()
        self._snapshot = self._dry

    @staticmethod
    def create(file: Path, format: int = FORMAT) -> None:
        shared = is_shared(file.parent)
        with closing(sqlite3.connect(file, isolation_level=None)) as db:
            _migrate(db, format)
            if not shared:
                db.execute("PRAGMA journal_mode = WAL")

    def close(self) -> None:
        if self._snapshot or self._shared:
            self._db.close()
        else:
            connections.give_back(self._key, self._db)

    def revision(self) -> list[Any]:
        """Values that differ once a step, a note, a turn, a base or the history has changed."""
        queries = (
            "SELECT max(id), max(time), count(*), sum(trimmed) FROM records",
            "SELECT max(id), count(*) FROM notes",
            "SELECT count(*), count(ended), count(reply), count(checkpoint) FROM turns",
            "SELECT count(*) FROM overrides",
            "SELECT count(*) FROM history",
        )
        return list(map(self.rows, queries))

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self._db.execute(sql, _bound(values)).fetchall()

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def run(self, sql: str, *values: object) -> int:
        """Returns the id of the row that was inserted, if any."""
        self._before_writing()
        return self._db.execute(sql, _bound(values)).lastrowid or 0

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._before_writing()
        self._db.executemany(sql, map(_bound, rows))

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """All or nothing. A durable one is flushed when it ends, with all that came before it."""
        self._before_writing()
        if self._db.in_transaction:
            yield
            return
        self._set_flushing(self._db, durable=durable)
        self._db.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.commit(durable)
        finally:
            self._db.rollback()

    def commit(self, durable: bool) -> None:
        """The one call by which the ledger changes on disk, and so a seam for fault tests."""
        self._db.execute("COMMIT")
