"""Previews: a dry run, and then the same action only if it would still do just that.

    shown = preview(task.back, 3)
    as_previewed(shown.digest, task.back, 3)

The digest covers the dry run's result and every patch that it planned, so two dry runs that name
the same paths still differ if the contents do. The apply makes the dry run again whenever it has
taken the write lock, and no other command can then come between the comparison and the write.

An action is any function that takes `dry_run`. Context variables carry the preview down to the
apply, so that no operation has to pass it on.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

from cowtask.lazy import dataclass
from cowtask.runner.errors import StaleReviewError

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Preview(Generic[T]):
    """What an action would do now."""

    result: T
    """That of its dry run."""
    digest: str
    """What `as_previewed` takes."""
    open_turn: bool
    """Whether the task is in the middle of a turn, so that the action would need `force`."""


class _Seen:
    def __init__(self) -> None:
        self.planned: list[object] = []
        self.open_turn = False


_seen: ContextVar[_Seen | None] = ContextVar("seen", default=None)
_check: ContextVar[Callable[[], None] | None] = ContextVar("check", default=None)


def preview(action: Callable[..., T], /, *arguments: Any, **named: Any) -> Preview[T]:
    """Make the dry run of a method that writes, such as `task.commit`."""
    seen = _Seen()
    with _setting(_seen, seen), unbound():
        result = action(*arguments, **named, dry_run=True)
    digest = hashlib.sha256(ascii(_facts((result, seen.planned))).encode()).hexdigest()
    return Preview(result=result, digest=digest, open_turn=seen.open_turn)


def as_previewed(digest: str, action: Callable[..., T], /, *arguments: Any, **named: Any) -> T:
    """Carry out the action, unless its preview would now have another digest."""

    def check() -> None:
        if preview(action, *arguments, **named).digest != digest:
            raise StaleReviewError(
                "this would no longer do what its preview showed, so nothing was done",
                hint="look at it again",
            )

    check()  # Some actions, such as stopping a run, open no apply.
    with _setting(_check, check):
        return action(*arguments, **named, dry_run=False)


def refuse_if_changed() -> None:
    """For whoever has just taken the write lock."""
    if check := _check.get():
        check()


def unbound() -> AbstractContextManager[None]:
    """For writes that only serve the action, such as those to a throwaway task."""
    return _setting(_check, None)


def would_write(*planned: object) -> None:
    """Make these patches, or other values, a part of the preview that is being made, if any."""
    if seen := _seen.get():
        seen.planned += planned


def note_open_turn(is_open: Callable[[], bool]) -> None:
    if seen := _seen.get():
        seen.open_turn = seen.open_turn or is_open()


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _facts(value: object) -> object:
    """A value without the order of its mappings, and without the fields that equality ignores."""
    from dataclasses import fields, is_dataclass

    if is_dataclass(value):
        return [_facts(getattr(value, each.name)) for each in fields(value) if each.compare]
    if isinstance(value, Mapping):
        return [(key, _facts(value[key])) for key in sorted(value)]
    return [_facts(item) for item in value] if isinstance(value, list | tuple) else value
