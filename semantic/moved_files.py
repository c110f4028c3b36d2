"""Moves between files: of symbols, and of whole files that were also edited."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

from .values import Labels, is_binary

# The share of both files' text that must be the same. Git asks for as much.
_LIKENESS = 0.5
# A line that more files have, such as a licence's, says nothing about any of them.
_COMMON_LINE = 8
# Nor do the comments that a file begins with.
_HEADER = rb"\A(?:\s*(?:(?:#|//|--).*\n|/\*(?s:.*?)\*/))*"


def link_moves(labels: Mapping[str, Labels]) -> dict[str, Labels]:
    """Shows a symbol that left one file and came unchanged to one other as moved, at both ends."""
    ends: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for path, file in labels.items():
        for index, symbol in enumerate(file.symbols):
            if symbol.fingerprint and symbol.change in ("created", "deleted"):
                ends[symbol.fingerprint].append((path, index))
    symbols = {path: list(file.symbols) for path, file in labels.items()}
    for places in ends.values():
        if len(places) != 2:
            continue
        (target, j), (source, i) = sorted(places, key=lambda at: symbols[at[0]][at[1]].change)
        old, new = symbols[source][i], symbols[target][j]
        if source != target and old.change != new.change:
            old_name = old.name if old.name != new.name else None
            symbols[source][i] = old._replace(change="moved", new_path=target)
            symbols[target][j] = new._replace(change="moved", old_path=source, old_name=old_name)
    return {path: file._replace(symbols=tuple(symbols[path])) for path, file in labels.items()}


def pair_files(deleted: Mapping[str, bytes], created: Mapping[str, bytes]) -> dict[str, str]:
    """Maps a created path to the deleted one that it clearly came from.

    Candidates come from an index of rare lines, so the time is linear.
    """
    if not deleted or not created:
        return {}
    olds = {path: _lines(data) for path, data in deleted.items()}
    news = {path: _lines(data) for path, data in created.items()}
    spread = [Counter(line for lines in side.values() for line in lines) for side in (olds, news)]
    common = {line for counts in spread for line, count in counts.items() if count > _COMMON_LINE}
    index: dict[int, list[str]] = defaultdict(list)
    for path, lines in olds.items():
        for line in lines.keys() - common:
            index[line].append(path)
    offers: dict[str, list[tuple[tuple[float, bool], str]]] = defaultdict(list)
    bids: dict[str, list[tuple[tuple[float, bool], str]]] = defaultdict(list)
    for new, lines in news.items():
        votes = Counter(old for line in lines for old in index.get(line, ()))
        for old, _ in votes.most_common(_COMMON_LINE):
            same_name = old.rpartition("/")[2] == new.rpartition("/")[2]
            # Under another name, boilerplate is no evidence.
            likeness = _likeness(olds[old], lines, set() if same_name else common)
            if likeness >= _LIKENESS:
                offers[new].append(((likeness, same_name), old))
                bids[old].append(((likeness, same_name), new))
    best = {new: _clear_best(candidates) for new, candidates in offers.items()}
    return {new: old for new, old in best.items() if old and _clear_best(bids[old]) == new}


def _lines(data: bytes) -> dict[int, int]:
    """The bytes that each distinct line takes up, by its hash."""
    weights: dict[int, int] = defaultdict(int)
    if not is_binary(data):
        for line in filter(
            None, map(bytes.strip, (re.sub(_HEADER, b"", data) or data).splitlines())
        ):
            weights[hash(line)] += len(line)
    return weights


def _likeness(old: dict[int, int], new: dict[int, int], ignored: set[int]) -> float:
    shared = sum(min(old[line], new[line]) for line in old if line in new and line not in ignored)
    sizes = (sum(n for line, n in side.items() if line not in ignored) for side in (old, new))
    return shared / max(sizes)


def _clear_best(candidates: list[tuple[tuple[float, bool], str]]) -> str | None:
    first, *rest = sorted(candidates, reverse=True)
    return None if rest and rest[0][0] == first[0] else first[1]
