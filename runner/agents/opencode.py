"""opencode. A JavaScript plugin turns its events into command hooks."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from cowtask.runner.agents import configs, payloads
from cowtask.runner.agents.protocol import (
    HISTORY,
    SERVER_LOGINS,
    USUAL_HOSTS,
    USUAL_KEYS,
    Agent,
    Event,
    Injection,
    KeptBack,
    Kind,
    Login,
    Venue,
    Visit,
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
    folder = ".config/opencode"
    configs = tuple(
        f".config/opencode/{name}" for name in ("config.json", "opencode.json", "opencode.jsonc")
    )
    settings = (
        *configs,
        *(
            f".config/opencode/{name}{plural}"
            for name in ("agent", "command", "mode", "plugin", "skill", "tool")
            for plural in ("", "s")
        ),
        *(f".config/opencode/{name}" for name in ("tui.json", "AGENTS.md", "themes")),
        *(".config/opencode/package.json", ".local/state/opencode/model.json"),
        *(".claude/CLAUDE.md", ".claude/skills/*", ".agents/skills/*"),
    )
    path_variables = ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_TUI_CONFIG")
    login = Login(".local/share/opencode/auth.json", ("*.access", "*.refresh", "*.expires"))
    moved_by = MappingProxyType(
        {
            "XDG_CONFIG_HOME": ".config",
            "XDG_DATA_HOME": ".local/share",
            "XDG_STATE_HOME": ".local/state",
        }
    )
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

    def own_keys(self) -> tuple[str, ...]:
        files = map(self.real, self.configs)
        providers = [configs.table(configs.read(file), "provider") for file in files]
        return (*self.key_variables, *configs.variables_in(providers))

    def kept_back(self, visit: Visit) -> Iterator[KeptBack]:
        yield self._own(
            ".local/share/opencode/opencode.db", f"{HISTORY}, which only a new task takes"
        )
        yield self._own(".local/share/opencode/mcp-auth.json", SERVER_LOGINS)
