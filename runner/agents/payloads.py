"""The JSON of command hooks, which the agents share but for their names of events and tools."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from cowtask.runner.agents.protocol import Event, Kind

PATIENCE_SECONDS = 60
"""How long an agent should wait for a hook. The client gives up sooner."""

_TEXTS = {
    "prompt": ("prompt",),
    "stop": ("last_assistant_message", "prompt_response"),
}
_QUESTIONS = ("AskUserQuestion", "ask_user", "question", "request_user_input")
# An idle prompt is all that tells of a turn that the user has interrupted.
_NEEDS_USER = ("idle_prompt", "elicitation_dialog", "ToolPermission")
_PATH_KEYS = ("file_path", "filePath", "notebook_path")
_PATCH_HEADER = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$"
_MOST_PATHS = 200
_LONGEST_PATH = 4096


def hook_table(events: Iterable[str], client: str, timeout: int) -> dict[str, list[Any]]:
    hook = {"type": "command", "command": client, "timeout": timeout}
    return {event: [{"hooks": [hook]}] for event in events}


def read_event(
    payload: Mapping[str, Any], kinds: Mapping[str, Kind], passive: Collection[str]
) -> Event | None:
    """Tools that are `passive` write nothing themselves, so they overlap with nothing."""
    kind = kinds.get(_text(payload, "hook_event_name"))
    tool = _text(payload, "tool_name")[:80]
    if kind is None:
        return None
    if kind == "ask":
        about = _text(payload, "notification_type")
        return Event(kind) if not about or about in _NEEDS_USER else None
    if tool in passive:
        # Its end shows that the user has answered, if it asked for leave or was itself a question.
        if kind == "after":
            return Event("answered")
        return Event("ask") if tool in _QUESTIONS else None
    # It ends up in a command line that the user is invited to run.
    session = _text(payload, "session_id")
    session = session if re.fullmatch(r"\w[\w-]{0,99}", session, re.ASCII) else ""
    if kind not in ("before", "after"):
        return Event(kind, session, _text(payload, *_TEXTS.get(kind, ())))
    given = payload.get("tool_input")
    given = given if isinstance(given, dict) else {"command": given}
    command = _text(given, "command", "cmd", "patchText")
    paths = [_text(given, *_PATH_KEYS)]
    if "*** Begin Patch" in command:
        paths = [path.strip() for path in re.findall(_PATCH_HEADER, command)]
    return Event(
        kind,
        session,
        command,
        tool=tool or "call",
        call=_text(payload, "tool_use_id")[:200] or tool,
        paths=tuple(path for path in paths if 0 < len(path) < _LONGEST_PATH)[:_MOST_PATHS],
        cwd=_text(payload, "cwd")[:_LONGEST_PATH],
    )


def context_reply(payload: Mapping[str, Any], text: str) -> bytes:
    """The answer to a prompt's hook that puts `text` before the model."""
    output = {"hookEventName": payload["hook_event_name"], "additionalContext": text}
    return json.dumps({"hookSpecificOutput": output}).encode()


def _text(mapping: Mapping[str, Any], *keys: str) -> str:
    return next((mapping[key] for key in keys if isinstance(mapping.get(key), str)), "")
