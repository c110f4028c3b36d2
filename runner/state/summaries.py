"""What the ledger says of every task at once, in a fixed number of queries."""

import json
import zlib

from cowtask.lazy import NamedTuple
from cowtask.runner.state.ledger import Ledger
from cowtask.runner.state.records import CHECKPOINT, STANDING


class LedgerSummary(NamedTuple):
    turns: int
    first_title: str | None
    latest_title: str | None
    hooked: bool
    """Whether its latest turn was told by an agent's hooks."""
    turn_open: bool
    committed_at: float | None
    """The time of its newest checkpoint that is not wholly undone."""
    last_used: float
    """When it was made, or last had a turn, a step or a checkpoint."""
    landed_ref: str | None
    """The branch that its newest standing landing went to, if that was one with `--branch`."""
    revision: tuple[object, ...]
    """Differs once it has another step or checkpoint, or another base."""


_TURN = "(SELECT {} FROM turns WHERE task = tasks.id ORDER BY number {} LIMIT 1)"
# A checkpoint with no changes brought only git work, or was trimmed. Neither can be undone.
_STANDS = (
    f"landing = '{STANDING}'"
    " OR EXISTS (SELECT 1 FROM changes WHERE record = records.id AND standing IS NOT before)"
    " OR (landing IS NULL AND NOT EXISTS (SELECT 1 FROM changes WHERE record = records.id))"
)
_LANDING = (
    "SELECT git FROM records INDEXED BY records_by_task WHERE task = {}"
    f" AND kind = '{CHECKPOINT}' AND landing = '{STANDING}' ORDER BY id DESC LIMIT 1"
)
_QUERY = f"""
SELECT id,
    (SELECT count(*) FROM turns WHERE task = tasks.id),
    {_TURN.format("title", "ASC")},
    {_TURN.format("title", "DESC")},
    {_TURN.format("session IS NOT NULL", "DESC")},
    {_TURN.format("ended IS NULL", "DESC")},
    (SELECT max(time) FROM records INDEXED BY records_by_task
        WHERE task = tasks.id AND kind = '{CHECKPOINT}' AND ({_STANDS})),
    max(created,
        coalesce({_TURN.format("coalesce(ended, started)", "DESC")}, 0),
        coalesce((SELECT max(time) FROM records WHERE task = tasks.id), 0)),
    ({_LANDING.format("tasks.id")}),
    (SELECT max(id) FROM records WHERE task = tasks.id),
    (SELECT group_concat(coalesce(entry, '-')) FROM overrides WHERE task = tasks.id)
FROM tasks
"""


def every(ledger: Ledger) -> dict[int, LedgerSummary]:
    """By the task's id."""
    found = {}
    for task, count, first, latest, hooked, is_open, *more in ledger.rows(_QUERY):
        committed, used, landing, record, base = more
        revision = (record, zlib.crc32((base or "").encode()))
        found[task] = LedgerSummary(
            count,
            first,
            latest,
            bool(hooked),
            bool(is_open),
            committed,
            used,
            _ref(landing),
            revision,
        )
    return found


def landed_ref(ledger: Ledger, task: int) -> str | None:
    """As in its summary."""
    return _ref(ledger.value(_LANDING.format("?"), task))


def _ref(landing: str | None) -> str | None:
    if not landing or not (moves := json.loads(landing).get("moves")):
        return None
    # Only a landing on the user's own branch has a spare branch to divert to.
    return None if moves[0]["spare"] else str(moves[0]["ref"])
