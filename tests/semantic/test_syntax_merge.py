"""Merges inside a line or list. The examples are in `merges.txt`."""

import re
from pathlib import Path

import pytest

from cowtask.semantic import merge

EXAMPLES = re.findall(
    r"(?ms)^== (\w+) (\S+)\n(.*?\n)(?=\n== |\Z)",
    Path(__file__).with_name("merges.txt").read_text(),
)
MERGES, CONFLICTS = (
    [(path, text) for kind, path, text in EXAMPLES if kind == wanted]
    for wanted in ("merges", "conflicts")
)


def versions(template):
    def choices(found):
        base, ours, theirs, *merged = found[1].split("¦")
        return [base, ours, theirs, *(merged or [theirs if ours == base else ours])]

    return [
        re.sub("(?s)«(.*?)»", lambda found, n=n: choices(found)[n], template).encode()
        for n in range(4)
    ]


@pytest.mark.parametrize(("path", "template"), MERGES, ids=[path for path, _ in MERGES])
def test_merges(path, template):
    base, ours, theirs, expected = versions(template)
    result = merge(path, base, ours, theirs)
    assert (result.content or result.conflicts) == expected
    other_way = merge(path, base, theirs, ours).content
    assert sorted(re.findall(rb"\S", other_way)) == sorted(re.findall(rb"\S", expected))


@pytest.mark.parametrize(("path", "template"), CONFLICTS, ids=[path for path, _ in CONFLICTS])
def test_stays_a_conflict(path, template):
    base, ours, theirs, _ = versions(template)
    assert merge(path, base, ours, theirs).content is None
    assert merge(path, base, theirs, ours).content is None


@pytest.mark.parametrize(("path", "template"), MERGES[::7], ids=[path for path, _ in MERGES[::7]])
def test_a_file_saved_on_windows_merges_alike(path, template):
    mark = b"" if path.endswith(".toml") else b"\xef\xbb\xbf"
    *saved, expected = (mark + text.replace(b"\n", b"\r\n") for text in versions(template))
    assert merge(path, *saved).content == expected
