"""Telling from a command line which agent it starts."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from cowtask.lazy import NamedTuple
from cowtask.runner.agents.known import AGENTS
from cowtask.runner.agents.protocol import Agent
from cowtask.runner.errors import UsageError

_SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "fish", "nu")
# Programs that start another, their subcommands, and what a script puts before a command.
_LEADING = frozenset(
    """
    npx npm pnpx pnpm yarn bunx bun node uvx uv pipx python python3 mise volta env nice nohup
    time timeout stdbuf caffeinate exec command dlx run tool x if then else do while until ! {
    """.split()  # noqa: SIM905
)


class Recognised(NamedTuple):
    agent: Agent | None = None
    alone: bool = False
    """Whether the agent is all that the command runs."""
    interactive_shell: bool = False
    named: bool = False
    """Whether only the user says so. The agent may then never start."""


def recognise(argv: Sequence[str]) -> Recognised:
    for at, word in enumerate(argv):
        if agent := _named(word):
            return Recognised(agent, alone=True)
        name = os.path.basename(word)
        if name in _SHELLS:
            return _in_shell(argv[at + 1 :])
        if name not in _LEADING and not re.match(r"-|\w+=|[\d.]+[smh]?$", word):
            break
    return Recognised()


def recognise_as(argv: Sequence[str], name: str | None) -> Recognised:
    """`name` is that of an agent which the command may start, as a shell or a script does."""
    found = recognise(argv)
    if name is None or (found.agent and found.agent.name == name):
        return found
    if name not in AGENTS:
        raise UsageError(f"there is no agent {name!r}", hint=f"name one of {', '.join(AGENTS)}")
    if found.alone and found.agent:
        raise UsageError(
            f"the command starts {found.agent.name}, not {name}", hint="leave out `--agent`"
        )
    return found._replace(agent=AGENTS[name], named=True)


def _named(word: str) -> Agent | None:
    package = word[:1] + word[1:].partition("@")[0]
    for agent in AGENTS.values():
        if os.path.basename(word) == agent.name and not re.match(r"-|\w+=", word):
            return agent
        if any(package == name or f"node_modules/{name}/" in word for name in agent.packages):
            return agent
    return None


def _in_shell(arguments: Sequence[str]) -> Recognised:
    operands = [word for word in arguments if not word.startswith("-")]
    if not any(re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", word) for word in arguments):
        return Recognised(interactive_shell=not operands)
    script = operands[0] if operands else ""
    if not any(name in script for name in AGENTS):
        return Recognised()
    found = (recognise(words).agent for words in _simple_commands(script))
    return Recognised(next(filter(None, found), None))


def _simple_commands(script: str) -> Iterator[list[str]]:
    separators = ";&|()\n"
    lexer = shlex.shlex(script.replace("\\\n", " "), posix=True, punctuation_chars=separators)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    words: list[str] = []
    try:
        for word in lexer:
            if word.strip(separators):
                words.append(word)
            elif word:
                yield words
                words = []
    except ValueError:
        pass  # An open quote. What came before it still counts.
    yield words
