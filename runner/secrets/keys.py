"""Masks for keys that the proxy holds."""

import os
from collections.abc import Iterable, Mapping

from cowtask.runner.secrets.environment import is_telling
from cowtask.runner.secrets.masks import make_mask
from cowtask.sandbox.network.keys import Key


def mask_for(name: str, number: int = 0) -> str:
    """It is the same in every run, since programs store it, and nothing in it is of the value."""
    return make_mask("", name.encode(), f"{name} {number}").decode()


def fits_a_header(value: str) -> bool:
    return bool(value) and not any(letter < " " or letter == "\x7f" for letter in value)


def hidden(text: str, keys: Iterable[Key]) -> str:
    """`text` with masks for these keys. One that could be there by chance stays."""
    for key in sorted(keys, key=lambda key: len(key.value), reverse=True):
        if is_telling(os.fsencode(key.value)):
            text = text.replace(key.value, key.mask)
    return text


def hidden_in(env: Mapping[str, str], keys: Iterable[Key], but: Iterable[str]) -> dict[str, str]:
    keys, kept = tuple(keys), set(but)
    return {name: value if name in kept else hidden(value, keys) for name, value in env.items()}
