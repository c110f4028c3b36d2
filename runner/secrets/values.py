"""Finding the secrets of one `.env` file, each under a name that outlasts edits around it."""

import os
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from cowtask.runner.secrets.dotenv import Span, spans
from cowtask.runner.secrets.guess import is_harmless, may_hold_secret, secret_part
from cowtask.runner.secrets.lazy import lazy
from cowtask.runner.secrets.tags import MARKER, make_mask

# Shorter values turn up in ordinary words.
_TELLING_LENGTH = 6

_shell_line = lazy(
    rb"(?!.*\w=)(?:(?:use|layout|dotenv\w*|source\w*|watch_\w+|\w*(?:PATH|path)_add|strict_env"
    rb"|eval|export|unset|if|elif|then|else|fi)\b.*|[{}])"
)


class Secret(NamedTuple):
    """Bytes to hide, within `span`, and the mask that stands for them."""

    mask: bytes
    start: int
    end: int
    span: Span


def find_secrets(path: str, data: bytes) -> list[Secret]:
    """The secrets of a file, in order. The usual commands of an `.envrc` are none."""
    name = os.path.basename(path).lower()
    # A file of any other name is the target of a link, which may be an `.envrc`.
    shell = name.startswith(".envrc") or ".env" not in name
    found = []
    remarks = []
    seen: Counter[tuple[bytes, bool]] = Counter()
    for span in spans(data):
        text = data[span.start : span.end]
        label = span.name or span.kind.encode()
        seen[label, span.commented] += 1
        place = f"{label.decode()} {seen[label, span.commented]} {span.commented}"
        secret = Secret(make_mask(path, label, place), span.start, span.end, span)
        if MARKER in text:
            continue
        if span.kind == "value":
            if not is_harmless(span.name, text):
                start, end = secret_part(text)
                found.append(secret._replace(start=span.start + start, end=span.start + end))
        elif span.kind == "comment" or (shell and _shell_line().fullmatch(text)):
            remarks.append(secret)
        else:
            found.append(secret)
    values = {data[s.start : s.end] for s in found if s.end - s.start >= _TELLING_LENGTH}
    found += [remark for remark in remarks if _tells(data[remark.start : remark.end], values)]
    return sorted(found, key=lambda secret: secret.start)


def _tells(text: bytes, values: Collection[bytes]) -> bool:
    return may_hold_secret(text) or any(value in text for value in values)
