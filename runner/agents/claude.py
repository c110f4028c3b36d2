"""Claude Code. Its hooks come as a plugin, since a second `--settings` would drop the first."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from cowtask.runner.agents import configs, payloads
from cowtask.runner.agents.protocol import (
    HISTORY,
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
    google_login,
    outside,
)

_KINDS: dict[str, Kind] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before",
    "PostToolUse": "after",
    "PostToolUseFailure": "after",
    "PermissionRequest": "ask",
    "Notification": "ask",
    "Stop": "stop",
    "StopFailure": "stop",
    "SessionEnd": "end",
}
# A subagent's own calls have hooks, so the call that starts it counts as passive.
_PASSIVE = (
    *("Read", "Glob", "Grep", "LSP", "WebFetch", "WebSearch", "ToolSearch", "Skill", "Agent"),
    *("Task", "TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskUpdate", "TodoWrite"),
    *("AskUserQuestion", "EnterPlanMode", "ExitPlanMode"),
)
_PLUGINS = "CLAUDE_CODE_PLUGIN_DIRS"
# The rest of ~/.claude.json tells of the user's other projects.
_FIRST_KEYS = (
    *("hasCompletedOnboarding", "lastOnboardingVersion", "theme", "editorMode", "oauthAccount"),
    *("customApiKeyResponses", "primaryApiKey", "bypassPermissionsModeAccepted"),
    *("mcpServers", "env", "verbose", "autoCompactEnabled", "autoUpdates", "preferredNotifChannel"),
)
_AWS_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_BEDROCK_TOKEN = "AWS_BEARER_TOKEN_BEDROCK"
_HEADERS = "ANTHROPIC_CUSTOM_HEADERS"
_MANAGED = (
    "/etc/claude-code/managed-settings.json",
    "/Library/Application Support/ClaudeCode/managed-settings.json",
)
# It remembers by this many last characters that the user has approved a key.
_APPROVED_END = 20
_TRUSTED = "hasTrustDialogAccepted"


class Claude(Agent):
    name = "claude"
    packages = ("@anthropic-ai/claude-code",)
    hosts = ("api.anthropic.com", "platform.claude.com", "claude.ai")
    key_variables = (
        *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", _BEDROCK_TOKEN),
        *("ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN", _HEADERS),
    )
    lists_of_keys = (_HEADERS,)
    project_files = (".claude/settings.json", ".claude/settings.local.json")
    folder = ".claude"
    settings = tuple(
        f".claude/{name}"
        for name in (
            *("settings.json", "keybindings.json", "CLAUDE.md", "agents", "agent-memory"),
            *("commands", "hooks", "output-styles", "rules", "skills/*", "themes"),
            *("plugins/*.json", "plugins/cache/*/*", "plugins/marketplaces/*", "plugins/data/*"),
        )
    )
    configs = (
        *(".claude/settings.json", ".claude/plugins/known_marketplaces.json"),
        ".claude/plugins/cache/*/*/*/.mcp.json",
    )
    instructions = (".claude/CLAUDE.md",)
    relocated = (
        ".claude/plugins/installed_plugins.json",
        ".claude/plugins/known_marketplaces.json",
    )
    path_variables = (_PLUGINS, "CLAUDE_CODE_PLUGIN_SEED_DIR")
    login = Login(
        ".claude/.credentials.json",
        ("claudeAiOauth.accessToken", "claudeAiOauth.refreshToken", "claudeAiOauth.expiresAt"),
    )
    moved_by = MappingProxyType({"CLAUDE_CONFIG_DIR": ".claude"})
    # Without it, root may not switch the permission prompts off.
    confined_env = MappingProxyType({"IS_SANDBOX": "1"})
    has_hooks = True

    def resume(self, session: str | None) -> tuple[str, ...]:
        return ("--resume", session) if session else ("--continue",)

    def inject(self, venue: Venue) -> Injection:
        hooks = payloads.hook_table(_KINDS, venue.client, payloads.PATIENCE_SECONDS)
        plugins = filter(None, (venue.env.get(_PLUGINS), str(venue.folder)))
        return Injection(
            files={
                ".claude-plugin/plugin.json": json.dumps({"name": "cowtask"}),
                "hooks/hooks.json": json.dumps({"hooks": hooks}),
            },
            env={_PLUGINS: os.pathsep.join(plugins)},
        )

    def event(self, payload: Mapping[str, Any]) -> Event | None:
        event = payloads.read_event(payload, _KINDS, _PASSIVE)
        if event and event.kind == "prompt" and event.text.startswith("<task-notification>"):
            return Event("wake", event.session)
        return event

    def model_hosts(self) -> tuple[str, ...]:
        env = self._environment()
        return (*self.hosts, *(_bedrock(env) if _is_on(env, "CLAUDE_CODE_USE_BEDROCK") else ()))

    def key_addresses(self, visit: Visit) -> Addresses:
        env = {**visit.env, **self.own_variables()}
        usual = [env.get("ANTHROPIC_BASE_URL") or self.hosts[0]]
        bedrock = [url] if (url := env.get("ANTHROPIC_BEDROCK_BASE_URL")) else _bedrock(env)
        foundry = [url] if (url := env.get("ANTHROPIC_FOUNDRY_BASE_URL")) else []
        if resource := env.get("ANTHROPIC_FOUNDRY_RESOURCE"):
            foundry.append(f"{resource}.services.ai.azure.com")
        clouds = {"BEDROCK": bedrock, "FOUNDRY": foundry, "VERTEX": []}
        in_use = [urls for name, urls in clouds.items() if _is_on(env, f"CLAUDE_CODE_USE_{name}")]
        return {
            name: next((urls for cloud, urls in clouds.items() if cloud in name), usual)
            for name in self.key_variables
        } | {_HEADERS: in_use[0] if in_use else usual}

    def stored_keys(self, visit: Visit, addresses: Addresses) -> Iterator[ApiKey]:
        own = self.own_variables()
        for name in own.keys() & addresses.keys() - {_HEADERS}:
            yield ApiKey(name, own[name], addresses[name])
        for line in f"{visit.env.get(_HEADERS, '')}\n{own.get(_HEADERS, '')}".splitlines():
            header, _, value = line.partition(":")
            if value.strip() and re.search(r"(?i)key|token|secret|auth", header):
                yield ApiKey(_HEADERS, value.split()[-1], addresses[_HEADERS])

    def own_variables(self) -> dict[str, str]:
        files = (_state_file(), self.real(".claude/settings.json"), *map(Path, _MANAGED))
        tables = (configs.table(configs.read(file), "env") for file in files)
        return {name: str(value) for table in tables for name, value in table.items()}

    def extracts(self, visit: Visit) -> dict[str, Any]:
        real = configs.read(_state_file())
        kept = {key: real[key] for key in _FIRST_KEYS if key in real}
        ends = {key[-_APPROVED_END:]: mask[-_APPROVED_END:] for key, mask in visit.masks.items()}
        for answered in configs.table(kept, "customApiKeyResponses").values():
            if isinstance(answered, list):
                answered[:] = [ends.get(str(end), end) for end in answered]
        projects = {
            str(visit.copy / folder.relative_to(visit.workspace)): project
            for folder in (visit.workspace, visit.cwd)
            if (project := configs.table(real, "projects", str(folder)))
        }
        if any(configs.table(real, "projects", str(up)).get(_TRUSTED) for up in visit.cwd.parents):
            projects.setdefault(str(visit.copy), {})[_TRUSTED] = True
        if projects:
            kept["projects"] = projects
        return {".claude.json": kept} if kept else {}

    def project_settings(self, visit: Visit) -> dict[str, Path]:
        return {f"{_project(visit.copy)}/memory": self.real(f"{_project(visit.workspace)}/memory")}

    def kept_back(self, visit: Visit) -> Iterator[KeptBack]:
        inside = visit.copy / visit.cwd.relative_to(visit.workspace)
        yield KeptBack(_project(inside), self.real(_project(visit.cwd)), HISTORY)

    def left_out(self, visit: Visit) -> Iterator[LeftOut]:
        env = self._environment()
        if _is_on(env, "CLAUDE_CODE_USE_BEDROCK") and not env.get(_BEDROCK_TOKEN):
            yield from outside(visit, "your AWS login", Path.home() / ".aws", _AWS_KEYS)
        if _is_on(env, "CLAUDE_CODE_USE_VERTEX"):
            yield from google_login(visit)

    def _environment(self) -> dict[str, Any]:
        settings = configs.read(self.real(".claude/settings.json"))
        return {**os.environ, **configs.table(settings, "env")}


def _state_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")


def _bedrock(env: Mapping[str, Any]) -> list[str]:
    region = str(env.get("AWS_REGION") or "us-east-1")
    services = ("bedrock", "bedrock-runtime") if re.fullmatch(r"[a-z0-9-]+", region) else ()
    return [f"{service}.{region}.amazonaws.com" for service in services]


def _is_on(env: Mapping[str, Any], name: str) -> bool:
    return str(env.get(name)).lower() in ("1", "true", "yes", "on")


def _project(folder: Path) -> str:
    return ".claude/projects/" + re.sub(r"[^A-Za-z0-9]", "-", str(folder))[:200]
