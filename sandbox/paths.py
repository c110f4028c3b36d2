"""Paths as text. Within a tree they are relative, with "" for its root."""

from collections.abc import Iterable, Iterator
from os import PathLike

TEMPORARY_FOLDERS = ("/tmp", "/var/tmp")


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


def sqlite_uri(file: PathLike[str], mode: str) -> str:
    """For an absolute path. From Python 3.14 on, `Path.as_uri` loads a whole HTTP client."""
    escaped = str(file).translate({ord("%"): "%25", ord("?"): "%3F", ord("#"): "%23"})
    return f"file://{escaped}?mode={mode}"


def nearest(path: str, folders: Iterable[str]) -> str | None:
    """The deepest of the folders that holds `path`."""
    # Each run asks this many times, and `startswith` rules out most folders quickly.
    holders = [folder for folder in folders if path.startswith(folder) and within(path, folder)]
    return max(holders, key=len, default=None)
