"""opencode. A JavaScript plugin turns its events into command hooks."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from cowtask.runner.agents import configs, payloads
from cowtask.runner.agents.protocol import (
    HISTORY,
    PROVIDERS,
    SERVER_LOGINS,
    USUAL_HOSTS,
    USUAL_KEYS,
    Addresses,
    Agent,
    ApiKey,
    Event,
    Injection,
    KeptBack,
    Kind,
    Login,
    Venue,
    Visit,
    base_urls,
)
from cowtask.sandbox.paths import file_uri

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
_LOGIN = ".local/share/opencode/auth.json"
_HOSTS = {**PROVIDERS, "OPENCODE_API_KEY": "opencode.ai"}


class Opencode(Agent):
    name = "opencode"
    packages = ("opencode-ai",)
    hosts = (*USUAL_HOSTS, "opencode.ai", "models.opencode.ai")
    key_variables = (*USUAL_KEYS, "OPENCODE_API_KEY", _CONFIG)
    lists_of_keys = (_CONFIG,)
    project_files = ("opencode.json", "opencode.jsonc")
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
    login = Login(_LOGIN, ("*.access", "*.refresh", "*.expires"))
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
            config.setdefault("plugin", []).append(file_uri(venue.folder / "cowtask.js"))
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

    def key_addresses(self, visit: Visit) -> Addresses:
        found = {name: [host, *base_urls(visit.env, name)] for name, host in _HOSTS.items()}
        for provider, (tables, urls) in self._providers(visit).items():
            usual = found.get(_key_variable(provider), [])
            usual += urls
            for name in configs.variables_in([configs.table(t, "options") for t in tables]):
                if not visit.env.get(name, "").startswith(("http://", "https://")):
                    found.setdefault(name, []).extend(list(usual))
        return found

    def stored_keys(self, visit: Visit, addresses: Addresses) -> Iterator[ApiKey]:
        logins, providers = configs.read(self.real(_LOGIN)), self._providers(visit)
        for provider in dict.fromkeys((*logins, *providers)):
            tables, urls = providers.get(provider, ([], []))
            keys = [configs.table(table, "options").get("apiKey") for table in tables]
            name = _key_variable(provider)
            for key in (configs.table(logins, provider).get("key"), *keys):
                if isinstance(key, str) and "{" not in key:
                    yield ApiKey(name, key, addresses.get(name, urls))

    def _providers(self, visit: Visit) -> dict[str, tuple[list[dict[str, Any]], list[str]]]:
        """Each provider's tables in the user's config, and the URLs in them."""
        files = [*map(self.real, self.configs), Path(visit.env.get("OPENCODE_CONFIG", ""))]
        if folder := visit.env.get("OPENCODE_CONFIG_DIR"):
            files += [Path(folder, name) for name in self.project_files]
        own = (f for f in files if f.is_absolute() and not f.is_relative_to(visit.workspace))
        documents = [*map(configs.read, own), configs.parse(visit.env.get(_CONFIG, ""))]
        found = {}
        for provider in dict.fromkeys(n for d in documents for n in configs.table(d, "provider")):
            tables = [configs.table(document, "provider", provider) for document in documents]
            urls = (configs.table(t, "options").get("baseURL") or t.get("api") for t in tables)
            found[provider] = tables, [_expanded(str(url), visit.env) for url in urls if url]
        return found

    def kept_back(self, visit: Visit) -> Iterator[KeptBack]:
        yield self._own(
            ".local/share/opencode/opencode.db", f"{HISTORY}, which only a new task takes"
        )
        yield self._own(".local/share/opencode/mcp-auth.json", SERVER_LOGINS)


def _key_variable(provider: str) -> str:
    name = re.sub(r"[^A-Z0-9]", "_", provider.upper())
    return f"{'GEMINI' if name == 'GOOGLE' else name}_API_KEY"


def _expanded(text: str, env: Mapping[str, str]) -> str:
    return re.sub(r"\{env:(\w+)\}", lambda found: env.get(found[1], ""), text)
