"""How a caller hears of what happens during an operation. The API itself prints nothing."""


class Observer:
    """Override what you want to hear of. Calls may come from another thread."""

    def notice(self, message: str) -> None:
        """Something that a person should know, such as a recovered commit."""

    def progress(self, activity: str, done: int, total: int) -> None:
        """Work advances. It has ended when `done` reaches `total`."""

    def waiting_for_joined(self) -> None:
        """A run's command has ended, and the run goes on for the commands that joined it."""
