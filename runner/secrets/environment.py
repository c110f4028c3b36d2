"""Keeping secrets out of the command's environment."""

import os
from collections.abc import Collection, Mapping
from functools import lru_cache

from cowtask import lazy
from cowtask.runner.secrets.guess import is_plain, is_secret_name, keys_in, passwords_of

# Nothing works without these, and a password such as "root" or "postgres" is often part of one.
_NEEDED = frozenset(
    ("PATH", "HOME", "PWD", "OLDPWD", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "TMPDIR", "TZ")
)
_GIT_CONFIG = ("GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_")
_SWITCHES = frozenset((b"", b"0", b"1", b"true", b"false", b"yes", b"no"))

_LOGIN = lazy.pattern(
    rb"(?i)\b(?:bearer|authorization:) \S{8}|authorization: basic |://[\w-]{20,200}@"
    rb"|(?:passw(?:or)?d|\bpwd|token|secret|api_?key|accountkey|accesskey)=[^\s;&$]"
    rb"""|--password [^\s$-]|"(?:password|passwd|pwd)" ?: ?"[^"$]"""
)


def withhold(
    environ: Mapping[str, str], *, keep: Collection[str], values: Collection[bytes] = ()
) -> tuple[dict[str, str], tuple[str, ...]]:
    """The environment without what looks secret or holds one of `values`, and the names left out.

    Variables named in `keep` always stay.
    """
    withheld = {
        name
        for name, value in environ.items()
        if name not in keep and name not in _NEEDED and _is_secret(name, os.fsencode(value), values)
    }
    # Git stops at once if one of its numbered settings is missing, so they go together.
    if any(name.startswith(_GIT_CONFIG) for name in withheld):
        withheld |= {name for name in environ if name.startswith(_GIT_CONFIG) and name not in keep}
    cleaned = {name: value for name, value in environ.items() if name not in withheld}
    return cleaned, tuple(sorted(withheld))


def _is_secret(name: str, value: bytes, secrets: Collection[bytes]) -> bool:
    return value.lower() not in _SWITCHES and (
        _looks_secret(name, value)
        or any(value == secret or (secret in value and is_telling(secret)) for secret in secrets)
    )


@lru_cache(1024)  # One run asks about each variable several times.
def _looks_secret(name: str, value: bytes) -> bool:
    return (
        (is_secret_name(os.fsencode(name)) and not name.startswith(_GIT_CONFIG))
        or bool(passwords_of(os.fsencode(name), value))
        or any(keys_in(value))
        or bool(_LOGIN.search(value))
    )


def is_telling(secret: bytes) -> bool:
    """Whether `secret` is too long or unusual to turn up in another value by chance."""
    return len(secret) >= 12 or (len(secret) >= 6 and not (secret.isalpha() and is_plain(secret)))
