"""Named tuples, dataclasses and patterns that are not compiled until something needs it.

Python compiles source code for each of those in every process, which would be a quarter of a short
command's time. The stand-ins here have the same names and behaviour, and type checkers see the
originals. All of cowtask may use this package, which uses nothing of cowtask.
"""

import re
import sys
from collections import namedtuple
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import TYPE_CHECKING, Any, NoReturn

__all__ = ["NamedTuple", "dataclass", "field", "pattern", "replace"]

_BORROWED = (
    *("__dataclass_fields__", "__dataclass_params__", "__signature__"),
    *("__eq__", "__hash__", "__repr__", *["__replace__"] * (sys.version_info >= (3, 13))),
)
_MOST_FIELDS = 32
# Its accessors are written in C, and fit any tuple.
_WIDEST: Any = namedtuple("_WIDEST", [f"f{number}" for number in range(_MOST_FIELDS)])  # type: ignore[misc]


class _Tuple(tuple[Any, ...]):
    __slots__ = ()
    _fields = tuple[str, ...]()

    @classmethod
    def _make(cls, values: Any) -> Any:
        made = tuple.__new__(cls, values)
        if len(made) != len(cls._fields):
            raise TypeError(f"Expected {len(cls._fields)} arguments, got {len(made)}")
        return made

    def _replace(self, /, **changes: Any) -> Any:
        made = tuple.__new__(type(self), map(changes.pop, self._fields, self))
        if changes:
            error = TypeError if sys.version_info >= (3, 13) else ValueError
            raise error(f"Got unexpected field names: {list(changes)!r}")
        return made

    __replace__ = _replace

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._asdict().items())
        return f"{type(self).__name__}({fields})"


@cache
def _constructor(count: int) -> Any:
    """Tuples of one length share this code, each with its own names for the arguments."""
    names = "".join(f"f{number}, " for number in range(count))
    return eval(f"lambda _cls, {names}: _new(_cls, ({names}))", {"_new": tuple.__new__})


class _TupleMaker(type):
    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
        if not bases:
            return super().__new__(cls, name, bases, body)
        made: Any = type(name, (_Tuple,), body | {"__slots__": ()})
        fields = made._fields = tuple(made.__annotations__)
        made.__match_args__ = fields  # type: ignore[misc]
        defaults = made._field_defaults = {each: body[each] for each in fields if each in body}
        shared = _constructor(len(fields))
        code = shared.__code__.replace(co_varnames=("_cls", *fields), co_name="__new__")
        new = FunctionType(code, shared.__globals__, None, tuple(defaults.values()))
        new.__qualname__, new.__annotations__ = f"{name}.__new__", made.__annotations__
        made.__new__ = staticmethod(new)
        for number, each in enumerate(fields):
            setattr(made, each, getattr(_WIDEST, _WIDEST._fields[number]))
        return made


class _Field(dict[str, Any]):
    """The arguments for `dataclasses.field`."""


class _Borrowed:
    """An attribute of the real dataclass, which is made when the first of these is looked up."""

    def __init__(self, real: Callable[[], type], name: str) -> None:
        self._real, self._name = real, name

    def __get__(self, instance: object, owner: type) -> Any:
        if self._name == "__signature__":
            from inspect import signature

            # A subclass may have a constructor of its own.
            maker = next(each for each in owner.__mro__ if "__init__" in vars(each))
            return signature(self._real()) if vars(maker).get(self._name) is self else None
        found = getattr(self._real(), self._name)
        return found.__get__(instance, owner) if callable(found) else found


def _frozen_dataclass(cls: Any) -> Any:
    own = {name: vars(cls).get(name, _Field()) for name in cls.__annotations__}
    fields: dict[str, _Field] = getattr(cls, "_lazy_fields", {}) | {
        name: given if isinstance(given, _Field) else _Field(default=given)
        for name, given in own.items()
    }
    defaults = {name: each.get("default") for name, each in fields.items()}
    factories = {
        n: each["default_factory"] for n, each in fields.items() if "default_factory" in each
    }
    required = {name for name, each in fields.items() if "default" not in each} - factories.keys()

    @cache
    def real() -> type:
        import dataclasses
        from inspect import get_annotations

        types = {k: v for b in cls.__mro__[::-1] for k, v in get_annotations(b).items()}
        rows = [(name, types[name], dataclasses.field(**each)) for name, each in fields.items()]
        return dataclasses.make_dataclass(cls.__name__, rows, frozen=True, kw_only=True)

    def initialise(self: Any, /, **given: Any) -> None:
        if not required <= given.keys() <= defaults.keys():
            real()(**given)  # It raises the usual error.
        fresh = {name: make() for name, make in factories.items()} if factories else {}
        vars(self).update(defaults | fresh | given)

    def refuse(self: Any, name: str, *value: Any) -> None:
        if type(self) is cls or name in fields:
            _refuse_change(name, "assign to" if value else "delete")
        getattr(super(cls, self), "__setattr__" if value else "__delattr__")(name, *value)

    for name in own:
        if "default" in fields[name]:
            setattr(cls, name, defaults[name])
        elif name in vars(cls):
            delattr(cls, name)
    initialise.__name__, initialise.__qualname__ = "__init__", f"{cls.__qualname__}.__init__"
    cls._lazy_fields, cls.__init__ = fields, initialise
    cls.__setattr__ = cls.__delattr__ = refuse
    cls.__match_args__ = ()  # type: ignore[misc]
    for name in _BORROWED:
        setattr(cls, name, _Borrowed(real, name))
    return cls


def _refuse_change(name: str, verb: str) -> NoReturn:
    from dataclasses import FrozenInstanceError

    raise FrozenInstanceError(f"cannot {verb} field {name!r}")


def _replace(value: Any, /, **changes: Any) -> Any:
    return type(value)(**{name: getattr(value, name) for name in value._lazy_fields} | changes)


class _Pattern:
    """It cannot be passed to the functions of `re`; call its own methods."""

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def __getattr__(self, name: str) -> Any:
        found = vars(self)[name] = getattr(re.compile(*self._arguments), name)
        return found


if TYPE_CHECKING:
    from dataclasses import dataclass, field, replace
    from re import compile as pattern
    from typing import NamedTuple
else:
    field, pattern, replace = _Field, _Pattern, _replace

    class NamedTuple(metaclass=_TupleMaker):
        pass

    def dataclass(*, frozen, kw_only):
        assert frozen and kw_only, "other dataclasses come from the standard library"
        return _frozen_dataclass
