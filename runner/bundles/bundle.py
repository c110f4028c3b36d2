"""A bundle's format: a line with the version, then one gzip stream of the manifest and blobs."""

import hashlib
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from gzip import GzipFile
from pathlib import Path
from typing import IO

from cowtask.runner.bundles import manifest as manifests
from cowtask.runner.bundles.manifest import BadBundle, Manifest
from cowtask.runner.patch import FILE, SYMLINK, Entry
from cowtask.runner.state.store import Store
from cowtask.runner.wording import size
from cowtask.sandbox import disk

MAGIC = b"cowtask bundle "
VERSION = 2
"""Version 2 adds commits. A bundle without any is written as version 1, for older releases."""

Read = Callable[[int], bytes]

_PIECE = 1 << 16
_BLOCK = 4096
"""The disk space that each path is assumed to need, in addition to its contents."""


def pack(manifest: Manifest, store: Store, file: IO[bytes]) -> None:
    text = manifests.encode(manifest)
    # If import would refuse this manifest, say so now, while the task can still be changed.
    manifests.decode(text)
    paths = {digest: path for path, digest, _ in manifest.contents()}
    file.write(b"%s%d\n" % (MAGIC, VERSION if manifest.git else 1))
    with GzipFile("", "wb", 6, file, mtime=0) as stream:
        stream.write(text + b"\n")
        for digest, length in manifest.blobs():
            entry = Entry(FILE, 0, digest, length)
            store.require(entry, paths[digest])
            with open(store.open(entry, paths[digest]), "rb") as blob:
                shutil.copyfileobj(blob, stream, disk.CHUNK)


def unpack(read: Read, spool: IO[bytes], most: int, disk_of: Path) -> tuple[Manifest, int]:
    """Check a whole bundle, and put its blobs end to end in `spool`. Also returns its size."""
    head = read(len(MAGIC) + 10)
    line = re.match(re.escape(MAGIC) + rb"([1-9][0-9]{0,8})\n", head)
    if line is None:
        raise BadBundle("it is not a cowtask bundle")
    if int(line[1]) > VERSION:
        raise BadBundle(
            f"it has version {int(line[1])}, and this cowtask reads up to {VERSION}",
            hint="upgrade cowtask",
        )
    stream = _Inflater(read, head[line.end() :])
    manifest = manifests.decode(stream.line(manifests.MOST_BYTES))
    _check_size(manifest, most, disk_of)
    links = _link_digests(manifest)
    paths = {(digest, length): path for path, digest, length in manifest.contents()}
    for digest, length in manifest.blobs():
        found = hashlib.sha256()
        for chunk in stream.chunks(length):
            if digest in links and b"\0" in chunk:
                raise BadBundle(f"the symlink {paths[digest, length]!r} has no valid target")
            found.update(chunk)
            spool.write(chunk)
        if found.hexdigest() != digest:
            raise BadBundle(f"the contents of {paths[digest, length]!r} do not match their digest")
    stream.finish()
    return manifest, line.end() + stream.taken


def _link_digests(manifest: Manifest) -> set[str]:
    patches = manifest.patches()
    entries = (entry for patch in patches for change in patch.values() for entry in change[:3])
    return {entry.digest for entry in entries if entry and entry.kind == SYMLINK}


def _check_size(manifest: Manifest, most: int, disk_of: Path) -> None:
    """Check the sizes that the manifest declares, before any blob is inflated."""
    stored = sum(length for _, length in manifest.blobs())
    # One blob may be written to many paths.
    written = sum(after.size + _BLOCK for _, after in manifest.changes.values() if after)
    if (needed := max(stored, written)) > most:
        raise BadBundle(
            f"it unpacks to {size(needed)}, over the limit of {size(most)}",
            hint="if you trust it, raise the limit with `--max-size`",
        )
    if (needed := 2 * stored + written) > shutil.disk_usage(disk_of).free:
        raise BadBundle(
            f"it needs {size(needed)}, and the disk of {disk_of} has less than that free"
        )


class _Inflater:
    """Inflates no more than it is asked for, and gives up on input that yields nothing."""

    def __init__(self, read: Read, start: bytes) -> None:
        self._fetch, self._input, self._ahead = read, start, b""
        self._zlib = zlib.decompressobj(wbits=31)
        self.taken, self._given = len(start), 0

    def line(self, most: int) -> bytes:
        """The next line, without its newline. Reading stops soon after `most` bytes."""
        line = bytearray()
        while len(line) <= most:
            text, end, self._ahead = self._needed(_PIECE).partition(b"\n")
            line += text
            if end:
                break
        return bytes(line)

    def chunks(self, length: int) -> Iterator[bytes]:
        while length:
            chunk = self._needed(min(length, disk.CHUNK))
            length -= len(chunk)
            yield chunk

    def finish(self) -> None:
        if self._read(1) or self._zlib.unused_data or self._fetch(1):
            raise BadBundle("it holds more than its manifest declares")

    def _needed(self, most: int) -> bytes:
        if data := self._read(most):
            return data
        raise BadBundle("it holds less than its manifest declares")

    def _read(self, most: int) -> bytes:
        data, self._ahead = self._ahead[:most], self._ahead[most:]
        while not data and not self._zlib.eof:
            try:
                data = self._zlib.decompress(self._input, most)
            except zlib.error:
                raise BadBundle("it is damaged") from None
            self._input = self._zlib.unconsumed_tail
            self._given += len(data)
            if not (data or self._input or self._zlib.eof):
                self._input = self._fetch(_PIECE)
                self.taken += len(self._input)
                if not self._input:
                    raise BadBundle("it is cut short")
                if self.taken > 2 * self._given + 16 * _PIECE:
                    raise BadBundle("it is damaged")
        return data
