"""Gemini CLI. Its hooks come as an extension in the private home."""

import json
from collections.abc import Mapping
from typing import Any

from cowtask.runner.agents import payloads
from cowtask.runner.agents.protocol import Agent, Event, Injection, Kind, Login, Venue

_KINDS: dict[str, Kind] = {
    "SessionStart": "start",
    "BeforeAgent": "prompt",
    "BeforeTool": "before",
    "AfterTool": "after",
    "Notification": "ask",
    "AfterAgent": "stop",
    "SessionEnd": "end",
}
_PASSIVE = (
    *("read_file", "read_many_files", "list_directory", "glob", "grep_search", "web_fetch"),
    *("google_web_search", "write_todos", "ask_user", "activate_skill", "invoke_agent"),
)
_EXTENSION = ".gemini/extensions/cowtask"


class Gemini(Agent):
    name = "gemini"
    packages = ("@google/gemini-cli",)
    hosts = (
        *("generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com"),
        "oauth2.googleapis.com",
    )
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    settings = tuple(
        f".gemini/{name}"
        for name in ("settings.json", "GEMINI.md", "google_accounts.json", "commands", "skills")
    )
    login = Login(
        ".gemini/oauth_creds.json", ("access_token", "refresh_token", "id_token", "expiry_date")
    )
    has_hooks = True

    def resume(self, session: str | None) -> tuple[str, ...]:
        return ("--resume", session or "latest")

    def inject(self, venue: Venue) -> Injection:
        hooks = payloads.hook_table(_KINDS, venue.client, payloads.PATIENCE_SECONDS * 1000)
        manifest = {"name": "cowtask", "version": "1.0.0"}
        return Injection(
            home_files={
                f"{_EXTENSION}/gemini-extension.json": json.dumps(manifest),
                f"{_EXTENSION}/hooks/hooks.json": json.dumps({"hooks": hooks}),
            }
        )

    def event(self, payload: Mapping[str, Any]) -> Event | None:
        return payloads.read_event(payload, _KINDS, _PASSIVE)
