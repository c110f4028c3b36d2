"""Which connections a variable may travel over. Both hops ask: to the scheduler, and on from it."""

import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

from cowtask.runner.errors import UsageError
from cowtask.runner.wording import some


def refuse_exposure(variables: Mapping[str, str], address: str, why: str) -> None:
    if variables and not _is_private(address):
        raise UsageError(
            f"{some(sorted(variables))} would travel unencrypted, since {why}",
            hint="give the cluster TLS and a tls:// address, or set the variable on the workers",
        )


def _is_private(address: str) -> bool:
    """No name is looked up, since the next lookup could give another answer."""
    try:
        parts = urlsplit(address)
        if parts.scheme == "tls" or parts.hostname == "localhost":
            return True
        return ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return False
