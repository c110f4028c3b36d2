"""Carrying an agent's settings into the private home, and naming what stays outside.

Only the user's real files say what is carried. The copy and the private home never do.
"""

import json
import os
import re
import stat
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path
from typing import Any

from cowtask.runner.agents import configs
from cowtask.runner.agents.protocol import Agent, LeftOut, Visit, read_flag
from cowtask.runner.secrets.keys import hidden
from cowtask.sandbox import disk
from cowtask.sandbox.confine import certificates, host, isolation, proxies
from cowtask.sandbox.confine.home import PrivateHome
from cowtask.sandbox.paths import nearest, within
from cowtask.sandbox.spec import Command, Spec

# Anything larger, such as a plugin with its packages, is shown read-only instead of copied.
_MOST_FILES = 2000
_MOST_BYTES = 32 << 20
_MOST_IMPORTS = 200


class Settings:
    """Those of one agent, for one run."""

    def __init__(self, agent: Agent, visit: Visit, private: PrivateHome, spec: Spec) -> None:
        self._agent, self._visit, self._private = agent, visit, private
        self._keys, self._own_network = spec.keys.held, isolation.has_own_network(spec)
        self._asked = {os.path.realpath(path): path for path in spec.readable}
        self._readable = list(spec.readable)
        self._left_out: list[LeftOut] = []
        self._needed: list[Path] = []
        self._documents: list[Any] = []
        self._carried: set[str] = set()

    def carry(self) -> tuple[Path, ...]:
        """Gives the paths that the sandbox is to show."""
        agent, visit = self._agent, self._visit
        for pattern in agent.settings:
            for name in agent.matches(pattern):
                self._carry(name, agent.real(name))
        for name, source in agent.project_settings(visit).items():
            self._carry(name, source)
        for name, document in agent.extracts(visit).items():
            self._documents.append(document)
            data = hidden(json.dumps(document), self._keys).encode()
            data = proxies.without_proxy_variables(name, data) if self._own_network else data
            if self._private.wants(name, version := zlib.crc32(data)):
                self._private.write(name, data, origin=version)
        for variable in agent.path_variables:
            for path in os.environ.get(variable, "").split(os.pathsep):
                self._show(Path(path))
        for variable, path in agent.own_variables().items():
            if variable in certificates.CERTIFICATE_VARIABLES and os.path.isfile(path):
                self._show(Path(path))
        for name, source, what in agent.kept_back(visit):
            if asked := self._asked.get(os.path.realpath(source)):
                # The agent writes there, so a read-only mount would not do.
                self._readable = [path for path in self._readable if path != asked]
                self._copy(name, source, list(_files(source)))
            elif source.exists():
                self._left_out.append(LeftOut(what, read_flag(source)))
        self._carry_what_is_named()
        return tuple(dict.fromkeys(self._readable))

    def _carry(self, name: str, source: Path) -> None:
        if name in self._carried:
            return
        self._carried.add(name)
        files = list(islice(_files(source), _MOST_FILES + 1))
        if len(files) <= _MOST_FILES and sum(status.st_size for _, status in files) <= _MOST_BYTES:
            self._copy(name, source, files)
            return
        self._show(real := source.resolve())
        if real != self._visit.home / name:
            self._private.link(name, str(real))

    def _copy(self, top: str, source: Path, files: list[tuple[str, os.stat_result]]) -> None:
        for rest, status in files:
            name, path = top + rest, Path(f"{source}{rest}")
            relocated = any(fnmatch(name, pattern) for pattern in self._agent.relocated)
            # The paths inside differ between the isolations, and a task may change its own.
            origin = status.st_mtime_ns ^ (zlib.crc32(bytes(self._visit.home)) * relocated)
            # Whether keys are masked differs between runs too.
            origin ^= zlib.crc32("".join(key.mask for key in self._keys).encode())
            direct = self._own_network and any(fnmatch(name, each) for each in self._agent.configs)
            origin ^= direct
            if not self._private.wants(name, origin):
                continue
            try:
                data = path.read_bytes()
            except OSError:
                continue
            data = self._relocate(name, data) if relocated else data
            data = proxies.without_proxy_variables(name, data) if direct else data
            data = os.fsencode(hidden(os.fsdecode(data), self._keys)) if self._keys else data
            self._private.write(name, data, status.st_mode & 0o700 | 0o600, origin)

    def _relocate(self, name: str, data: bytes) -> bytes:
        """Rewrite the paths of the workspace and the agent's folder to those inside."""
        agent, visit = self._agent, self._visit
        folder = agent.real(agent.folder)
        moves = {os.fsencode(visit.workspace): os.fsencode(visit.copy)}
        for real in (folder, folder.resolve()):
            moves[os.fsencode(real)] = os.fsencode(visit.home / agent.folder)
        old = b"|".join(map(re.escape, sorted(moves, key=len, reverse=True)))
        # In TOML only keys: Codex trusts a hook by a hash of its command.
        front = rb'(?m)(^(?:\[[\w.]*)?")' if name.endswith(".toml") else rb'("!?)'
        pattern = front + b"(" + old + rb')(?=["/])'
        return re.sub(pattern, lambda found: found[1] + moves[found[2]], data)

    def _show(self, path: Path) -> None:
        if path.is_absolute() and _can_be_shown(path):
            self._readable.append(path)

    def _carry_what_is_named(self) -> None:
        """A file that the settings name is carried if it lies in the agent's own folder."""
        agent = self._agent
        folder = agent.real(agent.folder)
        names = [name for pattern in agent.configs for name in agent.matches(pattern)]
        self._documents += [configs.read(agent.real(name)) for name in names]
        for word in dict.fromkeys(configs.paths_in(self._documents)):
            self._need(word, folder)
        texts = [agent.real(name) for name in agent.instructions]
        for text in islice(texts, _MOST_IMPORTS):
            for word in re.findall(r"(?<!\S)@([\w~./-]*\w)", configs.text_of(text)):
                if (found := self._need(word, text.parent)) and found not in texts:
                    texts.append(found)

    def _need(self, word: str, beside: Path) -> Path | None:
        agent, folder = self._agent, self._agent.real(self._agent.folder)
        spelled = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/)", lambda _: str(Path.home()), word)
        path = Path(os.path.normpath(beside / spelled))
        if not (os.path.isfile(path) or (os.path.isabs(spelled) and _can_be_shown(path))):
            return None
        if not path.is_relative_to(folder):
            self._needed.append(path)
            return path
        name = f"{agent.folder}/{path.relative_to(folder)}"
        # Logins come and go with the run, and a whole folder may be history.
        if not path.is_file() or name in (login.file for login in agent.logins):
            return None
        # A script may need its neighbours.
        kept = (each.source for each in agent.kept_back(self._visit))
        lone = any(other.is_relative_to(path.parent) for other in (folder, *kept))
        self._carry(*((name, path) if lone else (os.path.dirname(name), path.parent)))
        if os.path.isabs(word) and path != self._visit.home / name:
            self._show((path if lone else path.parent).resolve())
        return path

    def tell(
        self, spec: Spec, command: Command, unmasked: Sequence[str], of_keys: Mapping[str, str]
    ) -> list[str]:
        """A line for each thing that stays outside or is unmasked, once in the life of a task."""
        agent, note = self._agent, spec.home / f"{self._agent.name}.told"
        found = [*agent.left_out(self._visit._replace(env=command.env)), *self._left_out]
        for name in dict.fromkeys(configs.variables_in(self._documents)):
            if name in os.environ and name not in command.env:
                found.append(LeftOut(f"${name}, which its settings use", f"--env {name}"))
        told = configs.text_of(note).splitlines()
        wanted = [path for path in self._needed if read_flag(path) not in told]
        for path in _unseen(wanted, spec, command):
            found.append(LeftOut(f"{path.name}, which its settings name", read_flag(path)))
        lines = {
            flag: f"{agent.name} runs without {what}; to carry that, add `{flag}`"
            for what, flag in found
        }
        for name in unmasked:
            lines[name] = f"{agent.name} gets the real {name} of the project's .env, as outside"
        lines |= of_keys
        if new := [key for key in lines if key not in told]:
            disk.save(note, os.fsencode("".join(f"{key}\n" for key in (*told, *new))))
        return [lines[key] for key in new]


def _can_be_shown(path: Path) -> bool:
    if not (os.path.isfile(path) or os.path.isdir(path)):
        return False
    real = os.path.realpath(path)
    own = real in ("/tmp", "/run") or within(real, "/proc") or within(real, "/dev")
    return not (own or Path.home().resolve().is_relative_to(real))


def _unseen(paths: list[Path], spec: Spec, command: Command) -> list[Path]:
    if not paths:
        return []
    sight = host.survey(spec, command)
    shown = [sight.workspace, *(view.path for view in sight.views)]
    return [path for path in paths if not nearest(os.path.realpath(path), shown)]


def _files(top: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Each file's path without the prefix `top`. It follows symlinks, which dotfiles often are."""
    pending: list[tuple[str, tuple[tuple[int, int], ...]]] = [("", ())]
    while pending:
        rest, above = pending.pop()
        with suppress(OSError):
            status = os.stat(f"{top}{rest}")
            if stat.S_ISREG(status.st_mode):
                yield rest, status
            elif (
                stat.S_ISDIR(status.st_mode) and (at := (status.st_dev, status.st_ino)) not in above
            ):
                names = os.listdir(f"{top}{rest}")
                pending += [(f"{rest}/{name}", (*above, at)) for name in names if name != ".git"]
