"""Masks: replacing the secrets of a file by placeholders, and putting the values back.

A mask is a marker, the variable's name, a tag of the file and a tag of the place in it. Nothing in
it comes from the value, so a secret that the user rotates changes nothing in the masked file. It
needs no quotes in a shell or a URL. Paths are relative to the workspace.
"""

import os
import re
from bisect import bisect
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Literal

from cowtask import lazy
from cowtask.lazy import NamedTuple
from cowtask.runner.errors import TaskError
from cowtask.runner.secrets.guess import (
    is_harmless,
    is_harmless_setting,
    keys_in,
    may_hold_secret,
    passwords_of,
    secret_part,
)

if TYPE_CHECKING:
    from cowtask.runner.secrets.spans import Span

Form = Literal["env", "settings", "netrc", "literals", "whole"]
"""How a file is read for its secrets. One that is secret as a whole is withheld."""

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


class DamagedMaskError(TaskError):
    """A mask cannot be turned back into the user's value."""

    kind = "mask"


def holds_secrets(name: str) -> bool:
    """Whether a file of this base name is masked: `.env`, `.env.*`, `*.env` or `.envrc`."""
    name = name.lower()
    if ".env" not in name:
        return False
    named = name.endswith(".env") or name.startswith((".env.", ".envrc.")) or name == ".envrc"
    return named and not is_example(name)


def is_example(name: str) -> bool:
    return not _EXAMPLES.isdisjoint(name.replace("-", ".").replace("_", ".").split("."))


def mask(path: str, data: bytes, form: Form = "env") -> bytes:
    """`data` with each secret replaced by its mask. Masks that are already there stay."""
    if form == "whole":
        return stand_in(path)
    edits = [(secret.start, secret.end, secret.mask) for secret in find_secrets(path, data, form)]
    return splice(data, edits)[0]


def stand_in(path: str) -> bytes:
    """What a task finds in a withheld file. With no file, a tool might make a new key or state."""
    return make_mask(path, b"withheld", "whole") + b"\n"


def unmask(path: str, masked: bytes, real: bytes, form: Form = "env") -> bytes:
    """`masked` with each mask replaced by the value that it has in `real`, the user's file."""
    return real if masked == mask(path, real, form) else _restore(path, masked, real, form)


def contains_mask(data: bytes) -> bool:
    """Whether `data` holds a mask of any file."""
    return bool(masks_in(data))


def secrets_in(path: str, data: bytes, form: Form = "env") -> set[tuple[bytes, bytes]]:
    """The names and values that are masked in a file, also as a loader would export them.

    The password of a connection string is given by itself too.
    """
    if form == "whole":
        words = data.split(maxsplit=1)
        is_token = len(words) == 1 and len(data) <= _LONGEST_TOKEN and data.isascii()
        return {(b"key", key) for key in (words if is_token else keys_in(data))}
    found = (each for each in find_secrets(path, data, form) if each.span.kind == "value")
    written = set()
    for _, start, end, span in found:
        passwords = passwords_of(span.name, data[span.start : span.end])
        written |= {(span.name, value) for value in (data[start:end], *passwords)}
    return written | {(name, value.replace(b"\\n", b"\n")) for name, value in written}


def variables_in(data: bytes, *, colons: bool) -> dict[str, str]:
    """What a loader sets from a file, before it expands references. Some accept `colons`."""
    found = (each.span for each in _candidates("", data, "env", whole_lines=not colons))
    return {
        span.name.decode(): os.fsdecode(data[span.start : span.end])
        for span in found
        if span.kind == "value" and not span.commented and b"\0" not in data[span.start : span.end]
    }


# What a mask looks like.

MARKER = b"cowtask-mask-"
STAND_IN_SIZE = len(MARKER) + len("withheld-") + 17
"""With two tags of 8 digits, and a line end."""
TAG_LENGTH = 8

_MASK = lazy.pattern(MARKER + rb"\w{1,80}-(?P<file>[0-9a-f]{8})[0-9a-f]{8}")


