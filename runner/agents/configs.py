"""Reading the user's config files of an agent, to learn what else they need."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

_STRING = r'"(?:[^"\\]|\\.)*"'
# Other keys, such as those of permissions, name paths that the agent is to keep away from.
_NEEDING_KEYS = (
    r"command|args|notify|source|path|installLocation|apiKeyHelper|instructions|plugin"
    r"|(?:admin)?[pP]olicyPaths|\w+_(?:file|json)"
)
_NAMING_KEYS = ("env_key", "env_vars", "bearer_token_env_var", "env_http_headers")
_REFERENCE = r"(?:\$\{?|\{env:)([A-Za-z_]\w*)"


def text_of(path: Path) -> str:
    """Empty if it cannot be read. A pipe, as password managers make, is not waited for."""
    with suppress(OSError):
        if path.is_file():
            return path.read_text(encoding="utf-8", errors="surrogateescape")
    return ""


def read(path: Path) -> dict[str, Any]:
    """TOML, or JSON that may have comments. A broken file is for the agent to complain of."""
    return parse(text_of(path), toml=path.suffix == ".toml")


def parse(text: str, *, toml: bool = False) -> dict[str, Any]:
    document = None
    with suppress(ValueError, RecursionError):
        if text and toml:
            import tomllib

            return tomllib.loads(text)
        try:
            document = json.loads(text)
        except ValueError:
            for extra in (r"//[^\n]*|/\*.*?\*/", r",(?=\s*[]}])"):
                text = re.sub(f"(?s)({_STRING})|{extra}", lambda found: found[1] or "", text)
            document = json.loads(text)
    return document if isinstance(document, dict) else {}


def table(document: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys; an empty one if anything else is there."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def paths_in(document: Any) -> Iterator[str]:
    """The words that may be paths of programs and files that it needs."""
    for keys, text in _texts(document):
        yield from re.findall(r"\{file:([^}]+)\}", text)
        if keys and re.fullmatch(_NEEDING_KEYS, keys[-1]):
            yield text.removeprefix("file://")
            with suppress(ValueError):
                yield from shlex.split(text)


def variables_in(document: Any) -> Iterator[str]:
    """The names of the variables that it refers to."""
    for keys, text in _texts(document):
        yield from re.findall(_REFERENCE, text)
        if any(key in _NAMING_KEYS for key in keys):
            yield text


def _texts(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, str):
        yield keys, value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, keys)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(item, (*keys, key))
