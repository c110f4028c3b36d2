"""opencode. A JavaScript plugin turns its events into command hooks."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cowtask.runner.agents import payloads
from cowtask.runner.agents.protocol import (
    USUAL_HOSTS,
    USUAL_KEYS,
    Agent,
    Event,
    Injection,
    Kind,
    Login,
    Venue,
)

_KINDS: dict[str, Kind] = {
    "loaded": "start",
    "chat.message": "prompt",
    "tool.execute.before": "before",
    "tool.execute.after": "after",
    "permission.asked": "ask",
    "permission.replied": "answered",
    "session.idle": "stop",
}
_PASSIVE = (
    *("read", "glob", "grep", "list", "lsp", "webfetch", "websearch", "todowrite", "skill"),
    *("question", "task"),
)
_CONFIG = "OPENCODE_CONFIG_CONTENT"


class Opencode(Agent):
    name = "opencode"
    packages = ("opencode-ai",)
    hosts = (*USUAL_HOSTS, "opencode.ai", "models.opencode.ai")
    key_variables = (*USUAL_KEYS, "OPENCODE_API_KEY", _CONFIG)
    settings = tuple(
        f".config/opencode/{name}"
        for name in (
            *("opencode.json", "opencode.jsonc", "tui.json", "AGENTS.md", "agents", "commands"),
            *("skills", "themes"),
        )
    )
    login = Login(".local/share/opencode/auth.json", ("*.access", "*.refresh", "*.expires"))
    moved_by = ("XDG_DATA_HOME", ".local/share")
    has_hooks = True

    def resume(self, session: str | None) -> tuple[str, ...]:
        return ("--session", session) if session else ("--continue",)

    def inject(self, venue: Venue) -> Injection:
        try:
            config = json.loads(venue.env.get(_CONFIG) or "{}")
            config.setdefault("plugin", []).append((venue.folder / "cowtask.js").as_uri())
        except (ValueError, AttributeError):
            return Injection(lacking=f"{_CONFIG} is not a plain JSON object")
        plugin = Path(__file__).with_name("opencode.js").read_text(encoding="utf-8")
        return Injection(
            files={"cowtask.js": f"const CLIENT = {json.dumps(venue.client)};\n{plugin}"},
            env={_CONFIG: json.dumps(config)},
        )

    def event(self, payload: Mapping[str, Any]) -> Event | None:
        return payloads.read_event(payload, _KINDS, _PASSIVE)
