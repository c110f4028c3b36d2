"""What the agent is told with its next prompt.

The ledger holds the queue. The user's own words are also kept in a file, for agents without hooks.
"""

from contextlib import suppress
from pathlib import Path

from cowtask.runner.errors import TaskError
from cowtask.runner.state.ledger import Ledger
from cowtask.sandbox import disk

FILE_NAME = "notes.md"

# Agents cut a hook's context at about 10,000 characters.
_MOST = 8000


def tell(ledger: Ledger, task: int, note: str, *, users_words: bool = False) -> None:
    """Queue what the user did to files, or said. A task that was removed is told nothing."""
    query = "INSERT INTO notes (task, text, users_words) SELECT id, ?, ? FROM tasks WHERE id = ?"
    with ledger.transaction():
        ledger.run(query, note, users_words, task)
        if users_words:
            write_file(ledger, task)


def file_of(ledger: Ledger, task: int) -> Path:
    """It lies among the task's hooks, which every sandbox can read and none can write."""
    return ledger.file.parent / "tasks" / str(task) / "hooks" / "notes" / FILE_NAME


def write_file(ledger: Ledger, task: int) -> int:
    """Make the file hold the user's queued words. Returns the newest one's id, or 0."""
    file = file_of(ledger, task)
    query = "SELECT id, text FROM notes WHERE task = ? AND users_words ORDER BY id"
    if not ledger.rows(query, task) and file.exists() and not file.stat().st_size:
        return 0
    # The transaction makes writers take turns, so that none puts back an older text.
    with ledger.transaction():
        rows = ledger.rows(query, task)
        text = "\n".join(
            _printable("\n".join(text.splitlines()), "\n\t") + "\n" for _, text in rows
        )
        disk.save(file, text.encode())
    return rows[-1][0] if rows else 0


def drop_users_words(ledger: Ledger, task: int, newest: int) -> None:
    """Those up to `newest` have been read from the file."""
    with ledger.transaction():
        ledger.run("DELETE FROM notes WHERE task = ? AND users_words AND id <= ?", task, newest)
        with suppress(OSError):  # The next run writes it anew.
            write_file(ledger, task)


def _printable(text: str, kept: str) -> str:
    return "".join(c if c.isprintable() or c in kept else " " for c in text)


def queued(ledger: Ledger, task: int) -> tuple[str, ...]:
    query = "SELECT text FROM notes WHERE task = ? ORDER BY id"
    return tuple(text for (text,) in ledger.rows(query, task))


def users_own(ledger: Ledger, task: int) -> dict[int, str]:
    query = "SELECT id, text FROM notes WHERE task = ? AND users_words ORDER BY id"
    return dict(ledger.rows(query, task))


def withdraw(ledger: Ledger, task: int, number: int, *, dry_run: bool = False) -> str:
    with ledger.transaction():
        if (text := users_own(ledger, task).get(number)) is None:
            raise TaskError(
                f"note {number} is not queued; the agent may have been told it already",
                hint="a new note can correct it",
            )
        if not dry_run:
            ledger.run("DELETE FROM notes WHERE id = ?", number)
            write_file(ledger, task)
    return text


def take(ledger: Ledger, task: int) -> str | None:
    """One line about files, then the user's words. What does not fit waits for the next prompt."""
    about_files: list[str] = []
    paragraphs: list[str] = []
    room, more = _MOST, False
    with ledger.transaction():
        query = "SELECT id, text, users_words FROM notes WHERE task = ? ORDER BY id LIMIT 500"
        for number, text, users_words in ledger.rows(query, task):
            if not users_words:
                # Names come from the copy, and may hold anything.
                taken, kept = about_files, ""
            else:
                taken, kept = paragraphs, "\n\t"
                text = "cowtask: " + "\n".join(text.splitlines())
            note = _printable(text[:_MOST], kept)
            if more := len(note) > room:
                break
            taken.append(note)
            room -= len(note) + 2
            ledger.run("DELETE FROM notes WHERE id = ?", number)
        if paragraphs:
            with suppress(OSError):  # The next run writes it anew.
                write_file(ledger, task)
    between = "\n\n" if paragraphs else " "
    if about_files:
        news = f"cowtask: since your last turn {'; '.join(about_files)}."
        paragraphs.insert(0, f"{news} Read those files again before you rely on them.")
    if more:
        paragraphs.append("More follows with the next prompt.")
    return between.join(paragraphs) or None