def tag(text: str) -> bytes:
    """A checksum that tells masks apart and reveals damage. It need not resist forgery."""
    from zlib import crc32

    return b"%08x" % crc32(os.fsencode(text))


def make_mask(path: str, name: bytes, place: str) -> bytes:
    """The mask for what stands at `place` in the file at `path`."""
    return b"%b%b-%b%b" % (MARKER, re.sub(rb"\W", b"_", name[:80]), tag(path), tag(place))


def masks_in(data: bytes) -> list[bytes]:
    """Every mask in `data`."""
    return [found[0] for found in _MASK.finditer(data)]


def retagged(data: bytes, origins: Iterable[str], path: str) -> bytes:
    """`data` with the masks of the files `origins` turned into those of the file at `path`."""
    tags = set(map(tag, origins))

    def turn(found: re.Match[bytes]) -> bytes:
        front, place = found[0][: -2 * TAG_LENGTH], found[0][-TAG_LENGTH:]
        return front + tag(path) + place if found["file"] in tags else found[0]

    return _MASK.sub(turn, data) if tags else data


def foreign_masks(path: str, data: bytes) -> list[bytes]:
    """The masks in `data` that were made for another file than `path`."""
    return [found[0] for found in _MASK.finditer(data) if found["file"] != tag(path)]


# Finding the secrets of a file.

# Shorter values turn up in ordinary words.
_TELLING_LENGTH = 6
_LONGEST_TOKEN = 4096

_SHELL_LINE = lazy.pattern(
    rb"(?!.*\w=)(?:(?:use|layout|dotenv\w*|source\w*|watch_\w+|\w*(?:PATH|path)_add|strict_env"
    rb"|eval|export|unset|if|elif|then|else|fi)\b.*|[{}])"
)


class Secret(NamedTuple):
    """Bytes to hide, within `span`, and the mask that stands for them."""

    mask: bytes
    start: int
    end: int
    span: "Span"


def find_secrets(path: str, data: bytes, form: Form = "env") -> list[Secret]:
    """The secrets of a file, in order. The usual commands of an `.envrc` are none."""
    name = os.path.basename(path).lower()
    # A file of any other name is the target of a link, which may be an `.envrc`.
    shell = name.startswith(".envrc") or ".env" not in name
    # Variables can hold anything, while a tool's settings are known to be mostly harmless.
    is_tools = form in ("settings", "netrc")
    harmless = is_harmless_setting if is_tools else is_harmless
    found = []
    remarks = []
    for secret in _candidates(path, data, form):
        span, text = secret.span, data[secret.start : secret.end]
        if MARKER in text:
            continue
        if span.kind == "value":
            if not harmless(span.name, text):
                start, end = secret_part(text)
                found.append(secret._replace(start=span.start + start, end=span.start + end))
        elif span.kind == "comment" or is_tools or (shell and _SHELL_LINE.fullmatch(text)):
            remarks.append(secret)
        else:
            found.append(secret)
    values = {data[s.start : s.end] for s in found if s.end - s.start >= _TELLING_LENGTH}
    found += [remark for remark in remarks if _reveals(data[remark.start : remark.end], values)]
    return sorted(found, key=lambda secret: secret.start)


def _candidates(
    path: str, data: bytes, form: Form, *, whole_lines: bool = False
) -> Iterator[Secret]:
    """Each span with the mask that it would get.

    Open tasks hold masks that count `NAME: value` as a line. So it still counts as one, and its
    parts are counted apart from all else.
    """
    from cowtask.runner.secrets import spans

    seen: Counter[tuple[bytes, bool | str]] = Counter()

    def counted(span: "Span", group: bool | str) -> Secret:
        label = span.name or span.kind.encode()
        seen[label, group] += 1
        place = f"{os.fsdecode(label)} {seen[label, group]} {group}"
        return Secret(make_mask(path, label, place), span.start, span.end, span)

    for span in spans.READERS[form](data):
        whole = counted(span, span.commented)
        parts = [] if whole_lines or form != "env" else spans.with_colon(data, span)
        yield from [counted(part, "colon") for part in parts] or [whole]


