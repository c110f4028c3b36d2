"""Labels only for the files whose symbols a rule can ask about, for a command that shows none.

The built-in rules ask whether a file no longer parses, and whether a test is gone. For most files
both can be ruled out at a fifth of the cost of their labels.
"""

from collections.abc import Iterator, Sequence

from cowtask.runner.changes.labels import Labelled, label, labels_key, unlabelled
from cowtask.runner.changes.moves import ListedChange
from cowtask.runner.patch import is_file
from cowtask.runner.policy.builtin import is_test, is_test_file, may_hold_tests, scan_content
from cowtask.runner.state.cache import remembering_failures
from cowtask.runner.state.state import State
from cowtask.semantic import Labels


def screened(state: State, items: Sequence[ListedChange]) -> list[Labelled] | None:
    """As `label`, but most have no symbols. None if that would save nothing, or may not do."""
    if any(
        rule.kinds or any(t.symbol is not None for t in rule.targets)
        for rule in state.settings.rules
    ):
        return None
    if not (plain := unlabelled(state, [item for item in items if _is_plain(state, item)])):
        return None
    found = {each.item.path: each for each in _screen(state, plain)}
    rest = label(state, [item for item in items if item.path not in found])
    if any(map(_may_lose_test, (*found.values(), *rest))):
        return None
    found.update((each.item.path, each) for each in rest)
    return [found[item.path] for item in items]


def _may_lose_test(labelled: Labelled) -> bool:
    """Whether a test that left its file is gone, or has moved, depends on all the other files."""
    path = labelled.item.path
    left = (each for each in labelled.labels.symbols if each.change == "deleted" or each.new_path)
    return any(is_test_file(path) or is_test(path, each.kind, each.name) for each in left)


def _is_plain(state: State, item: ListedChange) -> bool:
    """Whether it is a file that was created or edited in place."""
    sides = [item.after] if item.before is None else [item.before, item.after]
    readable = all(side and is_file(side) and state.store.fits(side) for side in sides)
    return readable and item.old_path is None


def _screen(state: State, items: Sequence[ListedChange]) -> list[Labelled]:
    """The answers are remembered, since a commit mostly follows a status."""
    keys = {item.path: f"screened {labels_key(item)}" for item in items}
    known = dict(zip(keys, state.cache.get_many(keys.values()), strict=True))
    for item, labels, findings in _work_out(state, [i for i in items if not known[i.path]]):
        known[item.path] = labels and labels.dumps(), findings
        if labels is None or labels.settled:
            state.cache.put(keys[item.path], known[item.path])
    return [
        Labelled(item, Labels.loads(text), findings, None)
        for item in items
        for text, findings in [known[item.path]]
        if text
    ]


def _work_out(
    state: State, items: Sequence[ListedChange]
) -> Iterator[tuple[ListedChange, Labels | None, tuple[str, ...]]]:
    """A file that may hold tests has None, as it needs all its labels."""
    if not items:
        return
    from cowtask.semantic.labels import screen_many

    findings: dict[str, tuple[str, ...]] = {}

    def contents() -> Iterator[tuple[str, bytes | None, bytes]]:
        for done, item in enumerate(items, 1):
            assert item.after
            state.observer.progress("labelling", done, len(items))
            old = item.before and state.store.read(item.before, item.path, quick=True)
            if not (old and may_hold_tests(item.path, old)):
                new = state.store.read(item.after, item.path, quick=True)
                findings[item.path] = scan_content(item.path, old, new)
                yield item.path, old, new

    with remembering_failures(state.cache):
        results = screen_many(contents())
    labels = dict(zip(findings, results, strict=True))
    yield from ((item, labels.get(item.path), findings.get(item.path, ())) for item in items)
