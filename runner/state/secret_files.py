"""Which files of a workspace hold secrets.

A name shows a `.env` file. The files that those are links to, and other files of secrets, are found
by a search and remembered: a file still has its secrets when the link is gone, and a checkpoint
has them when the file is gone.
"""

import json
import os
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, cast

from cowtask.lazy import NamedTuple
from cowtask.runner.secrets import masks
from cowtask.runner.state.state import State
from cowtask.sandbox.paths import base_name, join, within

if TYPE_CHECKING:
    from cowtask.runner.state.secret_search import Examiner

_LINKED, _OTHERS = "linked-secrets", "other-secrets"
_FOUND = "files of secrets"


class _Known(NamedTuple):
    links: dict[str, list[str]]
    """For each file that a `.env` has been a link to, the paths of those links."""
    others: dict[str, masks.Form]
    """The files of secrets that are no `.env`, and that git does not track."""
    searches: dict[frozenset[str], list[str]]
    repositories: set[str]
    """The nested `.git` folders that the searches met."""


def _known(state: State) -> _Known:
    if state.secrets is None:
        state.secrets = _Known(_load(state, _LINKED), _load(state, _OTHERS), {}, set())
    return cast(_Known, state.secrets)


def _load(state: State, name: str) -> Any:
    try:
        return json.loads((state.folder / name).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}  # The next search finds those that there are now.


def _save(state: State, name: str, known: Mapping[str, object]) -> None:
    from cowtask.runner.state.places import write_durably

    write_durably(state.folder / name, json.dumps(known).encode())


def holds_secrets(state: State, path: str) -> bool:
    """Whether tasks get the file at this path of the workspace only masked, or not at all."""
    is_key = "/git-crypt/keys/" in path and "/.git/" in path
    return is_key or masks.holds_secrets(base_name(path)) or is_found(state, path)


def is_found(state: State, path: str) -> bool:
    """Whether it took a search to tell that a file holds secrets."""
    return is_linked(state, path) or path in _known(state).others


def form(state: State, path: str) -> masks.Form:
    """How a file that holds secrets is masked."""
    return "env" if is_linked(state, path) else _known(state).others.get(path, "env")


def stays_masked(state: State, old: str, new: str) -> bool:
    """Whether a file of secrets that is moved will be masked in the same way."""
    if form(state, old) == "env":
        return holds_secrets(state, new) and form(state, new) == "env"
    return base_name(old) == base_name(new) and not _examiner(state).is_exempt(new)


def follow(state: State, moves: Mapping[str, str]) -> None:
    """Remember the new paths of files that are about to be moved. The write lock is held."""
    known = _known(state).others
    new = {moves[old]: known[old] for old in moves if old in known}
    known.update(new)
    if new and not state.dry_run:
        _save(state, _OTHERS, known)


def examine(state: State, path: str) -> None:
    """Judge a file that may be newer than the last search, before a task gets to see it."""
    if not holds_secrets(state, path) and (found := _examiner(state).form(path, named=path)):
        _known(state).others[path] = found


def _examiner(state: State) -> "Examiner":
    from cowtask.runner.state.secret_search import Examiner

    return Examiner(state)


def linked_from(state: State, path: str) -> list[str]:
    """The files that `path` is, or once was, a link to."""
    return [target for target, links in _known(state).links.items() if path in links]


def last_found(state: State) -> list[str]:
    """The files of secrets as of the last search, which may have gone since."""
    return state.cache.get(_FOUND) or []


def behind(state: State, path: str) -> str:
    """The file that an edit of `path` changes: its target, if it is a `.env` that is a symlink."""
    if not (targets := linked_from(state, path)):
        return path
    from cowtask.runner.state.secret_search import link_target

    return target if (target := link_target(state, path) or "") in targets else path


def is_linked(state: State, path: str) -> bool:
    """Whether a `.env` is, or once was, a link to this file."""
    return path in _known(state).links


def find(state: State, tops: Collection[str] = ("",), *, dry_run: bool = False) -> list[str]:
    """The regular files at or under `tops` that hold secrets now. The write lock is held."""
    from cowtask.runner.state.secret_search import Search, is_under, regular_file

    known, key = _known(state), frozenset(tops)
    paths = known.searches.get(frozenset(("",)), known.searches.get(key))
    if paths is None:
        search, dry_run = Search(state, key), dry_run or state.dry_run
        links = search.links()
        known.repositories.update(search.repositories)
        named = {path for path in links if masks.holds_secrets(base_name(path))}
        _remember_links(state, links, dry_run)
        _remember_others(state, dict(search.others()), search.examiner, dry_run)
        paths = sorted(p for p in {*named, *known.links, *known.others} if regular_file(state, p))
        known.searches[key] = paths
        if paths != last_found(state):
            state.cache.put(_FOUND, paths)
    return [path for path in paths if is_under(path, key)]


def git_crypt_keys(state: State, tops: Collection[str]) -> list[str]:
    """The keys of the repositories in these folders. No mask can stand for one."""
    find(state, tops)
    folders = {path for path in _known(state).repositories if any(within(path, t) for t in tops)}
    folders.update(top for top in tops if "/.git/" in f"{top}/")
    keys: list[str] = []
    for folder in folders:
        if os.path.islink(state.root / folder):
            continue
        for inner, subfolders, names in os.walk(state.root / folder):
            path = os.path.relpath(inner, state.root)
            if path.endswith("/git-crypt/keys"):
                keys += (join(path, name) for name in names)
            # Submodules and worktrees have keys of their own. The rest of a repository has none.
            if "HEAD" in names:
                subfolders[:] = {"git-crypt", "modules", "worktrees"}.intersection(subfolders)
    return keys


def _remember_links(state: State, links: dict[str, set[str]], dry_run: bool) -> None:
    known = _known(state).links
    new = {path: found for path, found in links.items() if found.difference(known.get(path, ()))}
    known.update({path: sorted(found.union(known.get(path, ()))) for path, found in new.items()})
    if new and not dry_run:
        _save(state, _LINKED, known)


def _remember_others(
    state: State, found: dict[str, masks.Form], examiner: "Examiner", dry_run: bool
) -> None:
    """A file is forgotten only once git tracks it, or the user makes an exception of it."""
    known = _known(state).others
    now = {path: was for path, was in known.items() if not examiner.is_exempt(path)} | found
    known.clear()
    known.update(now)
    if not dry_run and now != _load(state, _OTHERS):
        _save(state, _OTHERS, now)