def _reveals(text: bytes, values: Collection[bytes]) -> bool:
    return may_hold_secret(text) or any(value in text for value in values)


def splice(data: bytes, edits: list[tuple[int, int, bytes]]) -> tuple[bytes, list[int]]:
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


# Putting the user's values back into a file that the task edited.

_MASK_OR_REMAINS = lazy.pattern(rb"(?i)cowtask[-_]mask[\w-]*")
_NEEDS_NO_QUOTES = lazy.pattern(rb"[\w./:@%+=,-]*")


def _restore(path: str, masked: bytes, real: bytes, form: Form) -> bytes:
    """Splice the values of `real` in for the masks, or refuse the whole file."""
    known = {secret.mask: secret for secret in find_secrets(path, real, form)}
    if form == "env":
        masked = _with_lines_opened(path, masked, real, known.values())
    places = (each.span for each in _candidates(path, masked, form))
    values = {(span.start, span.end): span for span in places if span.kind == "value"}
    users_own = set(_MASK_OR_REMAINS.findall(real))
    edits = []
    for found in _MASK_OR_REMAINS.finditer(masked):
        if secret := known.get(found[0]):
            edits.append(_restoring(path, found, values.get(found.span()), secret, real))
        elif found[0] not in users_own:
            raise _damaged(path, masked, found.start(), _fault(path, found[0]))
    _check_fronts(path, masked, known)
    result, starts = splice(masked, edits)
    # Under a harmless name, the next task or a checkpoint's diff would show the value.
    hidden = [(0, 0), *map(_with_quotes, find_secrets(path, result, form))]
    for (at, _, value), start in zip(edits, starts, strict=True):
        _, high = hidden[bisect(hidden, (start, len(result))) - 1]
        if high < start + len(value):
            raise _damaged(path, masked, at, "stands where its value would no longer be masked")
    return result


def _with_lines_opened(path: str, masked: bytes, real: bytes, secrets: Collection[Secret]) -> bytes:
    """Turn the older masks of whole `NAME: value` lines into those lines as they are masked now."""
    if MARKER + b"line-" not in masked:
        return masked
    from cowtask.runner.secrets import spans

    opened = {}
    for whole, start, end, span in _candidates(path, real, "env", whole_lines=True):
        if whole in masked and spans.with_colon(real, span):
            edits = [
                (s.start - start, s.end - start, s.mask) for s in secrets if start <= s.start < end
            ]
            opened[whole] = splice(real[start:end], edits)[0]
    return _MASK_OR_REMAINS.sub(lambda found: opened.get(found[0], found[0]), masked)


def _restoring(
    path: str, found: re.Match[bytes], place: "Span | None", secret: Secret, real: bytes
) -> tuple[int, int, bytes]:
    """The edit that puts a value back. `place` is set if the mask is a variable's whole value."""
    value = real[secret.start : secret.end]
    if len(value.splitlines()) > 1 and (place is None or place.commented):
        raise _damaged(path, found.string, found.start(), "needs several lines, and has one")
    if place is None or _NEEDS_NO_QUOTES.fullmatch(value):
        return found.start(), found.end(), value
    # The task chose its quotes without seeing the value. The user's are known to fit it.
    low, high = _with_quotes(secret)
    return place.start - len(place.quote), place.end + len(place.quote), real[low:high]


def _with_quotes(secret: Secret) -> tuple[int, int]:
    whole = (secret.start, secret.end) == (secret.span.start, secret.span.end)
    margin = len(secret.span.quote) if whole else 0
    return secret.start - margin, secret.end + margin


def _check_fronts(path: str, masked: bytes, known: dict[bytes, Secret]) -> None:
    """Find masks whose front was damaged, by their tags."""
    by_tags = {whole[-2 * TAG_LENGTH :]: whole for whole in known}
    for tags in re.finditer(tag(path) + b"[0-9a-f]" * TAG_LENGTH, masked):
        if not masked.endswith(by_tags.get(tags[0], b""), 0, tags.end()):
            raise _damaged(path, masked, tags.start(), "is damaged")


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
