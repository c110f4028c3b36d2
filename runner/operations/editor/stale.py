"""Telling which version of a file a save began from.

An editor keeps the text that it read while the folder follows the agent. Taken as it is, its next
save would undo all that the agent has written since. Nothing but the text says what the editor had
read, so a save is judged by that.
"""

from collections.abc import Sequence
from difflib import SequenceMatcher

from cowtask import lazy
from cowtask.runner.apply.merge import SYNC_SIDES, markers
from cowtask.runner.state.shown import VERSIONS_KEPT, Version
from cowtask.semantic import is_binary
from cowtask.semantic.lines import Edit, count_changes, edits, split

_ALIKE = 0.6
_COMPARED_BYTES = 2000
_AROUND_THE_SAVE = lazy.pattern(rb"(?ms)^%s\r?\n.*?^=======\r?\n|^%s\r?\n" % markers(SYNC_SIDES))


def starting_point(saved: bytes, shown: bytes, versions: Sequence[Version]) -> bytes:
    """An earlier version, if the save is nearer to that and has no trace of what came after it.

    The newest of `versions` comes first.
    """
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
    # Those between the last two were dropped, and the editor may hold any of them. A merge from
    # too early a version can only conflict, while one from too late a version undoes work.
    if len(versions) > VERSIONS_KEPT and best == versions[-2].contents and versions[-1] in earlier:
        return versions[-1].contents
    return best


def _has_seen(saved: bytes, shown: bytes, earlier: Version) -> bool:
    old = earlier.contents
    added = {line for line in split(shown) if line.strip()}.difference(split(old))
    shared = added.intersection(split(saved))
    if 2 * len(shared) > len(added):
        return True
    mine = edits(old, saved)
    meetings = [
        (theirs, [edit for edit in mine if edit.start <= theirs.stop and theirs.start <= edit.stop])
        for theirs in edits(old, shown)
    ]
    # Both may well write a line such as `else:`. It is a trace only in the same place.
    if any(shared.intersection(theirs.new, edit.new) for theirs, met in meetings for edit in met):
        return True
    if earlier.raced:
        return False
    # The user may have reworded each of the new lines.
    return all(any(_rewords(edit, theirs) for edit in met) for theirs, met in meetings)


def _rewords(mine: Edit[bytes], theirs: Edit[bytes]) -> bool:
    one, other = (b"".join(edit.new)[:_COMPARED_BYTES] for edit in (mine, theirs))
    return SequenceMatcher(None, one, other, autojunk=False).ratio() >= _ALIKE
