"""Giving one run the hooks of every agent, and the settings and hosts of the one that it starts.

Neither the user's config nor the workspace is touched.
"""

import shlex
import shutil
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from cowtask.runner.agents.command_line import Recognised
from cowtask.runner.agents.known import AGENTS
from cowtask.runner.agents.protocol import Agent, Injection, Venue
from cowtask.sandbox import disk
from cowtask.sandbox.confine import helper, isolation
from cowtask.sandbox.confine.home import PrivateHome, copy_settings
from cowtask.sandbox.spec import Command, Spec


def inject(
    spec: Spec, command: Command, folder: Path, found: Recognised
) -> tuple[Spec, Command, str | None]:
    """The run with hooks, whose files go in `folder`; and why its agent has none, if so."""
    private = PrivateHome(spec.home)
    private.create()
    client = Path(__file__).with_name("client.py").read_text(encoding="utf-8")
    _write(folder, {"client.py": client})
    env, mounts, own = dict(command.env), dict(spec.mounts), Injection()
    for agent in AGENTS.values():
        expected = agent is found.agent or (
            found.interactive_shell and bool(shutil.which(agent.name, path=env.get("PATH")))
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
        mounts |= injection.mounts
        own = injection if agent is found.agent else own
    spec = spec._replace(readable=(*spec.readable, folder), mounts=mounts)
    command = command._replace(env=env)
    if found.agent:
        spec, command = _welcome(found.agent, own, spec, command, private)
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


def _welcome(
    agent: Agent, injection: Injection, spec: Spec, command: Command, private: PrivateHome
) -> tuple[Spec, Command]:
    env, argv, network = dict(command.env), command.argv, spec.network
    copy_settings(private, str(Path.home()), agent.settings, env)
    for name, text in agent.first_files(Path.home(), spec.workspace).items():
        if private.wants(name, 0):
            private.write(name, text.encode())
    if agent.moved_by:
        env.pop(agent.moved_by[0], None)  # It names a folder of the host.
    if isolation.named(spec.isolation).confines:
        env = {**agent.confined_env, **env}
    if Path(argv[0]).name == agent.name:
        argv = (argv[0], *injection.arguments, *argv[1:])
    # In the other modes, to list a host would also open it on private addresses.
    if network.mode == "listed":
        network = network._replace(allow=(*network.allow, *agent.hosts))
    return spec._replace(network=network), command._replace(argv=argv, env=env)
