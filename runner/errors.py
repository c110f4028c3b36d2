"""The errors that the API raises and the command line shows."""

from collections.abc import Iterable


class TaskError(Exception):
    """Something failed, and nothing changed. Says what, at which paths, and what to do next."""

    kind = "failed"
    exit_code = 1

    def __init__(self, message: str, *, hint: str | None = None, paths: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.paths = tuple(paths)


class DamageError(TaskError):
    """Stored state is missing or is not what was written."""

    kind = "damaged"


class SettingsError(TaskError):
    """A settings file holds a wrong key or value."""

    kind = "settings"


class UsageError(TaskError):
    """The request makes no sense as it was given."""

    kind = "usage"
    exit_code = 2


class ConflictError(TaskError):
    """The changes do not fit their target as it is now."""

    kind = "conflict"
    exit_code = 4


class StaleReviewError(ConflictError):
    """The changes are no longer those that were reviewed."""

    kind = "stale"


class BusyError(TaskError):
    """A turn is open, or another command holds the workspace."""

    kind = "busy"
    exit_code = 5


class SandboxError(TaskError):
    """The sandbox could not start."""

    kind = "sandbox"
    exit_code = 125
