"""Labels for the items of a patch. They are remembered by digest, so that no parser need load."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from cowtask import semantic
from cowtask.lazy import NamedTuple, dataclass
from cowtask.runner.changes.moves import ListedChange
from cowtask.runner.patch import SYMLINK, UNKNOWN, Entry, is_file
from cowtask.runner.policy import SCAN_VERSION, scan_content
from cowtask.runner.settings.model import Verdict
from cowtask.runner.state.cache import remembering_failures
from cowtask.runner.state.state import State
from cowtask.runner.state.store import READ_LIMIT
from cowtask.runner.wording import size
from cowtask.semantic.values import EXACT, Labels, SymbolChange

if TYPE_CHECKING:
    from cowtask.semantic.references import References


@dataclass(frozen=True, kw_only=True)
class ChangedSymbol:
    """A function, section or key that changed. The top level has the name ""."""

    name: str
    kind: str
    change: str
    """created, modified, deleted, moved or renamed."""
    selector: str = ""
    """The selector, from the workspace's top, that takes this change and no other."""
    origin: str | None = None
    """Its old name if it was renamed, or its old file if it was moved here."""
    destination: str | None = None
    """The file that it was moved to."""
    marks: tuple[str, ...] = ()
    frame: bool = False
    """The top level of a new or deleted file, where no symbol can stand without it."""
    needs: tuple[str, ...] = ()
    """In a status: selectors, from the workspace's top, of the changes that define what it uses."""


@dataclass(frozen=True, kw_only=True)
class FileChange:
    """A file, symlink or empty folder that changed. Paths are relative to the workspace."""

    path: str
    change: str
    """created, modified, deleted or moved."""
    origin: str | None
    """Its old path, if it was moved."""
    kind: str | None
    """file, symlink or folder; None if it was deleted."""
    old_kind: str | None
    mode: int | None
    old_mode: int | None
    size: int
    old_size: int
    digest: str | None
    """The SHA-256 of its contents, where it has any."""
    old_digest: str | None
    fingerprint: str
    """Differs whenever this change does."""
    edited: bool
    """Whether its contents differ from before."""
    link: str | None
    """Where a symlink points."""
    binary: bool
    added: int
    removed: int
    symbols: tuple[ChangedSymbol, ...]
    marks: tuple[str, ...]
    unlabelled: str | None
    """Why it could not be outlined."""
    verdict: Verdict = "pass"
    reasons: tuple[str, ...] = ()
    merges: bool = False
    """The user has edited it too, and a commit would keep both."""
    conflicts: tuple[str, ...] = ()
    """Why a commit of it would be refused."""
    other_tasks: tuple[str, ...] = ()
    steps: tuple[int, ...] = ()
    yours: bool = False
    """In a git commit or the index: it holds work that the user had not committed."""

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path,) if self.origin is None else (self.path, self.origin)


@dataclass(frozen=True, kw_only=True)
class MovedFolder:
    path: str
    origin: str


_HEAD = 1 << 20


class Labelled(NamedTuple):
    item: ListedChange
    labels: Labels
    findings: tuple[str, ...]
    """What policy found in the added text."""
    link: str | None
    has_namesake: bool = False
    """Whether another path is named like one of its selectors."""


def _files(item: ListedChange) -> tuple[Entry | None, Entry | None]:
    """Its sides, as far as they are regular files."""
    old, new = item.before, item.after
    return old if is_file(old) else None, new if is_file(new) else None


def labels_key(item: ListedChange) -> str | None:
    old, new = (side and side.digest for side in _files(item))
    versions = f"{semantic.LABELS_VERSION}.{SCAN_VERSION}"
    return None if old == new else f"labels {versions} {old} {new} {item.path}"


def unlabelled(state: State, items: Sequence[ListedChange]) -> list[ListedChange]:
    """Those whose labels would need a parser."""
    keyed = [(key, item) for item in items if (key := labels_key(item))]
    rows = state.cache.get_many(key for key, _ in keyed)
    return [item for (_, item), row in zip(keyed, rows, strict=True) if row is None]


def label(state: State, items: Sequence[ListedChange]) -> list[Labelled]:
    known: dict[str | None, tuple[Labels, tuple[str, ...]]] = {None: (Labels(), ())}
    keys, missing = {item.path: labels_key(item) for item in items}, {}
    for item in items:
        if (key := keys[item.path]) is not None:
            if row := state.cache.get(key):
                known[key] = Labels.loads(row[0]), row[1]
            else:
                missing[key] = item
    # A program that goes on to show the lines of an unlabelled file needs the failures too.
    if missing or any(labels.reason for labels, _ in known.values()):
        with remembering_failures(state.cache):
            for key, labels, findings, _ in _work_out(state, missing):
                known[key] = labels, findings
    results = {path: known[key] for path, key in keys.items()}
    linked = semantic.link_moves({path: labels for path, (labels, _) in results.items()})
    alike = with_namesakes(path for item in items for path in item.paths)
    return [
        Labelled(
            item, linked[item.path], results[item.path][1], _link(state, item), item.path in alike
        )
        for item in items
    ]


