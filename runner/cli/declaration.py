"""A command's options and arguments as data, and reading a plain command line by them.

Click takes a sixth of a short command's time to load. So `Command.read` takes the lines that hold
only flags and words. All others go to `parser.py`: help, numbers, choices, and every mistake.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from cowtask.lazy import NamedTuple

F = TypeVar("F", bound=Callable[..., Any])

_ONLY_SHOWN = {"help", "metavar", "hidden", "show_default", "shell_complete"}
_UNDERSTOOD = _ONLY_SHOWN | {"is_flag", "multiple", "nargs", "required", "default"}
_CHECKS = {"type", "choices", "between", "above", "path"}


class Parameter(NamedTuple):
    """As click takes it, but for the settings that stand for click's types.

    Those are `choices`, `between` for whole numbers, `above` for others, and `path`.
    """

    is_option: bool
    spellings: tuple[str, ...]
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        named = [each for each in self.spellings if not each.startswith("-")]
        longest = max(self.spellings, key=lambda each: each.startswith("--"))
        return named[0] if named else longest[2:].partition("/")[0].replace("-", "_")

    @property
    def flags(self) -> dict[str, bool | None]:
        """Each way to give an option, with its value. None if a value must follow."""
        flags: dict[str, bool | None] = {}
        for on, _, off in (each.partition("/") for each in self.spellings if each[0] == "-"):
            flags |= {on: True, off: False} if off else {on: self.settings.get("is_flag")}
        return flags

    @property
    def repeats(self) -> bool:
        return bool(self.settings.get("multiple") or self.settings.get("nargs") == -1)

    @property
    def default(self) -> Any:
        usual = False if any(self.flags.values()) else () if self.repeats else None
        return self.settings.get("default", usual)

    @property
    def is_required(self) -> bool:
        return bool(self.settings.get("required", not (self.is_option or self.repeats)))


def option(*spellings: str, **settings: Any) -> Callable[[F], F]:
    return _adding(Parameter(True, spellings, settings))


def argument(name: str, **settings: Any) -> Callable[[F], F]:
    return _adding(Parameter(False, (name,), settings))


def _adding(parameter: Parameter) -> Callable[[F], F]:
    def add(function: F) -> F:
        vars(function).setdefault("parameters", []).insert(0, parameter)
        return function

    return add


class Command(NamedTuple):
    name: str
    function: Callable[..., int]
    parameters: Sequence[Parameter]
    examples: Sequence[str]
    usage: str | None = None
    """If set, the words after `--` go to the function as `argv`."""
    without_argv: Callable[[list[str], bool], None] | None = None
    """Told the other words if there are none of those, and whether there was a `--`."""

    def split(self, words: list[str]) -> tuple[list[str], list[str]]:
        at = words.index("--") if self.usage and "--" in words else len(words)
        return words[:at], words[at + 1 :]

    def read(self, words: list[str]) -> dict[str, Any] | None:
        """The function's arguments, just as click would give them. None leaves it to click."""
        words, argv = self.split(words)
        if self.usage and not argv:
            return None
        if any(each.settings.keys() - _UNDERSTOOD - _CHECKS for each in self.parameters):
            return None
        if (given := self._given(words)) is None:
            return None
        values: dict[str, Any] = {"argv": argv} if self.usage else {}
        for each in self.parameters:
            if (found := given.get(each.name)) and _CHECKS.isdisjoint(each.settings):
                values[each.name] = tuple(found) if each.repeats else found[-1]
            elif found or each.is_required:
                return None
            else:
                values[each.name] = each.default
        return values

    def _given(self, words: list[str]) -> dict[str, list[Any]] | None:
        flags = {f: (each.name, v) for each in self.parameters for f, v in each.flags.items()}
        arguments = [each for each in self.parameters if not each.is_option]
        given: dict[str, list[Any]] = {}
        rest = iter(words)
        for word in rest:
            value: str | bool | None = word
            if word in flags:
                name, value = flags[word]
                if value is None and (value := next(rest, "-")).startswith("-"):
                    return None
            elif arguments and not word.startswith("-"):
                name = (arguments[0] if arguments[0].repeats else arguments.pop(0)).name
            else:
                return None
            given.setdefault(name, []).append(value)
        return given
