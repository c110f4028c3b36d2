"""Codex. It runs unasked only the hooks of the system's config, so that file is mounted."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from types import MappingProxyType
from typing import Any

from cowtask.runner.agents import configs, payloads
from cowtask.runner.agents.protocol import (
    HISTORY,
    SERVER_LOGINS,
    Addresses,
    Agent,
    ApiKey,
    Event,
    Injection,
    KeptBack,
    Kind,
    LeftOut,
    Login,
    Venue,
    Visit,
)
from cowtask.runner.secrets.masks import variables_in

SYSTEM_CONFIG = Path("/etc/codex/config.toml")

_KINDS: dict[str, Kind] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before",
    "PostToolUse": "after",
    "PermissionRequest": "ask",
    "Stop": "stop",
    "Interrupt": "stop",
    "SessionEnd": "end",
}
_PASSIVE = (
    "update_plan",
    "view_image",
    "web_search",
    "spawn_agent",
    "wait_agent",
    "close_agent",
    "request_user_input",
)
# It warns of a longer timeout for the hooks that hold up its leaving.
_HURRIED = ("Interrupt", "SessionEnd")
_HURRIED_SECONDS = 3


class Codex(Agent):
    name = "codex"
    packages = ("@openai/codex",)
    hosts = ("api.openai.com", "chatgpt.com", "auth.openai.com")
    key_variables = ("OPENAI_API_KEY", "CODEX_API_KEY")
    project_files = (".codex/config.toml",)
    folder = ".codex"
    settings = (
        *(
            f".codex/{name}"
            for name in (
                *("config.toml", "*.config.toml", "hooks.json", "hooks", "AGENTS.md"),
                *("AGENTS.override.md", "agents", "prompts", "rules", "skills/*", "themes"),
                *("memories", "plugins/cache/*/*"),
            )
        ),
        *(".agents/skills/*", ".agents/plugins"),
    )
    relocated = (".codex/config.toml", ".codex/*.config.toml")
    configs = (*relocated, ".codex/hooks.json", ".codex/agents/*.toml")
    key_files = (".codex/.env",)
    login = Login(
        ".codex/auth.json",
        ("tokens.id_token", "tokens.access_token", "tokens.refresh_token", "last_refresh"),
    )
    moved_by = MappingProxyType({"CODEX_HOME": ".codex"})
    has_hooks = True
    starts_late = True

    def resume(self, session: str | None) -> tuple[str, ...]:
        return ("resume", session or "--last")

    def inject(self, venue: Venue) -> Injection:
        # A new file in /etc takes a mount for each of its neighbours.
        if not venue.expected:
            return Injection()
        # Its daemon would be copied into every private home.
        no_daemon = ("-c", "features.daemon_auto_start=false")
        if not venue.can_mount:
            return Injection(arguments=no_daemon, lacking="its hooks need bubblewrap")
        try:
            config = _with_hooks(_system_config(), venue.client)
        except (OSError, ValueError, TypeError, AttributeError) as error:
            return Injection(arguments=no_daemon, lacking=f"cannot use {SYSTEM_CONFIG}: {error}")
        lines = (f"{_toml(key)} = {_toml(value)}\n" for key, value in config.items())
        return Injection(
            files={"config.toml": "".join(lines)},
            mounts={str(SYSTEM_CONFIG): venue.folder / "config.toml"},
        )

    def event(self, payload: Mapping[str, Any]) -> Event | None:
        return payloads.read_event(payload, _KINDS, _PASSIVE)

    def own_keys(self) -> tuple[str, ...]:
        files = (self.real(name) for pattern in self.relocated for name in self.matches(pattern))
        providers = [configs.table(configs.read(file), "model_providers") for file in files]
        return (*self.key_variables, *configs.variables_in(providers))

    def key_addresses(self, visit: Visit) -> Addresses:
        documents = self._documents(visit)
        named = [visit.env.get("OPENAI_BASE_URL"), *(d.get("openai_base_url") for d in documents)]
        usual = [str(url) for url in named if url] or [self.hosts[0]]
        found = {name: list(usual) for name in self.key_variables}
        for tables, urls in _providers(documents):
            own = any(table.get("requires_openai_auth") for table in tables)
            for name in (*configs.variables_in(tables), *self.key_variables * own):
                found.setdefault(name, []).extend(urls)
        return found

    def stored_keys(self, visit: Visit, addresses: Addresses) -> Iterator[ApiKey]:
        text = os.fsencode(configs.text_of(self.real(".codex/.env")))
        for stored in (
            configs.read(self.real(".codex/auth.json")),
            variables_in(text, colons=False),
        ):
            for name in stored.keys() & addresses.keys():
                yield ApiKey(name, str(stored[name]), addresses[name])
        for tables, urls in _providers(self._documents(visit)):
            for token in filter(None, (table.get("experimental_bearer_token") for table in tables)):
                yield ApiKey("experimental_bearer_token", str(token), urls)

    def own_variables(self) -> dict[str, str]:
        """It passes over the names in its `.env` that start like its own."""
        found = variables_in(os.fsencode(configs.text_of(self.real(".codex/.env"))), colons=False)
        return {name: found[name] for name in found if not name.upper().startswith("CODEX_")}

    def _documents(self, visit: Visit) -> list[dict[str, Any]]:
        """The user's config files, and what `-c` sets."""
        import tomllib

        names = (name for pattern in self.relocated for name in self.matches(pattern))
        documents = [configs.read(file) for file in (SYSTEM_CONFIG, *map(self.real, names))]
        for flag, setting in pairwise(visit.argv):
            key, _, value = setting.partition("=")
            # A value that is no TOML counts as a string.
            for written in (value, json.dumps(value)) if flag in ("-c", "--config") else ():
                with suppress(ValueError):
                    documents.append(tomllib.loads(f"{key} = {written}"))
                    break
        return documents

    def kept_back(self, visit: Visit) -> Iterator[KeptBack]:
        yield self._own(".codex/sessions", HISTORY)
        yield self._own(".codex/.credentials.json", SERVER_LOGINS)

    def left_out(self, visit: Visit) -> Iterator[LeftOut]:
        store = configs.read(self.real(".codex/config.toml")).get("cli_auth_credentials_store")
        has_key = self.real(".codex/auth.json").exists() or visit.env.keys() & self.own_keys()
        if store in ("keyring", "auto") and not has_key:
            yield LeftOut("the login in your keyring", "--env CODEX_API_KEY=KEY")


def _providers(documents: list[dict[str, Any]]) -> Iterator[tuple[list[dict[str, Any]], list[str]]]:
    """Each provider's tables, and the URLs in them."""
    for name in dict.fromkeys(n for d in documents for n in configs.table(d, "model_providers")):
        tables = [configs.table(document, "model_providers", name) for document in documents]
        yield tables, [str(table["base_url"]) for table in tables if "base_url" in table]


def _system_config() -> dict[str, Any]:
    if not SYSTEM_CONFIG.exists():
        return {}
    import tomllib

    return tomllib.loads(SYSTEM_CONFIG.read_text(encoding="utf-8"))


def _with_hooks(config: dict[str, Any], client: str) -> dict[str, Any]:
    config.setdefault("features", {})["daemon_auto_start"] = False
    ours = payloads.hook_table(_KINDS, client, payloads.PATIENCE_SECONDS)
    ours |= payloads.hook_table(_HURRIED, client, _HURRIED_SECONDS)
    for event, groups in ours.items():
        config.setdefault("hooks", {}).setdefault(event, []).extend(groups)
    return config


def _toml(value: object) -> str:
    """A value on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(v)}" for key, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    return str(value)
