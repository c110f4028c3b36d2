"""Why a selection was refused. Each message is a sentence for the user."""


class SelectionError(Exception):
    """The chosen changes cannot be applied on their own."""


class NoMatchError(SelectionError):
    """A selector names no change, or several. `near` holds selectors that would work."""

    def __init__(self, message: str, near: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.near = near


class BrokenSelectionError(SelectionError):
    """The result would be broken. `needs` holds the selectors that would mend it, if any do."""

    def __init__(self, message: str, needs: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.needs = needs
