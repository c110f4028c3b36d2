"""The keys of a run: finding those of `--secret`, and giving masks for them.

The values go to the proxy, and are stored nowhere. The run that starts a sandbox leaves their
masks in a note, for the commands that join it.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from cowtask.runner.errors import UsageError
from cowtask.runner.runs import authorities
from cowtask.runner.secrets import masks
from cowtask.runner.secrets.environment import is_telling
from cowtask.runner.secrets.guess import keys_in
from cowtask.runner.secrets.keys import fits_a_header, hidden_in, mask_for
from cowtask.runner.state import secret_files
from cowtask.runner.tasks import secrets
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox import disk
from cowtask.sandbox.confine import isolation
from cowtask.sandbox.network import keys as sites
from cowtask.sandbox.network import trust
from cowtask.sandbox.network.keys import Key, Keys
from cowtask.sandbox.network.rules import HostPattern
from cowtask.sandbox.spec import Command, Spec
from cowtask.sandbox.tree import read_small

_NOTE = "masks.json"


def checked(given: Sequence[str]) -> list[str]:
    """The values of `--secret`, as they are remembered."""
    texts = [given] if isinstance(given, str) else given
    try:
        found = sites.by_name(filter(None, texts))
    except ValueError as error:
        raise UsageError(f"--secret: {error}") from None
    for text in texts:
        name, _, hosts = text.partition("=")
        # `NAME=$NAME` is an easy slip, and a key can pass for a host's name.
        if hosts == os.environ.get(name) or ("." not in hosts and any(keys_in(os.fsencode(hosts)))):
            raise UsageError(
                f"--secret {name}= must be followed by hosts, not by the value",
                hint=f"set the variable, and write `--secret {name}=HOST`",
            )
    return [f"{name}={','.join(each)}" for name, each in found.items()]


def names(given: Sequence[str]) -> list[str]:
    """The variables that these values of `--secret` are for."""
    return [text.partition("=")[0] for text in checked(given)]


def allowed_by(texts: Sequence[str]) -> Iterator[str]:
    """The hosts that `--secret` opens, as `--allow-host` takes them."""
    for named in sites.by_name(texts).values():
        for name, port in map(sites.pattern_of, named):
            if port or not sites.is_loopback(name):
                yield str(HostPattern(name, port or 443))


def give(
    task: OpenTask,
    spec: Spec,
    command: Command,
    variables: Mapping[str, str | None],
    *,
    given: Sequence[str],
    chosen: Sequence[str],
    joined: bool,
) -> tuple[Spec, Command]:
    """Put masks in the command's variables.

    `variables` are those of `--env`. `given` are this run's values of `--secret`, and `chosen`
    those that count, which may be remembered.
    """
    note, flagged = task.runtime / _NOTE, sites.by_name(chosen)
    # For one run, `--env` outranks the setting.
    usual = sites.by_name(task.state.settings.secrets)
    wanted = {name: usual[name] for name in usual if name not in variables} | flagged
    masked: dict[str, str | None] = {}
    if joined:
        with suppress(FileNotFoundError):
            masked = json.loads(note.read_bytes())
        masked = {name: masked[name] for name in masked if name in wanted or name not in variables}
    else:
        disk.discard(note)
        disk.discard(task.folder / authorities.FOLDER / trust.BUNDLE)
    keys: list[Key] = []
    for name, named in wanted.items():
        is_new = bool(given) and name in flagged and (not joined or given != _running_with(task))
        if name in masked and not is_new:
            continue
        try:
            found, masked[name] = _find(task, spec, name, named, variables.get(name))
            keys += found
        except UsageError as error:
            if is_new:
                raise
            # The setting is for every project, and few of them have all of its keys.
            if name in flagged or name in os.environ:
                task.state.observer.notice(f"{error.message}; the command runs without it")
    if masked and not joined:
        disk.save(note, json.dumps(masked).encode())
    outside = wanted.keys() | masked.keys()
    passed = frozenset({*variables, *task.state.settings.env} - outside)
    env = {name: value for name, value in command.env.items() if name not in outside}
    env = hidden_in(env, keys, but=passed) | {name: mask for name, mask in masked.items() if mask}
    values = filter(is_telling, (os.fsencode(key.value) for key in keys))
    known = spec.secrets._replace(anywhere=spec.secrets.anywhere.union(values))
    spec = spec._replace(keys=Keys(tuple(keys)), secrets=known)
    return spec, command._replace(env=env, passed=passed)


def _running_with(task: OpenTask) -> Sequence[str]:
    return task.row.options.get("secrets", ())


def _find(
    task: OpenTask, spec: Spec, name: str, named: Sequence[str], given: str | None
) -> tuple[list[Key], str | None]:
    """The keys of that name, and what its variable is to hold, unless files differ about that."""
    level = isolation.named(spec.isolation)
    if not level.confines or spec.network.mode == "host":
        raise UsageError(
            f"the secret {name} needs the proxy, which a run with"
            f" {'--net host' if level.confines else '--no-sandbox'} does not have",
            hint=f"`--env {name}` passes the real value in",
        )
    where = _with_local_ports(spec, named)
    found = list(_in_files(task, name, where))
    texts = {text for _, text in found} if len({key.value for key, _ in found}) == 1 else set()
    keys = [key for key, _ in found]
    # A file's last line break often comes along, and no header can hold one.
    if value := (given or os.environ.get(name, "")).strip():
        keys.insert(0, Key(name, mask_for(name), value, where))
        texts = {mask_for(name)}
    if not keys:
        raise UsageError(
            f"the secret {name} is neither a variable nor a masked key of a .env file",
            hint=f"set {name} where you start `task`",
        )
    if not all(fits_a_header(key.value) for key in keys):
        raise UsageError(
            f"the secret {name} has several lines or a control character, so no header can hold it",
            hint=f"`--env {name}` passes the real value in",
        )
    if not level.has_loopback and any(sites.is_loopback(sites.pattern_of(s).host) for s in where):
        task.state.observer.notice(
            f"under {level.label}, most programs reach localhost without the proxy, and so send"
            f" it only the mask of {name}"
        )
    return keys, min(texts, default=None)


def _with_local_ports(spec: Spec, named: Sequence[str]) -> tuple[str, ...]:
    """Plain HTTP to a service of the user's does not leave the machine, so it needs no asking.

    On a shared loopback, the command itself could be what listens there.
    """
    local = [each for each in map(sites.pattern_of, named) if sites.is_loopback(each.host)]
    if not isolation.named(spec.isolation).has_loopback:
        return tuple(named)
    ports = (port for _, one in local for port in ((one,) if one else spec.network.local_ports()))
    return (*named, *(f"{sites.PLAIN}localhost:{port}" for port in ports))


def _in_files(task: OpenTask, name: str, where: tuple[str, ...]) -> Iterator[tuple[Key, str]]:
    """Each masked key of that name, with the whole value that the masked file gives the name."""
    from urllib.parse import unquote

    state = task.state
    for path in sorted(secrets.masked_paths(task)):
        if secret_files.form(state, path) != "env":
            continue
        data = read_small(state.workspace, path) or b""
        for mask, start, end, span in masks.find_secrets(path, data):
            if span.kind != "value" or span.commented or span.name != name.encode():
                continue
            before, after = data[span.start : start], data[end : span.end]
            value = os.fsdecode(data[start:end])
            # The password of a URL is percent-encoded there, and is not in a login.
            key = Key(name, mask.decode(), unquote(value) if b"://" in before else value, where)
            yield key, os.fsdecode(before + mask + after)
