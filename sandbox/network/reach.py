"""Which names and addresses are on the internet, and how far a request for one may go."""

from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network

from cowtask.sandbox.network.rules import Network

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Not on the internet, though some supported Python calls them global. The last is Azure's agent.
_ALSO_PRIVATE = tuple(
    ip_network(text) for text in ("192.0.0.0/24", "192.88.99.0/24", "3fff::/20", "168.63.129.16/32")
)
# No stranger can register a name under these.
_PRIVATE_DOMAINS = (".localhost", ".local", ".internal", ".home.arpa", ".lan", ".corp", ".test")
# Clouds hand out a machine's keys at these, and at link-local addresses.
_METADATA = ("168.63.129.16", "100.100.100.200", "192.0.0.192", "fd00:ec2::254")


class Reach(Enum):
    """How far a request for some name may go."""

    NOWHERE = auto()
    PUBLIC = auto()
    ANYWHERE = auto()


def reach_of(network: Network, host: str, port: int) -> Reach:
    """Judge a name before it is resolved: a lookup alone would carry data out of `listed`."""
    if network.mode == "host":
        return Reach.ANYWHERE
    matching = [pattern for pattern in network.patterns() if pattern.matches(host, port)]
    # Strangers own names under many public domains, and can point one at the user's machine.
    if any(not pattern.wild or is_private_name(host) for pattern in matching):
        return Reach.ANYWHERE
    if matching or (network.mode == "public" and not is_private_name(host)):
        return Reach.PUBLIC
    return Reach.NOWHERE


def is_private_name(host: str) -> bool:
    """Whether a name can only mean something on the user's own machine or network."""
    return host.endswith(_PRIVATE_DOMAINS) or ("." not in host and ":" not in host)


def is_plainly_private(host: str) -> bool:
    """Whether a person can tell from a name or an address that it is not on the internet."""
    with suppress(ValueError):
        return not is_public(host)
    return is_private_name(host)


def may_be_registry(text: str) -> bool:
    """Whoever owns a registry's name could point it at a cloud's keys, which a download reads."""
    address = _unwrapped(ip_address(text))
    special = address.is_link_local or address.is_multicast or address.is_unspecified
    return not special and str(address) not in _METADATA


def is_public(text: str) -> bool:
    """Whether an address is on the internet. One that wraps an IPv4 address is judged by that."""
    address = _unwrapped(ip_address(text))
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    special = address.is_multicast or any(address in block for block in _ALSO_PRIVATE)
    return address.is_global and not special


def permitted(reach: Reach, addresses: Sequence[str]) -> list[str]:
    """Those of a name's addresses that may be connected to, in their order."""
    if reach is Reach.NOWHERE:
        return []
    return [address for address in addresses if reach is Reach.ANYWHERE or is_public(address)]


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
