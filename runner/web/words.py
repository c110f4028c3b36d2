"""Which words of a line changed."""

import re
from difflib import SequenceMatcher
from itertools import accumulate

from cowtask.runner.colours import Spans

_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)
_MOST_WORDS = 200
_LEAST_ALIKE = 0.4


def changed_words(old: str, new: str) -> tuple[Spans, Spans]:
    """Nothing for lines that have little in common, where marks would be noise."""
    words = _WORD.findall(old), _WORD.findall(new)
    if max(map(len, words)) > _MOST_WORDS:
        return [], []
    edits = SequenceMatcher(None, *words, autojunk=False).get_opcodes()
    alike = sum(len("".join(words[0][a:b]).strip()) for tag, a, b, _, _ in edits if tag == "equal")
    if alike < _LEAST_ALIKE * min(len(old.strip()), len(new.strip())):
        return [], []
    starts = [list(accumulate(map(len, side), initial=0)) for side in words]
    ranges = [((a, b), (c, d)) for tag, a, b, c, d in edits if tag != "equal"]

    def spans(side: int) -> Spans:
        own = (each[side] for each in ranges)
        return [(starts[side][a], starts[side][b], "word") for a, b in own if a < b]

    return spans(0), spans(1)
