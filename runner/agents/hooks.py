"""Giving one run the hooks of every agent, and the settings and hosts of the one that it starts.

Neither the user's config nor the workspace is touched.
"""

import os
import shlex
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from cowtask.runner.agents.command_line import Recognised
from cowtask.runner.agents.known import AGENTS
from cowtask.runner.agents.protocol import Agent, Injection, Venue, Visit
from cowtask.runner.secrets.redactor import Redactor
from cowtask.sandbox import disk
from cowtask.sandbox.confine import helper, host, isolation
from cowtask.sandbox.confine.home import PrivateHome
from cowtask.sandbox.lookup import which
from cowtask.sandbox.spec import Command, Spec


def inject(
    spec: Spec,
    command: Command,
    folder: Path,
    found: Recognised,
    *,
    tell: Callable[[str], None] = lambda _: None,
    redact: Redactor | None = None,
) -> tuple[Spec, Command, str | None]:
    """The run with hooks, whose files go in `folder`; and why its agent has none, if so.

    `tell` hears what the agent goes without, and `redact` learns the keys that it gets.
    """
    private = PrivateHome(spec.home)
    private.create()
    client = Path(__file__).with_name("client.py").read_text(encoding="utf-8")
    _write(folder, {"client.py": client})
    env, mounts, own = dict(command.env), dict(spec.mounts), Injection()
    for agent in AGENTS.values():
        expected = agent is found.agent or (
            found.interactive_shell and bool(which(agent.name, env.get("PATH")))
        )
        can_mount = isolation.named(spec.isolation).has_mounts
        venue = Venue(folder / agent.name, _client(folder, agent), env, expected, can_mount)
        injection = agent.inject(venue)
        _write(venue.folder, injection.files)
        for name, text in injection.home_files.items():
            version = zlib.crc32(data := text.encode())
            if private.wants(name, version) or not private.is_placed(name):
                private.write(name, data, origin=version)
        env |= injection.env
        for variable in agent.moved_by:
            if agent is found.agent or _is_out_of_sight(variable, env, spec):
                _unset(env, variable)
        mounts |= injection.mounts
        own = injection if agent is found.agent else own
    spec = spec._replace(readable=(*spec.readable, folder), mounts=mounts)
    command = command._replace(env=env)
    if found.agent:
        from cowtask.runner.agents.keys import AgentKeys
        from cowtask.runner.agents.settings import Settings

        visit = _visit(spec, command, folder / found.agent.name)
        keys = AgentKeys(found.agent, visit, spec, command)
        # First, since a project's `.env` can refer to a variable, and so give it another name.
        visit = visit._replace(env=keys.hide(env, env))
        variables = found.agent.variables(visit)
        _write(visit.folder, variables.files)
        if redact:
            redact.learn_variables({k: v for k, v in variables.env.items() if v[:1] != "/"})
        argv = (*command.argv, *variables.last_arguments) if found.alone else command.argv
        env = keys.hide({**visit.env, **variables.env}, variables.loaded)
        command = command._replace(argv=argv, env=env)
        spec = spec._replace(keys=spec.keys._replace(held=tuple(keys.held)))
        visit = visit._replace(masks={key.value: key.mask for key in keys.held})
        spec, command = _welcome(found.agent, own, spec, command)
        settings = Settings(found.agent, visit, private, spec)
        spec = spec._replace(readable=settings.carry())
        real = [name for name in variables.unmasked if not keys.is_hidden(variables.loaded[name])]
        for line in settings.tell(spec, command, real, keys.notices()):
            tell(line)
    if redact:
        redact.learn(text for key in spec.keys.held for text in (key.value, key.mask))
    private.save()
    return spec, command, own.lacking


def _client(folder: Path, agent: Agent) -> str:
    # Python exits 2 if it cannot open the script, and that code blocks a prompt.
    words = (helper.PYTHON, "-I", "-S", str(folder / "client.py"), agent.name)
    return f"{shlex.join(words)} || true"


def _write(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        path, data = folder / name, text.encode(errors="surrogateescape")
        with suppress(FileNotFoundError):
            if path.read_bytes() == data:
                continue
        disk.make_folders(path.parent)
        disk.write_file(path, data)


def _is_out_of_sight(variable: str, env: Mapping[str, str], spec: Spec) -> bool:
    path = Path(env.get(variable, ""))
    # A value that was given for this run names a place inside.
    inherited = path.is_absolute() and env[variable] == os.environ.get(variable)
    shown = any(map(path.is_relative_to, (spec.workspace, *spec.readable)))
    return inherited and not shown and isolation.named(spec.isolation).confines


def _unset(env: dict[str, str], variable: str) -> None:
    """The sandbox unsets those of XDG itself, once it has found the usual settings by them."""
    if not variable.startswith("XDG_"):
        env.pop(variable, None)


def _visit(spec: Spec, command: Command, folder: Path) -> Visit:
    workspace = copy = spec.workspace.resolve()
    home = Path(host.home_of(command.env)[0])
    if not isolation.named(spec.isolation).has_mounts:
        assert isinstance(spec.copy, Path)
        copy, home = spec.copy.resolve(), (spec.home / "files").resolve()
    cwd = workspace / command.cwd
    return Visit(workspace, cwd, copy, home, folder, command.argv, command.env, spec.readable)


def _welcome(
    agent: Agent, injection: Injection, spec: Spec, command: Command
) -> tuple[Spec, Command]:
    env, argv, network = dict(command.env), command.argv, spec.network
    if isolation.named(spec.isolation).confines:
        env = {**agent.confined_env, **env}
    if Path(argv[0]).name == agent.name:
        argv = (argv[0], *injection.arguments, *argv[1:])
    # In the other modes, to list a host would also open it on private addresses.
    if network.mode in ("listed", "ask"):
        network = network._replace(allow=(*network.allow, *agent.model_hosts()))
    return spec._replace(network=network), command._replace(argv=argv, env=env)
