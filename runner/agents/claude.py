"""Claude Code. Its hooks come as a plugin, since a second `--settings` would drop the first."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from cowtask.runner.agents import payloads
from cowtask.runner.agents.protocol import Agent, Event, Injection, Kind, Login, Venue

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
)


class Claude(Agent):
    name = "claude"
    packages = ("@anthropic-ai/claude-code",)
    hosts = ("api.anthropic.com", "platform.claude.com", "claude.ai")
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
    settings = tuple(
        f".claude/{name}"
        for name in (
            *("settings.json", "keybindings.json", "CLAUDE.md", "agents", "commands", "hooks"),
            *("output-styles", "rules", "skills"),
        )
    )
    login = Login(
        ".claude/.credentials.json",
        ("claudeAiOauth.accessToken", "claudeAiOauth.refreshToken", "claudeAiOauth.expiresAt"),
    )
    moved_by = ("CLAUDE_CONFIG_DIR", ".claude")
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

    def first_files(self, home: Path, workspace: Path) -> dict[str, str]:
        try:
            real = json.loads((home / ".claude.json").read_bytes())
            kept = {key: real[key] for key in _FIRST_KEYS if key in real}
            if project := real.get("projects", {}).get(str(workspace)):
                kept["projects"] = {str(workspace): project}
        except (OSError, ValueError, TypeError, AttributeError):
            return {}
        return {".claude.json": json.dumps(kept)}
