"""Swapping the secrets of `.env` files for masks, and back.

A mask is the marker, the variable's name, a tag of the file and a tag of the variable. Nothing in
it comes from the value, so a secret that the user rotates changes nothing in the masked file.
Paths are relative to the workspace.
"""

import os
import re
from bisect import bisect
from zlib import crc32

from ..errors import TaskError
from .dotenv import Span, spans
from .finding import MARKER, Secret, find_secrets
from .lazy import lazy

USUAL_NAMES = (
    ".env",
    ".envrc",
    ".env.local",
    *(
        f".env.{stage}{local}"
        for stage in ("development", "dev", "test", "staging", "production", "prod")
        for local in ("", ".local")
    ),
)

_EXAMPLES = frozenset(("example", "examples", "sample", "template", "tmpl", "tpl", "dist"))

_mask = lazy(MARKER + rb"\w{1,80}-(?P<file>[0-9a-f]{8})[0-9a-f]{8}")
_mask_or_remains = lazy(rb"(?i)cowtask[-_]mask[\w-]*")
_needs_no_quotes = lazy(rb"[\w./:@%+=,-]*")


class DamagedMaskError(TaskError):
    """A mask cannot be turned back into the user's value."""

    kind = "mask"


def holds_secrets(name: str) -> bool:
    """Whether a file of this base name is masked: `.env`, `.env.*`, `*.env` or `.envrc`."""
    name = name.lower()
    if ".env" not in name:
        return False
    named = name.endswith(".env") or name.startswith((".env.", ".envrc.")) or name == ".envrc"
    return named and _EXAMPLES.isdisjoint(name.replace("-", ".").replace("_", ".").split("."))


def mask(path: str, data: bytes) -> bytes:
    """`data` with each secret replaced by its mask. Masks that are already there stay."""
    edits = [(secret.start, secret.end, _mask_of(path, secret)) for secret in _secrets(path, data)]
    return _splice(data, edits)[0]


def unmask(path: str, masked: bytes, real: bytes) -> bytes:
    """`masked` with each mask replaced by the value that it has in `real`, the user's file."""
    if masked == mask(path, real):
        return real
    known = {_mask_of(path, secret): secret for secret in _secrets(path, real)}
    values = {(span.start, span.end): span for span in spans(masked) if span.kind == "value"}
    users_own = set(_mask_or_remains().findall(real))
    edits = []
    for found in _mask_or_remains().finditer(masked):
        if secret := known.get(found[0]):
            edits.append(_restoring(path, found, values.get(found.span()), secret, real))
        elif found[0] not in users_own:
            raise _damaged(path, masked, found.start(), _fault(path, found[0]))
    _check_no_stump(path, masked, known)
    result, starts = _splice(masked, edits)
    # Under a harmless name, the next task or a checkpoint's diff would show the value.
    hidden = [(0, 0), *map(_with_quotes, _secrets(path, result))]
    for (at, _, value), start in zip(edits, starts, strict=True):
        _, high = hidden[bisect(hidden, (start, len(result))) - 1]
        if high < start + len(value):
            raise _damaged(path, masked, at, "stands where its value would no longer be masked")
    return result


def contains_mask(data: bytes) -> bool:
    """Whether `data` holds a mask of any file."""
    return bool(_mask().search(data))


def masks_in(data: bytes) -> list[bytes]:
    """Every mask in `data`."""
    return [found[0] for found in _mask().finditer(data)]


def foreign_masks(path: str, data: bytes) -> list[bytes]:
    """The masks in `data` that were made for another file than `path`."""
    return [found[0] for found in _mask().finditer(data) if found["file"] != _tag(path)]


def secret_values(data: bytes) -> frozenset[bytes]:
    """The values that are masked in a `.env` file, also as a loader would export them."""
    written = {data[s.start : s.end] for s in find_secrets(data) if s.span.kind == "value"}
    return frozenset(written | {value.replace(b"\\n", b"\n") for value in written})


def _secrets(path: str, data: bytes) -> list[Secret]:
    return find_secrets(data, shell=os.path.basename(path).lower().startswith(".envrc"))


def _tag(text: str) -> bytes:
    # It tells masks apart and shows damage. It guards nothing, so a checksum will do.
    return b"%08x" % crc32(os.fsencode(text))


def _mask_of(path: str, secret: Secret) -> bytes:
    place = f"{secret.label.decode()} {secret.number} {secret.span.commented}"
    name = re.sub(rb"\W", b"_", secret.label[:80])
    return b"%b%b-%b%b" % (MARKER, name, _tag(path), _tag(place))


def _restoring(
    path: str, found: re.Match[bytes], place: Span | None, secret: Secret, real: bytes
) -> tuple[int, int, bytes]:
    """The edit that puts a value back. `place` is set if the mask is a variable's whole value."""
    value = real[secret.start : secret.end]
    if len(value.splitlines()) > 1 and (place is None or place.commented):
        raise _damaged(path, found.string, found.start(), "needs several lines, and has one")
    if place is None or _needs_no_quotes().fullmatch(value):
        return found.start(), found.end(), value
    # The task chose its quotes without seeing the value. The user's are known to fit it.
    low, high = _with_quotes(secret)
    return place.start - len(place.quote), place.end + len(place.quote), real[low:high]


def _with_quotes(secret: Secret) -> tuple[int, int]:
    whole = (secret.start, secret.end) == (secret.span.start, secret.span.end)
    margin = len(secret.span.quote) if whole else 0
    return secret.start - margin, secret.end + margin


def _check_no_stump(path: str, masked: bytes, known: dict[bytes, Secret]) -> None:
    """Find masks whose front was damaged, by their tags."""
    by_tags = {whole[-16:]: whole for whole in known}
    for stump in re.finditer(_tag(path) + b"[0-9a-f]{8}", masked):
        if not masked.endswith(by_tags.get(stump[0], b""), 0, stump.end()):
            raise _damaged(path, masked, stump.start(), "is damaged")


def _fault(path: str, text: bytes) -> str:
    if not _mask().fullmatch(text):
        return "is damaged"
    if foreign_masks(path, text):
        return "belongs to another file, or is damaged"
    return "stands for a secret that the real file no longer has, or is damaged"


def _damaged(path: str, masked: bytes, at: int, fault: str) -> DamagedMaskError:
    line = len(masked[: at + 1].splitlines())
    return DamagedMaskError(
        f"the mask on line {line} of {path} {fault}",
        hint="put the line back as it was, or remove it; `task rollback --only` restores the file",
        paths=[path],
    )


def _splice(data: bytes, edits: list[tuple[int, int, bytes]]) -> tuple[bytes, list[int]]:
    """Replace spans, given in order. Also says where each replacement starts in the result."""
    result = bytearray()
    starts = []
    at = 0
    for start, end, replacement in edits:
        result += data[at:start]
        starts.append(len(result))
        result += replacement
        at = end
    return bytes(result + data[at:]), starts
