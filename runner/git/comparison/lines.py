"""The lines that status shows for one repository, and the verdicts on its config and hooks."""

import re
from collections.abc import Iterator
from contextlib import suppress

from cowtask import lazy
from cowtask.runner.git.comparison.repositories import Repository
from cowtask.runner.git.comparison.staged import staged_changes
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import Unreadable, read
from cowtask.runner.git.formats.state import GitState, no_repository, read_state, unknown_format
from cowtask.runner.git.private.record import load_state
from cowtask.runner.git.private.settings import FORCED, without_credentials
from cowtask.runner.git.work import DELETED, GitChange, left_behind

_RUNS_A_PROGRAM = lazy.pattern(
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
_PROGRAM_VALUE = lazy.pattern(r"\s*!|(?:url\.)?[A-Za-z][\w+.-]*::")
_LAYOUT = lazy.pattern(r"core\.(?:worktree|bare|repositoryformatversion)|extensions\..*")
# What `git init` writes about the disk that it finds itself on.
_PROBED = lazy.pattern(
    r"core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks"
    r"|precomposeunicode)"
)
# What `git sparse-checkout` writes. It says which files the copy shows, and is the copy's alone.
_SPARSE = lazy.pattern(r"core\.sparsecheckout(?:cone)?|index\.sparse")
# `git sparse-checkout` and `git worktree add --relative-paths` set these for the copy's own use,
# and raise its format version to 1.
_RAISES_THE_FORMAT = lazy.pattern(r"extensions\.(?:worktreeconfig|relativeworktrees)")
_LFS_HOOKS = ("pre-push", "post-checkout", "post-commit", "post-merge")
# The releases of git-lfs differ in what their hooks say when the program is missing.
_LFS_HOOK = rb'#!/bin/sh\n(?:command -v git-lfs .* exit 2; \}\n)?git lfs %b "\$@"\n?'
_LFS_LEARNED = lazy.pattern(r"lfs\.(?:repositoryformatversion|(?:.+\.)?(?:access|locksverify))")
_LFS_INSTALLED = lazy.pattern(
    r"git-lfs (?:clean|smudge|filter-process)(?: --skip)?(?: -- %f)?|true"
)
# Jujutsu keeps a ref for each of its commits. One warning about `.jj` speaks for them all.
_JUJUTSU = "refs/jj/"


def describe(repository: Repository) -> list[GitChange]:
    base = load_state(repository.record) or no_repository()
    copy = read_state(repository.copy)
    if not copy.head:
        return [left_behind(DELETED)] if base.head else []
    settings = list(_config_changes(base, copy, inner=bool(repository.worktree)))
    hooks = list(_hook_changes(base, copy))
    settings, hooks = (
        [change for change in found if not _is_lfs_bookkeeping(change, repository)]
        for found in (settings, hooks)
    )
    moved = (base.head, base.refs, base.stash) != (copy.head, copy.refs, copy.stash)
    if unknown := unknown_format(base.config) or unknown_format(copy.config):
        if not (moved or settings or staged_changes(repository, ())[0]):
            return hooks
        what = "its commits, refs, index and config"
        return [left_behind(f"has a format that cannot be read ({unknown}): {what}"), *hooks]
    changes = [] if base.head else [GitChange("repository", ".git", "created")]
    if copy.unfinished not in ("", base.unfinished):
        changes.append(left_behind(f"a {copy.unfinished} is under way"))
    if moved or any(staged_changes(repository, ())):
        from cowtask.runner.git.comparison.history import history_changes

        changes += history_changes(repository, base, copy)
    return [*changes, *_other_refs(base, copy), *settings, *hooks]


def _other_refs(base: GitState, copy: GitState) -> Iterator[GitChange]:
    for name in sorted(base.refs.keys() | copy.refs.keys()):
        old, new = base.refs.get(name), copy.refs.get(name)
        if old != new and not (refs.brought_over(name, old, new) or name.startswith(_JUJUTSU)):
            summary = "deleted" if new is None else "moved" if old else "created"
            yield GitChange("ref", name, summary, stays=True, values=(new,) if new else ())


def _config_changes(base: GitState, copy: GitState, *, inner: bool) -> Iterator[GitChange]:
    made_by_command = not any(map(_PROBED.fullmatch, base.config))
    upgraded = any(map(_RAISES_THE_FORMAT.fullmatch, copy.config))
    for key in sorted(base.config.keys() | copy.config.keys()):
        old, new = base.config.get(key, []), copy.config.get(key, [])
        bookkeeping = (
            (key in FORCED and not new)
            or (made_by_command and _PROBED.fullmatch(key))
            or (inner and key == "core.worktree")
            or _SPARSE.fullmatch(key)
            or _RAISES_THE_FORMAT.fullmatch(key)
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


def _hook_changes(base: GitState, copy: GitState) -> Iterator[GitChange]:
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


def _is_lfs_bookkeeping(change: GitChange, repository: Repository) -> bool:
    """git-lfs writes these unasked, and will write them for the user when it runs there."""
    if change.kind == "hook" and change.name in _LFS_HOOKS:
        with suppress(Unreadable):
            text = read(repository.copy, f"hooks/{change.name}") or b""
            return bool(re.fullmatch(_LFS_HOOK % change.name.encode(), text))
    if change.kind != "config":
        return False
    if change.name.startswith("filter.lfs."):
        return bool(change.values) and all(map(_LFS_INSTALLED.fullmatch, change.values))
    return bool(_LFS_LEARNED.fullmatch(change.name))
