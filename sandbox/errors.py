"""What goes wrong when a sandbox is set up."""


class SandboxError(Exception):
    """The sandbox could not do what was asked. Says why, and what to do next."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class MountError(SandboxError):
    """The overlay of the copy could not be mounted; a clone may still work."""