def references(state: State, items: Sequence[ListedChange]) -> "dict[str, References | None]":
    """What each item defines and uses; None where another try could tell more.

    The same parse gives the labels, so a caller that wants both asks for these first.
    """
    from cowtask.semantic.references import References

    found: dict[str, References | None] = {}
    missing = {}
    for item in items:
        if (key := labels_key(item)) is None:
            found[item.path] = References()
        elif text := state.cache.get(_references_key(key)):
            found[item.path] = References.loads(text)
        else:
            missing[key] = item
    if missing:
        with remembering_failures(state.cache):
            for key, labels, _, own in _work_out(state, missing, with_references=True):
                own = own or References()
                found[missing[key].path] = own if labels.settled else None
                if labels.settled:
                    state.cache.put(_references_key(key), own.dumps())
    return found


def _references_key(key: str) -> str:
    from cowtask.semantic.references import VERSION

    return f"references {VERSION} {key}"


def _work_out(
    state: State, items: dict[str, ListedChange], *, with_references: bool = False
) -> "Iterator[tuple[str, Labels, tuple[str, ...], References | None]]":
    """Also remembers the labels."""
    store, findings, small = state.store, {}, []
    results: dict[str, tuple[Labels, References | None]] = {}
    for key, item in items.items():
        old, new = _files(item)
        if all(store.fits(side) for side in (old, new) if side):
            small.append(key)
            continue
        head = b""
        if new:
            with open(store.open(new, item.path), "rb") as file:
                head = file.read(_HEAD)
        unknown = old is not None and old.digest == UNKNOWN
        reason = "changed in the workspace too" if unknown else f"larger than {size(READ_LIMIT)}"
        results[key] = Labels(binary=semantic.is_binary(head), reason=reason), None
        findings[key] = scan_content(item.path, None, head)

    def contents() -> Iterator[tuple[str, bytes | None, bytes | None]]:
        for done, key in enumerate(small, 1):
            path = items[key].path
            old, new = (side and store.read(side, path, quick=True) for side in _files(items[key]))
            findings[key] = () if new is None else scan_content(path, old, new)
            state.observer.progress("labelling", done, len(small))
            yield path, old, new

    if small and with_references:
        from cowtask.semantic.labels import label_with_references

        results.update(zip(small, label_with_references(contents()), strict=True))
    elif small:
        labelled = ((labels, None) for labels in semantic.label_many(contents()))
        results.update(zip(small, labelled, strict=True))
    for key, (labels, own) in results.items():
        if labels.settled:
            state.cache.put(key, (labels.dumps(), findings[key]))
        yield key, labels, findings[key], own


def _link(state: State, item: ListedChange) -> str | None:
    if item.after and item.after.kind == SYMLINK:
        return os.fsdecode(state.store.read(item.after, item.path))
    return None


def with_namesakes(paths: Iterable[str]) -> set[str]:
    """The files of which a selector could be read as one of these paths, as `a.py::f` could."""
    return {
        path[:at]
        for path in paths
        if "::" in path
        for at in range(len(path))
        if path.startswith("::", at)
    }


def selector(path: str, part: str, *, has_namesake: bool) -> str:
    """No path lies under a file, so a slash tells the file from its namesake."""
    return f"{path}{'/' * has_namesake}::{part}"


def exact_name(item: ListedChange, symbol: SymbolChange) -> str:
    """A bare name would bring along the move of its file, or the other end of its own."""
    moved = item.old_path or symbol.old_path or symbol.new_path
    return symbol.exact or EXACT * bool(moved) + symbol.name


def described(
    labelled: Labelled, needs: Mapping[str, Sequence[str]] | None = None, **more: object
) -> FileChange:
    """`needs` has the selectors for each symbol's name."""
    item, labels, _, link, has_namesake = labelled
    old, new = item.before, item.after
    symbols = tuple(
        ChangedSymbol(
            name=symbol.name,
            kind=symbol.kind,
            change=symbol.change,
            selector=selector(item.path, exact_name(item, symbol), has_namesake=has_namesake),
            origin=symbol.old_path or symbol.old_name,
            destination=symbol.new_path,
            marks=symbol.marks,
            frame=symbol.frame,
            needs=tuple(needs.get(symbol.name, ())) if needs else (),
        )
        for symbol in labels.symbols
    )
    return FileChange(
        path=item.path,
        change=item.change,
        origin=item.old_path,
        kind=new and new.kind,
        old_kind=old and old.kind,
        mode=new and new.mode,
        old_mode=old and old.mode,
        size=new.size if new else 0,
        old_size=old.size if old else 0,
        digest=(new and new.digest) or None,
        old_digest=(old and old.digest) or None,
        fingerprint="-".join(f"{e.digest[:16]}{e.mode:o}" if e else "" for e in (old, new)),
        edited=(old and old.digest) != (new and new.digest),
        link=link,
        binary=labels.binary,
        added=labels.added,
        removed=labels.removed,
        symbols=symbols,
        marks=labels.marks,
        unlabelled=labels.reason,
        **more,  # type: ignore[arg-type]
    )
