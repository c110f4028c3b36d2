"""Markers stand only around the conflicts that remain."""

import pytest

from cowtask.semantic import merge, merge_partly


def module(names, limit, members):
    return f"from a import {names}\n\nLIMIT = {limit}\n\nKINDS = {{{members}}}\n".encode()


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_the_other_conflicts_are_merged(end):
    versions = module("b", 1, "1"), module("b, d", 2, "1, 2"), module("b, c", 3, "1, 3")
    result = merge_partly("a.py", *(each.replace(b"\n", end) for each in versions))
    assert (result.content, result.conflicts) == (None, ("both changed line 3",))
    assert result.marked == (
        b"from a import b, c, d\n\n<<<<<<< ours\nLIMIT = 2\n=======\nLIMIT = 3\n>>>>>>> theirs\n\n"
        b"KINDS = {1, 2, 3}\n"
    ).replace(b"\n", end)


@pytest.mark.parametrize(
    "versions",
    [
        (module("b", 1, "1"), module("b, d", 1, "1, 2"), module("b, c", 1, "1, 3")),
        (module("b", 1, "1"), module("b as c", 2, "1"), module("b as d", 3, "1")),
        # Their new use needs the import that ours removed.
        (module("b, c", 1, "1"), module("b", 1, "1, 2"), module("b, c, d", 1, "1, c")),
        (module("b, c", 1, "1"), module("b", 2, "1, 2"), module("b, c, d", 3, "1, c")),
    ],
)
def test_it_is_the_plain_merge_if_all_or_nothing_can_be_settled(versions):
    assert merge_partly("a.py", *versions) == merge("a.py", *versions)
