"""Putting the user's values back into a masked file that the task edited."""

import re
from bisect import bisect

from cowtask.runner.secrets.dotenv import Span, spans, splice
from cowtask.runner.secrets.lazy import lazy
from cowtask.runner.secrets.masks import DamagedMaskError
from cowtask.runner.secrets.tags import TAG_LENGTH, foreign_masks, masks_in, tag
from cowtask.runner.secrets.values import Secret, find_secrets

_mask_or_remains = lazy(rb"(?i)cowtask[-_]mask[\w-]*")
_needs_no_quotes = lazy(rb"[\w./:@%+=,-]*")


def restore(path: str, masked: bytes, real: bytes) -> bytes:
    """Splice the values of `real` in for the masks, or refuse the whole file."""
    known = {secret.mask: secret for secret in find_secrets(path, real)}
    values = {(span.start, span.end): span for span in spans(masked) if span.kind == "value"}
    users_own = set(_mask_or_remains().findall(real))
    edits = []
    for found in _mask_or_remains().finditer(masked):
        if secret := known.get(found[0]):
            edits.append(_restoring(path, found, values.get(found.span()), secret, real))
        elif found[0] not in users_own:
            raise _damaged(path, masked, found.start(), _fault(path, found[0]))
    _check_no_stump(path, masked, known)
    result, starts = splice(masked, edits)
    # Under a harmless name, the next task or a checkpoint's diff would show the value.
    hidden = [(0, 0), *map(_with_quotes, find_secrets(path, result))]
    for (at, _, value), start in zip(edits, starts, strict=True):
        _, high = hidden[bisect(hidden, (start, len(result))) - 1]
        if high < start + len(value):
            raise _damaged(path, masked, at, "stands where its value would no longer be masked")
    return result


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
    by_tags = {whole[-2 * TAG_LENGTH :]: whole for whole in known}
    for stump in re.finditer(tag(path) + b"[0-9a-f]" * TAG_LENGTH, masked):
        if not masked.endswith(by_tags.get(stump[0], b""), 0, stump.end()):
            raise _damaged(path, masked, stump.start(), "is damaged")


def _fault(path: str, text: bytes) -> str:
    if masks_in(text) != [text]:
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
