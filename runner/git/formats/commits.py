"""The text of a commit, apart from its tree and parents."""

import re
from collections.abc import Sequence

from cowtask.lazy import NamedTuple


class CommitText(NamedTuple):
    """`author` and `committer` each hold a name, an email address and a time."""

    author: bytes
    committer: bytes
    message: bytes
    encoding: bytes = b""

    @classmethod
    def parse(cls, data: bytes) -> "CommitText":
        """A signature and other headers are dropped, since they would not hold for a new commit."""
        header, _, message = data.partition(b"\n\n")
        fields = dict(re.findall(rb"(?m)^(author|committer|encoding) (.*)$", header)[::-1])
        return cls(fields[b"author"], fields[b"committer"], message, fields.get(b"encoding", b""))

    def render(self, tree: str, parents: Sequence[str]) -> bytes:
        lines = [f"tree {tree}".encode(), *(f"parent {oid}".encode() for oid in parents)]
        lines += [b"author " + self.author, b"committer " + self.committer]
        lines += [b"encoding " + self.encoding] if self.encoding else []
        return b"\n".join([*lines, b"", self.message])
