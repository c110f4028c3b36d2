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
    Agent,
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
_TRUSTED = "hasTrustDialogAccepted"


class Claude(Agent):
    name = "claude"
    packages = ("@anthropic-ai/claude-code",)
    hosts = ("api.anthropic.com", "platform.claude.com", "claude.ai")
    key_variables = (
        *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", _BEDROCK_TOKEN),
        *("ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS"),
    )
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
        region = str(env.get("AWS_REGION") or "us-east-1")
        if not (_is_on(env, "CLAUDE_CODE_USE_BEDROCK") and re.fullmatch(r"[a-z0-9-]+", region)):
            return self.hosts
        services = ("bedrock", "bedrock-runtime")
        return (*self.hosts, *(f"{service}.{region}.amazonaws.com" for service in services))

    def extracts(self, visit: Visit) -> dict[str, Any]:
        above = os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()
        real = configs.read(Path(above, ".claude.json"))
        kept = {key: real[key] for key in _FIRST_KEYS if key in real}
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


def _is_on(env: Mapping[str, Any], name: str) -> bool:
    return str(env.get(name)).lower() in ("1", "true", "yes", "on")


def _project(folder: Path) -> str:
    return ".claude/projects/" + re.sub(r"[^A-Za-z0-9]", "-", str(folder))[:200]
