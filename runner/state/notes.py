"""What the agent is told with its next prompt."""

from cowtask.runner.state.ledger import Ledger

# Agents cut a hook's context at about 10,000 characters.
_MOST = 8000


def tell(ledger: Ledger, task: int, note: str, *, users_words: bool = False) -> None:
    """Queue what the user did to files, or said. A task that was removed is told nothing."""
    query = "INSERT INTO notes (task, text, users_words) SELECT id, ?, ? FROM tasks WHERE id = ?"
    with ledger.transaction():
        ledger.run(query, note, users_words, task)


def queued(ledger: Ledger, task: int) -> tuple[str, ...]:
    query = "SELECT text FROM notes WHERE task = ? ORDER BY id"
    return tuple(text for (text,) in ledger.rows(query, task))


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
            note = "".join(c if c.isprintable() or c in kept else " " for c in text[:_MOST])
            if more := len(note) > room:
                break
            taken.append(note)
            room -= len(note) + 2
            ledger.run("DELETE FROM notes WHERE id = ?", number)
    between = "\n\n" if paragraphs else " "
    if about_files:
        news = f"cowtask: since your last turn {'; '.join(about_files)}."
        paragraphs.insert(0, f"{news} Read those files again before you rely on them.")
    if more:
        paragraphs.append("More follows with the next prompt.")
    return between.join(paragraphs) or None
