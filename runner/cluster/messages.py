"""What the user's machine and a worker tell each other. It is JSON, checked as it is read."""

import json
import zlib
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from cowtask.runner.errors import TaskError
from cowtask.runner.settings.model import Check
from cowtask.runner.state.attempt_records import Result
from cowtask.sandbox.confine import isolation

VERSION = 1
"""A worker refuses an attempt of another version."""
MOST_BUNDLE_BYTES = 256 << 20
MOST_UNPACKED_BYTES = 1 << 30

_MOST_MESSAGE_BYTES = 16 << 20

_Message = TypeVar("_Message")
_CONFINING = "|".join(each.name for each in isolation.ALL if each.confines)
_Count = Annotated[int, Meta(ge=0, lt=2**60)]
_Amount = Annotated[float, Meta(ge=0, lt=2**60)]
_Address = Annotated[str, Meta(max_length=300, pattern=r"^[!-~]+\Z")]


class Item(Struct, array_like=True, omit_defaults=True):
    """A name in a folder. The contents of a folder are a list of these.

    A git object that no file supplies is an item too, with no name, and its type for a mode.
    """

    name: str
    kind: str
    mode: int
    digest: str
    size: int
    committed: bool = False
    """Whether its contents are also a blob of the commit."""
    added: bool = False
    """Whether git tracks it, though the commit lacks it."""


GIT_OBJECT = "git"


class Git(Struct):
    head: str
    commit: str | None
    settings: list[tuple[str, str]]
    excludes: str
    lfs: bool


class Base(Struct):
    name: str
    """That of the workspace's folder, which some tools use."""
    top: Item
    git: Git | None


class Job(Struct, kw_only=True):
    """One attempt. Only the worker that has begun it is told this."""

    token: str
    """The same for all attempts of a try."""
    base: Base
    subfolder: str
    setup: str | None
    argv: list[str]
    title: str | None
    agent: str | None
    env: dict[str, str]
    timeout: float | None
    limits: dict[str, int | float | str]
    shadow: str | None
    isolation: str | None
    net: str
    allow_hosts: list[str]
    secrets: list[str]
    checks: list[Check]
    check_folder: str


class Wanted(Struct):
    digests: list[str]
    offset: _Count
    """How much of the first the worker has."""


class Started(Struct):
    shadow: Literal["overlay", "clone"]
    isolation: Annotated[str, Meta(pattern=rf"\A({_CONFINING})\Z")]


class Status(Struct):
    """How an attempt stands on a worker. Each takes the place of the one before."""

    worker: _Address
    scheduler: _Address
    """The address by which the worker reaches it."""
    question: _Count = 0
    """The number of the one that waits for an answer, or 0."""
    wanted: Wanted | None = None
    """What the question asks for. None stands for the job."""
    started: Started | None = None
    checking: bool = False
    tail: str = ""
    notices: list[str] = []


class Cost(Struct, array_like=True):
    turn: _Count
    cpu_seconds: _Amount | None
    peak_memory: _Count | None
    tokens: _Count | None
    cached_tokens: _Count | None
    output_tokens: _Count | None
    price: _Amount | None


class Report(Struct, kw_only=True, omit_defaults=True):
    """How an attempt ended on a worker. A bundle follows it, if the command ran.

    Defaults are left out, so that every version can read the refusal of any other.
    """

    worker: _Address
    result: Result = Result()
    started: Started | None = None
    costs: list[Cost] = []
    notices: list[str] = []
    error: str | None = None
    """Why the command was not run."""
    hint: str | None = None
    unfit: bool = False
    """Whether the worker is at fault for that, so that another may do better."""


def encode(message: object) -> bytes:
    # msgspec's own JSON has no room for the surrogates that stand for bytes that are not UTF-8.
    return json.dumps(msgspec.to_builtins(message), separators=(",", ":")).encode()


def decode(data: object, kind: type[_Message]) -> _Message:
    try:
        if not isinstance(data, bytes) or len(data) > _MOST_MESSAGE_BYTES:
            raise ValueError("it is too long, or no text")
        return msgspec.convert(json.loads(data), kind)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise TaskError(f"a message from the cluster is malformed: {error}") from None


def pack_pieces(pieces: list[bytes]) -> bytes:
    """The answer to `Wanted`: contents in its order, of which the last may be cut short."""
    return zlib.compress(msgspec.msgpack.encode(pieces), 3)


def unpack_pieces(data: bytes) -> list[bytes]:
    return msgspec.msgpack.decode(zlib.decompress(data), type=list[bytes])
