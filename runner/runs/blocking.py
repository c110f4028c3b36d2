"""Waiting for a run from code that is not asynchronous."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent import futures
from typing import TypeVar

import anyio

T = TypeVar("T")


def wait_for(work: Callable[[], Awaitable[T]]) -> T:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        # A thread has one event loop, and this one's is the caller's, as in a notebook.
        with futures.ThreadPoolExecutor(1) as pool:
            return pool.submit(anyio.run, work).result()
    return anyio.run(work)
