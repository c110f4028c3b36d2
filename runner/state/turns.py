"""Turns in the ledger."""

import time
from collections.abc import Iterable

from cowtask.lazy import NamedTuple
from cowtask.runner.state.ledger import Ledger


class TurnRow(NamedTuple):
    number: int
    title: str
    agent: str | None
    session: str | None
    """None for a whole run without hooks. Empty for an imported turn, which cannot be resumed."""
    started: float
    ended: float | None = None
    reply: str | None = None
    checkpoint: int | None = None
    cpu_seconds: float | None = None
    peak_memory: int | None = None
    tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    price: float | None = None
    undone_checkpoint: int | None = None


def _find(ledger: Ledger, task: int, rest: str, *values: object) -> list[TurnRow]:
    query = f"SELECT {', '.join(TurnRow._fields)} FROM turns WHERE task = ? {rest}"
    return [TurnRow._make(row) for row in ledger.rows(query, task, *values)]


def every(ledger: Ledger, task: int) -> list[TurnRow]:
    return _find(ledger, task, "ORDER BY number")


def numbered(ledger: Ledger, task: int, number: int) -> TurnRow | None:
    return next(iter(_find(ledger, task, "AND number = ?", number)), None)


def newest(ledger: Ledger, task: int) -> TurnRow | None:
    return next(iter(_find(ledger, task, "ORDER BY number DESC LIMIT 1")), None)


def open_one(ledger: Ledger, task: int) -> TurnRow | None:
    return next(iter(_find(ledger, task, "AND ended IS NULL ORDER BY number DESC")), None)


def newest_with_session(
    ledger: Ledger, task: int, agent: str | None, since: float
) -> TurnRow | None:
    """Of that agent, or of any."""
    rest = "AND session != '' AND agent = coalesce(?, agent) AND started >= ? ORDER BY number DESC"
    return next(iter(_find(ledger, task, f"{rest} LIMIT 1", agent, since)), None)


def hooks_heard_since(ledger: Ledger, task: int, when: float) -> bool:
    return bool(_find(ledger, task, "AND started >= ? AND session IS NOT NULL LIMIT 1", when))


def add(ledger: Ledger, task: int, turn: TurnRow) -> None:
    query = f"INSERT INTO turns (task, {', '.join(turn._fields)}) VALUES (?{', ?' * len(turn)})"
    ledger.run(query, task, *turn)


def set_start(ledger: Ledger, task: int, number: int, when: float) -> None:
    ledger.run("UPDATE turns SET started = ? WHERE task = ? AND number = ?", when, task, number)


def end(ledger: Ledger, task: int, reply: str | None) -> None:
    query = (
        "UPDATE turns SET ended = ?, reply = coalesce(?, reply) WHERE task = ? AND ended IS NULL"
    )
    ledger.run(query, time.time(), reply, task)


def add_work(ledger: Ledger, task: int, number: int, cpu_seconds: float, peak_memory: int) -> None:
    query = (
        "UPDATE turns SET cpu_seconds = coalesce(cpu_seconds, 0) + ?,"
        " peak_memory = nullif(max(coalesce(peak_memory, 0), ?), 0) WHERE task = ? AND number = ?"
    )
    ledger.run(query, cpu_seconds, peak_memory, task, number)


def add_tokens(
    ledger: Ledger, task: int, number: int, total: int, cached: int, output: int
) -> None:
    query = (
        "UPDATE turns SET tokens = coalesce(tokens, 0) + ?,"
        " cached_tokens = coalesce(cached_tokens, 0) + ?,"
        " output_tokens = coalesce(output_tokens, 0) + ? WHERE task = ? AND number = ?"
    )
    ledger.run(query, total, cached, output, task, number)


def add_price(ledger: Ledger, task: int, number: int, dollars: float) -> None:
    query = "UPDATE turns SET price = coalesce(price, 0) + ? WHERE task = ? AND number = ?"
    ledger.run(query, dollars, task, number)


def tokens_reported_since(ledger: Ledger, task: int, when: float) -> bool:
    return bool(_find(ledger, task, "AND started >= ? AND tokens IS NOT NULL LIMIT 1", when))


def reopen(ledger: Ledger, task: int, number: int) -> None:
    query = (
        "UPDATE turns SET ended = NULL, checkpoint = NULL, undone_checkpoint = NULL"
        " WHERE task = ? AND number = ?"
    )
    ledger.run(query, task, number)


def remove(ledger: Ledger, task: int, number: int) -> None:
    ledger.run("DELETE FROM turns WHERE task = ? AND number = ?", task, number)


def uncommitted_paths(ledger: Ledger, task: int, first_step: int) -> dict[int, set[str]]:
    """For each turn that no checkpoint has committed, the paths at which its changes stand."""
    paths: dict[int, set[str]] = {}
    for turn, path in ledger.rows(
        "SELECT turns.number, path FROM turns"
        " JOIN records ON records.task = turns.task AND turn = turns.number"
        " JOIN changes ON record = records.id"
        " WHERE turns.task = ? AND checkpoint IS NULL AND records.number >= ?"
        " AND standing IS NOT before",
        task,
        first_step,
    ):
        paths.setdefault(turn, set()).add(path)
    return paths


def mark_committed(ledger: Ledger, task: int, numbers: Iterable[int], checkpoint: int) -> None:
    query = (
        "UPDATE turns SET checkpoint = ?, undone_checkpoint = NULL WHERE task = ? AND number = ?"
    )
    ledger.run_many(query, ((checkpoint, task, number) for number in numbers))


def mark_uncommitted(ledger: Ledger, task: int, checkpoint: int) -> None:
    query = (
        "UPDATE turns SET checkpoint = NULL, undone_checkpoint = ?1"
        " WHERE checkpoint = ?1 AND task = ?2"
    )
    ledger.run(query, checkpoint, task)


def mark_committed_again(ledger: Ledger, task: int, checkpoint: int) -> None:
    query = (
        "UPDATE turns SET checkpoint = ?1, undone_checkpoint = NULL"
        " WHERE undone_checkpoint = ?1 AND task = ?2"
    )
    ledger.run(query, checkpoint, task)
