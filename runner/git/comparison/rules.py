"""Verdicts on changes to a repository's config and hooks."""

import re
from collections.abc import Iterator

from cowtask.runner.git.formats.state import GitState
from cowtask.runner.git.private.settings import FORCED, without_credentials
from cowtask.runner.git.work import GitChange

_RUNS_A_PROGRAM = re.compile(
    r"(?:alias|pager|filter|hook|include|includeif|browser|man|instaweb|guitool|protocol)\..*"
    r"|.*(?:cmd|command|program|editor|pager|helper|askpass|browser|tool|hook|hookspath)"
    r"|core\.(?:fsmonitor|gitproxy)|diff\.external|diff\..+\.textconv|merge\..+\.driver"
    r"|(?:diff|merge)tool\..+\.path|remote\..+\.(?:uploadpack|receivepack|vcs)|imap\.tunnel"
    r"|interactive\.difffilter|init\.templatedir|sendemail\.(?:.+\.)?smtpserver"
    r"|pull\.(?:twohead|octopus)|branch\..+\.mergeoptions|gc\.repackfilterto|trace2\..*"
    r"|lfs\.(?:customtransfer\..*|extension\..*|.*standalonetransferagent)",
    re.DOTALL,
)
# A value that is a shell command, or a URL that names a remote helper.
_PROGRAM_VALUE = re.compile(r"\s*!|(?:url\.)?[A-Za-z][\w+.-]*::")
_LAYOUT = re.compile(r"core\.(?:worktree|bare|repositoryformatversion)|extensions\..*")
# What `git init` writes about the disk that it finds itself on.
_PROBED = re.compile(
    r"core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks"
    r"|precomposeunicode)"
)
# What `git sparse-checkout` writes. It says which files the copy shows, and is the copy's alone.
_SPARSE = re.compile(r"core\.sparsecheckout(?:cone)?|index\.sparse|extensions\.worktreeconfig")


def config_changes(base: GitState, copy: GitState, *, inner: bool) -> Iterator[GitChange]:
    made_by_command = not any(map(_PROBED.fullmatch, base.config))
    upgraded = "extensions.worktreeconfig" in copy.config
    for key in sorted(base.config.keys() | copy.config.keys()):
        old, new = base.config.get(key, []), copy.config.get(key, [])
        bookkeeping = (
            (key in FORCED and not new)
            or (made_by_command and _PROBED.fullmatch(key))
            or (inner and key == "core.worktree")
            or _SPARSE.fullmatch(key)
            or (key == "core.repositoryformatversion" and (old, new) == (["0"], ["1"]) and upgraded)
        )
        if old == new or bookkeeping:
            continue
        summary = f"set to {without_credentials(', '.join(new))[:200]}" if new else "removed"
        denial = _denial(key, new)
        yield GitChange(
            "config",
            key,
            summary,
            verdict="deny" if denial else "ask",
            reasons=(denial or "changes git's config",),
            values=tuple(new),
        )


def hook_changes(base: GitState, copy: GitState) -> Iterator[GitChange]:
    for name in sorted(base.hooks.keys() | copy.hooks.keys()):
        old, new = base.hooks.get(name), copy.hooks.get(name)
        if old != new:
            yield GitChange(
                "hook",
                name,
                "deleted" if new is None else "created" if old is None else "modified",
                verdict="deny",
                reasons=("a git hook runs outside the sandbox",),
                values=(new,) if new else (),
            )


def _denial(key: str, values: list[str]) -> str | None:
    if _LAYOUT.fullmatch(key):
        return "changes where or how git keeps the repository"
    if values and (
        _RUNS_A_PROGRAM.fullmatch(key) or any(map(_PROGRAM_VALUE.match, [key, *values]))
    ):
        return "names a program for git to run"
    if key.startswith(".") or not all(text.isprintable() for text in (key, *values)):
        return "cannot be written as plain config"
    return None
