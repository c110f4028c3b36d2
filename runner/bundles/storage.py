"""Where a bundle is stored: a path, or any URL that fsspec opens."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from cowtask.runner.bundles.bundle import MAGIC, Read
from cowtask.runner.errors import TaskError, UsageError
from cowtask.sandbox import disk


def _without_credentials(url: str) -> str:
    """Messages leave out a URL's login and signature, since they may end up in a CI log."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", url) if "://" in url else url


class Location:
    def __init__(self, url: str, here: Path, options: Mapping[str, Any] | None) -> None:
        """A relative path starts from the folder `here`."""
        import fsspec
        from fsspec.implementations.local import LocalFileSystem

        if not url:
            raise UsageError("the URL is empty")
        self.name, self._url = _without_credentials(url), url
        try:
            if "://" in url:
                self._fs, self._path = fsspec.url_to_fs(url, **(options or {}))
            else:
                self._fs, self._path = LocalFileSystem(), str(here / os.path.expanduser(url))
        except (ValueError, ImportError) as error:
            hint = "fsspec needs a package for each kind of storage, such as s3fs for s3://"
            raise UsageError(f"cannot use {self.name}: {error}", hint=hint) from error
        self._local = isinstance(self._fs, LocalFileSystem)

    @contextmanager
    def reading(self) -> Iterator[Read]:
        def read(size: int) -> bytes:
            with self._clear_errors("read"):
                return bytes(file.read(size))

        with self._clear_errors("read"):
            file = self._fs.open(self._path, "rb")
        with file:
            yield read

    def refuse_other_file(self) -> None:
        """An export may replace an older bundle, but no other file."""
        with self._clear_errors("write"):
            if self._url.endswith("/") or self._fs.isdir(self._path):
                raise UsageError(f"{self.name} is a folder", hint="name the file to write")
            if not self._fs.exists(self._path):
                return
            if self._fs.cat_file(self._path, 0, len(MAGIC)) not in (MAGIC, b""):
                raise UsageError(
                    f"{self.name} exists, and is not a bundle",
                    hint="remove it, or name another file",
                )

    def write(self, source: IO[bytes]) -> None:
        # Remote storage shows an upload only once it is complete. A local file needs a rename.
        path = f"{self._path}.{os.urandom(4).hex()}.part" if self._local else self._path
        with self._clear_errors("write"):
            try:
                if self._local:
                    disk.make_folders(os.path.dirname(path))
                with disk.delegate(self._fs.open, path, "wb") as file:
                    shutil.copyfileobj(source, file, disk.CHUNK)
                if self._local:
                    disk.rename(path, self._path)
            finally:
                if self._local:
                    with suppress(OSError):
                        disk.remove(path)

    @contextmanager
    def _clear_errors(self, action: str) -> Iterator[None]:
        """Turn any exception into a TaskError, since each kind of storage raises its own."""
        try:
            yield
        except TaskError:
            raise
        except Exception as error:
            why = getattr(error, "strerror", None) or str(error) or type(error).__name__
            if isinstance(error, FileNotFoundError) and action == "read":
                why = "there is no such file"
            why = why.replace(self._url, self.name)
            raise TaskError(f"cannot {action} {self.name}: {why}", paths=[self.name]) from error
