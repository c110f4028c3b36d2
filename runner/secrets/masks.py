"""Swapping the secrets of `.env` files for masks, and back. Paths are relative to the workspace.

Every status asks `holds_secrets` and few need more, so the parser loads on first use.
"""

from cowtask.runner.errors import TaskError
from cowtask.runner.secrets.tags import masks_in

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
    return named and _EXAMPLES.isdisjoint(name.replace("-", ".").replace("_", ".").split("."))


def mask(path: str, data: bytes) -> bytes:
    """`data` with each secret replaced by its mask. Masks that are already there stay."""
    from cowtask.runner.secrets.dotenv import splice
    from cowtask.runner.secrets.values import find_secrets

    edits = [(secret.start, secret.end, secret.mask) for secret in find_secrets(path, data)]
    return splice(data, edits)[0]


def unmask(path: str, masked: bytes, real: bytes) -> bytes:
    """`masked` with each mask replaced by the value that it has in `real`, the user's file."""
    from cowtask.runner.secrets.unmask import restore

    return real if masked == mask(path, real) else restore(path, masked, real)


def contains_mask(data: bytes) -> bool:
    """Whether `data` holds a mask of any file."""
    return bool(masks_in(data))


def secrets_in(path: str, data: bytes) -> set[tuple[bytes, bytes]]:
    """The names and values that are masked in a file, also as a loader would export them.

    The password of a connection string is given by itself too.
    """
    from cowtask.runner.secrets.guess import passwords_of
    from cowtask.runner.secrets.values import find_secrets

    found = (each for each in find_secrets(path, data) if each.span.kind == "value")
    written = set()
    for _, start, end, span in found:
        passwords = passwords_of(span.name, data[span.start : span.end])
        written |= {(span.name, value) for value in (data[start:end], *passwords)}
    return written | {(name, value.replace(b"\\n", b"\n")) for name, value in written}
