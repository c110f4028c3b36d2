"""The merge of three texts, and the proof that its text says what the merged tree does."""

from collections import Counter
from collections.abc import Iterator

from ..languages import Language
from ..nodes import BOM
from .guesses import is_module_a_guess, is_order_a_guess, is_version_a_guess
from .layout import share_indent
from .merger import Merger
from .orders import ORDERS
from .reading import read_tree
from .tree import MARGIN, GuessError, Node, RefusedError, TreeMerge, Writer, changed


def attempt(language: Language, path: str, *versions: bytes) -> TreeMerge | None:
    try:
        return merge_trees(language, path, *versions)
    except GuessError:
        return TreeMerge(None, [], was_sorted=False)
    except RefusedError:
        return None


def merge_trees(language: Language, path: str, *versions: bytes) -> TreeMerge:
    """Raises `RefusedError`. The versions are the base, ours and theirs."""
    if language.name not in ORDERS:
        raise RefusedError("no rules for the language")
    has_bom = changed(*(data.startswith(BOM) for data in versions))
    are_crlf = [0 < data.count(b"\n") == data.count(b"\r\n") for data in versions]
    texts = [
        (data.replace(b"\r\n", b"\n") if is_crlf else data).removeprefix(BOM)
        for data, is_crlf in zip(versions, are_crlf, strict=True)
    ]
    try:
        trees = [read_tree(language, path, text) for text in texts]
        if is_order_a_guess(trees) or is_version_a_guess(trees):
            raise GuessError
        if is_module_a_guess(trees):
            raise RefusedError("a new name from a module that was replaced")
        share_indent(*trees)
        merger = Merger(*trees)
        merged = merger.merge()
        written = Writer(merged)
        if list(_outline(read_tree(language, path, written.text))) != list(_outline(merged)):
            raise RefusedError("reads back as something else")
        _check_sums(*trees, merged, emptied=merger.emptied)
    except RecursionError:
        raise RefusedError("nested too deeply") from None
    text = written.text
    if changed(*are_crlf):
        text = text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    return TreeMerge(BOM * has_bom + text, written.new_lines, merger.was_sorted)


def _outline(root: Node) -> Iterator[object]:
    """The nodes and their tokens. Which node a comment hangs on is the grammar's whim."""
    for node in root.walk():
        if node.text:
            yield node.text.replace(MARGIN, b"").split() if node.is_comment else node.text
        elif node.kind != "preamble":
            yield node.kind, sum(not entry.node.is_comment for entry in node.entries)


def _check_sums(*roots: Node, emptied: list[Node]) -> None:
    """No token may come or go more often than the two sides together made it."""
    base, ours, theirs, merged = (
        Counter(
            word
            for node in nodes
            for token in node.tokens()
            if token.is_named
            for word in token.meaning.replace(MARGIN, b"").split()
        )
        for nodes in (*([root] for root in roots[:3]), [roots[3], *emptied])
    )
    for word in {*base, *ours, *theirs, *merged}:
        a, b, got = (count[word] - base[word] for count in (ours, theirs, merged))
        # A change that both made counts once, so the sum is only one of the bounds.
        if not min(a, b, a + b) <= got <= max(a, b, a + b):
            raise RefusedError(f"the count of {word!r} is off")
