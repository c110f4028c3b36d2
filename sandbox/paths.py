"""Paths as text. Within a tree they are relative, with "" for its root."""

from collections.abc import Iterable, Iterator
from os import PathLike, fsencode

TEMPORARY_FOLDERS = ("/tmp", "/var/tmp")
_UNRESERVED = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-~/"


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder and name else folder or name


def parent(path: str) -> str:
    return path.rpartition("/")[0]


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def ancestors(path: str) -> Iterator[str]:
    """The folders above a path, nearest first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(folder.removesuffix("/") + "/")


def file_uri(file: PathLike[str]) -> str:
    """As `Path.as_uri`, which from Python 3.14 on loads a whole HTTP client."""
    pieces = (chr(byte) if byte in _UNRESERVED else f"%{byte:02X}" for byte in fsencode(file))
    return "file://" + "".join(pieces)


def nearest(path: str, folders: Iterable[str]) -> str | None:
    """The deepest of the folders that holds `path`."""
    # Each run asks this many times, and `startswith` rules out most folders quickly.
    holders = [folder for folder in folders if path.startswith(folder) and within(path, folder)]
    return max(holders, key=len, default=None)
