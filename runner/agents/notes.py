"""What the agent is told with its next prompt. `rows.tell` queues it."""

from cowtask.runner.state.ledger import Ledger

# Agents cut a hook's context at about 10,000 characters.
_MOST = 8000


def take(ledger: Ledger, task: int) -> str | None:
    """The queued notes as one line. Those that do not fit stay for the prompt after."""
    taken: list[str] = []
    room, more = _MOST, ""
    with ledger.transaction():
        query = "SELECT id, text FROM notes WHERE task = ? ORDER BY id LIMIT 500"
        for number, text in ledger.rows(query, task):
            # Names come from the copy, and may hold anything.
            line = "".join(c if c.isprintable() else " " for c in text[:_MOST])
            if len(line) > room:
                more = " More follows with the next prompt."
                break
            taken.append(line)
            room -= len(line) + 2
            ledger.run("DELETE FROM notes WHERE id = ?", number)
    if not taken:
        return None
    return (
        f"cowtask: since your last turn {'; '.join(taken)}."
        f" Read those files again before you rely on them.{more}"
    )
