"""Keys that can be told by their shape alone."""

import re
from collections.abc import Iterator

# A literal prefix lets a search skip ahead, and bounded repeats keep it linear.
_SHAPES = (
    (b"-----BEGIN ", rb"[A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----[^-]{0,20}?[\w+/:, -]{20,80}"),
    (b"AKIA", rb"[A-Z2-7]{16}\b"),
    (b"ASIA", rb"[A-Z2-7]{16}\b"),
    (b"AIza", rb"[\w-]{35}"),
    (b"AGE-SECRET-KEY-1", rb"[A-Z0-9]{58}"),
    (b"GOCSPX-", rb"[\w-]{28}"),
    (b"SG.", rb"[\w-]{22}\.[\w-]{43}"),
    (b"dop_v1_", rb"[0-9a-f]{64}"),
    (b"gh", rb"[pousr]_[A-Za-z0-9]{36}"),
    (b"github_pat_", rb"\w{40,100}"),
    (b"glpat-", rb"[\w-]{20}"),
    (b"hf_", rb"[A-Za-z]{34}\b"),
    (b"hooks.slack.com/services/", rb"T\w{8,12}/B\w{8,12}/\w{24}"),
    (b"npm_", rb"[A-Za-z0-9]{36}\b"),
    (b"pypi-AgE", rb"[\w-]{50}"),
    (b"rk_live_", rb"[A-Za-z0-9]{20,100}"),
    (b"sk_live_", rb"[A-Za-z0-9]{20,100}"),
    (b"sk-", rb"(?:(?:ant|proj|svcacct|or)-[\w-]{20,200}|[A-Za-z0-9]{32,100})"),
    (b"xox", rb"[abeprs]-[0-9]{1,14}-[A-Za-z0-9-]{10,100}"),
)


def keys_in(data: bytes) -> Iterator[bytes]:
    """Each private key, or token of a well-known service, in `data`."""
    for prefix, rest in _SHAPES:
        if prefix not in data:
            continue
        literal = re.escape(prefix)
        for key in re.findall(literal + rb"(?<![A-Za-z0-9+]" + literal + b")" + rest, data):
            if b"EXAMPLE" not in key and b"xxxxxxxx" not in key.lower():
                yield key
