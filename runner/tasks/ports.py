"""The ports that a task's sandbox publishes."""

from cowtask.lazy import dataclass


@dataclass(frozen=True, kw_only=True)
class PublishedPort:
    """A port of a running sandbox, and where this machine reaches it."""

    port: int
    host_port: int
    address: str


def published(pairs: tuple[tuple[int, int], ...]) -> tuple[PublishedPort, ...]:
    return tuple(
        PublishedPort(port=inner, host_port=host, address=f"http://127.0.0.1:{host}")
        for host, inner in pairs
    )
