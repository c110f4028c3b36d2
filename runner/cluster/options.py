"""`--on` and `--setup`: which options of a run can travel to a cluster, and over which address."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from importlib.util import find_spec
from urllib.parse import urlsplit

from cowtask.lazy import NamedTuple
from cowtask.runner.attempts.attempt import Carrier
from cowtask.runner.cluster.privacy import refuse_exposure
from cowtask.runner.errors import UsageError
from cowtask.runner.runs import keys, options
from cowtask.runner.runs.setup import RunRequest
from cowtask.runner.tasks.workspace import OpenWorkspace

USUAL_PORT = 8786


class Cluster(NamedTuple):
    """Plain data, which can be handed to the process of a detached try."""

    address: str
    setup: str | None
    variables: Mapping[str, str]
    """Those that were named, with their values."""

    def connect(self, workspace: OpenWorkspace, run: RunRequest) -> AbstractContextManager[Carrier]:
        from cowtask.runner.cluster.client import connected
        from cowtask.runner.cluster.jobs import Jobs

        with workspace.reading() as state:
            given = options.given(state, run.sandbox)
            _refuse_network(given.get("net", state.settings.net))
            jobs = Jobs(state.settings, given, self.setup, self.variables)
        return connected(self.address, jobs, workspace.observer)


def cluster_for(on: str | None, setup: str | None, run: RunRequest) -> Cluster | None:
    """Refuses what is wrong in any workspace, before any connection is made."""
    if on is None:
        if setup is not None:
            raise UsageError("--setup needs --on, since attempts here have your dependencies")
        return None
    address = _address(on)
    if setup is not None and (not setup.strip() or "\0" in setup):
        raise UsageError("the command of --setup is empty, or holds a zero byte")
    sandbox = run.sandbox
    if sandbox.no_sandbox:
        raise UsageError("--no-sandbox cannot be combined with --on: a worker needs a sandbox")
    if sandbox.publish:
        raise UsageError("--publish cannot be combined with --on: the ports would be a worker's")
    if sandbox.read:
        hint = "set `read` in the workers' own settings"
        raise UsageError("--read cannot be combined with --on: a worker lacks your disk", hint=hint)
    variables = _variables(run)
    refuse_exposure(variables, address, f"{address} is not on loopback")
    if not find_spec("distributed"):
        hint = "install the extra cowtask[cluster], as by `uv tool install '.[cluster]'` in a clone"
        raise UsageError("--on needs Dask, which is not installed", hint=hint)
    return Cluster(address, setup, variables)


def _address(text: str) -> str:
    try:
        parts = urlsplit(text if "://" in text else f"tcp://{text}")
        host, port = parts.hostname, USUAL_PORT if parts.port is None else parts.port
        extra = parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc
        if parts.scheme in ("tcp", "tls") and host and port and not extra:
            return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}:{port}"
    except ValueError:
        pass
    hint = (
        f"write tcp://HOST:{USUAL_PORT} or tls://HOST:{USUAL_PORT}, as `dask scheduler` prints it"
    )
    raise UsageError("--on needs the address of a Dask scheduler", hint=hint)


def _variables(run: RunRequest) -> dict[str, str]:
    """Those of `--env` and `--secret`. One that is not set here is left out."""
    secret = keys.names(run.sandbox.secrets or ())
    named = dict.fromkeys(secret) | dict(run.env or {})
    values = {name: os.environ.get(name) if v is None else v for name, v in named.items()}
    if missing := [name for name in secret if not values[name]]:
        raise UsageError(
            f"the secret {missing[0]} is no variable here, and a masked value never travels",
            hint="set it where you start `task`, or under `secrets` in the workers' own settings",
        )
    return {name: value for name, value in values.items() if value is not None}


def _refuse_network(mode: str) -> None:
    reasons = {
        "host": "the command could reach the scheduler, and run anything through it",
        "ask": "nobody is at a worker to answer",
    }
    if mode in reasons:
        raise UsageError(
            f"the network mode {mode} cannot be combined with --on: {reasons[mode]}",
            hint="give `--net public`, or `--net listed` with `--allow-host`",
        )
