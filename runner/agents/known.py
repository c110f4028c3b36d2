"""The table of agents. A new one is a module and a line here."""

from cowtask.runner.agents.aider import Aider
from cowtask.runner.agents.claude import Claude
from cowtask.runner.agents.codex import Codex
from cowtask.runner.agents.gemini import Gemini
from cowtask.runner.agents.opencode import Opencode
from cowtask.runner.agents.protocol import Agent

AGENTS: dict[str, Agent] = {
    agent.name: agent for agent in (Claude(), Codex(), Gemini(), Opencode(), Aider())
}
