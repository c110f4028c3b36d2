"""Typed values out of a TOML table, with errors that name the file and the key."""

import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from cowtask.lazy import NamedTuple
from cowtask.runner.errors import SettingsError
from cowtask.runner.settings.model import KEYS

T = TypeVar("T")
Word = TypeVar("Word", bound=str)

_MAX_SIZE = 1 << 20
_TYPE_NAMES = {str: "a string in quotes", bool: "true or false", int: "a whole number"}


class Table(NamedTuple):
    """A table of `file`. `prefix` is how messages lead to it."""

    file: Path
    values: Mapping[str, object]
    prefix: str = ""

    def error(self, key: str, problem: str, hint: str | None = None) -> SettingsError:
        message = f"{self.file}: `{self.prefix}{key}` {problem}"
        return SettingsError(message, hint=hint, paths=[str(self.file)])

    def allow_only(self, keys: Collection[str], what: str = "a known key") -> None:
        for key in self.values:
            if key not in keys:
                # In TOML every line after a header belongs to that table, which surprises people.
                hint = "move it above the first table" if key in KEYS else suggest(key, keys)
                raise self.error(key, f"is not {what}", hint)

    def get(self, key: str, kind: type[T], default: T) -> T:
        value = self.values.get(key, default)
        # To isinstance, true is a whole number.
        if not isinstance(value, kind) or type(value) is not kind:
            raise self.error(key, f"must be {_TYPE_NAMES[kind]}")
        return value

    def choice(self, key: str, words: Collection[Word], default: Word | None = None) -> Word:
        """One of `words`. Without a default, the key is required."""
        if default is None and key not in self.values:
            raise self.error(key, "is missing", suggest("", words))
        return self.among(key, self.get(key, str, default or ""), words)

    def among(self, key: str, value: str, words: Collection[Word]) -> Word:
        for word in words:
            if word == value:
                return word
        raise self.error(key, f"cannot be {value!r}", suggest(value, words))

    def each(self, key: str, parse: Callable[[str], T]) -> tuple[T, ...]:
        """A string or a list of strings, each read by `parse`, which may raise ValueError."""
        parsed = []
        for item in self._listed(key):
            if not isinstance(item, str) or not item.strip() or "\0" in item:
                raise self.error(key, "must be a string or a list of strings, none of them empty")
            try:
                parsed.append(parse(item))
            except ValueError as error:
                raise self.error(key, f"is wrong: {error}") from None
        return tuple(parsed)

    def table(self, key: str) -> "Table":
        value = self.values.get(key, {})
        if not isinstance(value, dict):
            raise self.error(key, "must be a table", f"write [{key}] on a line, then its keys")
        return Table(self.file, value, f"{self.prefix}{key}.")

    def tables(self, key: str, short: str | None = None) -> list["Table"]:
        """A list of tables. A plain string stands for a table with only the key `short`."""
        found = []
        for number, item in enumerate(self._listed(key), 1):
            values = {short: item} if short and isinstance(item, str) else item
            if not isinstance(values, dict):
                raise self.error(key, "must be a list of tables", f"start each with [[{key}]]")
            found.append(Table(self.file, values, f"{self.prefix}{key}[{number}]."))
        return found

    def _listed(self, key: str) -> list[object]:
        value = self.values.get(key, [])
        return value if isinstance(value, list) else [value]


def open_table(file: Path) -> Table:
    """The top table of a settings file."""
    try:
        # A cloned repository can put a link to a pipe or to /dev/zero here.
        if not file.is_file() or file.stat().st_size > _MAX_SIZE:
            problem = "it must be a regular file of at most 1 MiB"
        else:
            return Table(file, tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except OSError as error:
        problem = str(error.strerror)
    except UnicodeDecodeError:
        problem = "it must be saved as UTF-8"
    except (ValueError, RecursionError) as error:
        problem = f"it is not valid TOML: {error}"
    raise SettingsError(f"{file} cannot be read: {problem}", paths=[str(file)])


def suggest(word: str, known: Iterable[str]) -> str:
    """A hint with the names near `word`, or with all of them."""
    from difflib import get_close_matches

    names = list(known)
    if near := get_close_matches(word.lower(), names, n=2):
        return f"did you mean {' or '.join(f'`{name}`' for name in near)}?"
    return f"the choices are: {', '.join(names)}"
