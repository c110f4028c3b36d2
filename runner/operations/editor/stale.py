"""Telling which version of a file a save began from.

An editor keeps the text that it read while the folder follows the agent. Taken as it is, its next
save would undo all that the agent has written since. Nothing but the text says what the editor had
read, so a save is judged by that.
"""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from cowtask.runner.apply.merge import SYNC_SIDES, markers
from cowtask.runner.state.shown import Version
from cowtask.semantic import is_binary
from cowtask.semantic.lines import Edit, count_changes, edits, split

_ALIKE = 0.6
_COMPARED_BYTES = 2000
_AROUND_THE_SAVE = re.compile(rb"(?ms)^%s\r?\n.*?^=======\r?\n|^%s\r?\n" % markers(SYNC_SIDES))


def starting_point(saved: bytes, shown: bytes, versions: Iterable[Version]) -> bytes:
    """An earlier version, if the save is nearer to that and has no trace of what came after it."""
    # A save without the task's side of a conflict has resolved it, and is not from before it.
    own_side = _AROUND_THE_SAVE.sub(b"", shown)
    earlier = [each for each in versions if each.contents not in (shown, own_side)]
    earlier = [each for each in earlier if not is_binary(each.contents)]
    # To save exactly an earlier version is to go back to it.
    if not earlier or is_binary(saved) or any(each.contents == saved for each in earlier):
        return shown
    best, least = shown, min(sum(count_changes(text, saved)) for text in {shown, own_side})
    for each in earlier:
        distance = sum(count_changes(each.contents, saved))
        if distance < least and not _has_seen(saved, shown, each):
            best, least = each.contents, distance
    return best


def _has_seen(saved: bytes, shown: bytes, earlier: Version) -> bool:
    old = earlier.contents
    added = {line for line in split(shown) if line.strip()}.difference(split(old))
    if not added.isdisjoint(split(saved)):
        return True
    if earlier.raced:
        return False
    # The user may have reworded each of the new lines.
    mine = edits(old, saved)
    return all(any(_rewords(edit, theirs) for edit in mine) for theirs in edits(old, shown))


def _rewords(mine: Edit[bytes], theirs: Edit[bytes]) -> bool:
    if mine.start > theirs.stop or theirs.start > mine.stop:
        return False
    one, other = (b"".join(edit.new)[:_COMPARED_BYTES] for edit in (mine, theirs))
    return SequenceMatcher(None, one, other, autojunk=False).ratio() >= _ALIKE
