"""A refusal's hint as buttons.

A hint names the way out as a command that can be pasted. The page offers the same action, which is
previewed like any other, so there is one source of advice for the terminal and the page.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from cowtask.runner import TaskError

Remedy = dict[str, Any]
"""A `label`, and the `action` with its `fields`. The action "again" repeats the refused request."""

_ONE_WAY = {"rebase": False, "squash": False, "branch": None}
_FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "--force": ("Go ahead anyway", {"force": True}),
    "--rebase": ("Rebase instead", _ONE_WAY | {"rebase": True}),
    "--squash": ("Squash instead", _ONE_WAY | {"squash": True}),
    "--branch": ("Commit to a new branch", _ONE_WAY | {"branch": "new-branch"}),
    "--no-git": ("Commit only the files", _ONE_WAY | {"git": False, "message": None}),
}
_TABS = {
    "status": ("Review the changes", "review"),
    "history": ("Show the checkpoints", "checkpoints"),
    **dict.fromkeys(("steps", "show", "diff"), ("Show the timeline", "timeline")),
}


def of_error(error: TaskError) -> dict[str, Any]:
    """`remedies`, and as `advice` the clauses of the hint for which the page has no button."""
    remedies: dict[str, Remedy] = {}
    advice = []
    for clause in re.split(r"; (?=(?:[^`]*`[^`]*`)*[^`]*$)", error.hint or ""):
        found: list[Remedy] = []
        for quoted in clause.split("`")[1::2]:
            with suppress(ValueError):  # A file's name may hold a backtick.
                found += _remedies(shlex.split(quoted), error.paths)
        remedies |= {each["label"]: each for each in found}
        if clause and not found and not clause.startswith("--"):
            advice.append(clause)
    return {"remedies": list(remedies.values()), "advice": advice}


def _remedies(words: list[str], paths: Sequence[str]) -> Iterator[Remedy]:
    def remedy(label: str, action: str, **fields: Any) -> Remedy:
        return {"label": label, "action": action, "fields": fields}

    match words:
        case ["task", "undo" | "redo" as action, *options]:
            pairs = list(pairwise(options))
            only = [value for flag, value in pairs if flag == "--only"]
            for flag, value in pairs:
                if flag in ("--step", "--turn", "--checkpoint"):
                    what = "only the other files" if only else f"{flag[2:]} {value} first"
                    target = {flag[2:]: int(value), "only": only or None}
                    yield remedy(f"{action.capitalize()} {what}", action, **target)
        case ["task", "sync", *options]:
            yield remedy("Sync with markers" if "--markers" in options else "Sync", "sync")
        case ["task", "resolve", *_] if paths:
            yield remedy("Choose hunk by hunk", "show", tab="conflicts")
            yield remedy("Keep mine", "resolve", selectors=paths, take="mine")
            yield remedy("Take the task's", "resolve", selectors=paths, take="task")
        case ["task", "edit", *_] if paths:
            yield remedy("Ask the agent to resolve them", "ask-to-resolve", paths=paths)
        case ["task", "rollback", *_]:
            yield remedy("Roll back", "rollback")
        case ["task", "diff", "--checkpoint", *_]:
            yield remedy("Show the checkpoints", "show", tab="checkpoints")
        case ["task", command, *_] if command in _TABS:
            yield remedy(_TABS[command][0], "show", tab=_TABS[command][1])
        case ["task", "commit", _, flag] | [flag] if flag in _FLAGS:
            yield remedy(_FLAGS[flag][0], "again", **_FLAGS[flag][1])
