"""Where history ends, once the command has fetched with `--depth`."""

from collections.abc import Iterable

from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.git.store import ObjectStore


def new_ends(listed: Iterable[str], store: ObjectStore) -> list[str]:
    """Those of the copy's shallow commits at which the user's history would have to end too.

    The copy's list cannot cut what the user has: neither their commits, nor a way to them.
    """
    ends = []
    for oid in sorted(listed):
        try:
            parents = store.recorded_parents(oid)
        except Unreadable:
            continue  # If a ref leads here, its own line says what is wrong.
        if store.is_new(oid) and not all(map(store.is_users, parents)):
            ends.append(oid)
    return ends
