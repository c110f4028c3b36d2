"""The built-in rules: whatever would run later, or is hard to notice."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from cowtask.runner.other_vcs import system_of
from cowtask.runner.policy.effects import Effect
from cowtask.runner.policy.globs import fold
from cowtask.runner.policy.links import destination, links_after
from cowtask.runner.policy.names import rules_named_by
from cowtask.runner.policy.programs import Programs
from cowtask.runner.policy.testnames import deletes_test
from cowtask.semantic.values import NO_LONGER_PARSES

MASS_DELETION = 20

REASONS = {
    "dependencies": "dependency manifest",
    "ci": "CI configuration",
    "editor-config": "editor configuration",
    "agent-config": "agent configuration or instructions",
    "envrc": "direnv runs this file",
    "git-files": "changes what git sees",
    "hook-manager": "hook manager's file",
    "git-program": "git runs or includes this file",
    "executable": "new executable",
    "symlink": "symlink leaves the workspace",
    "mass-deletion": f"more than {MASS_DELETION} files deleted",
    "syntax": NO_LONGER_PARSES,
    "deleted-test": "deletes a test",
    "secrets-file": "removes or replaces secrets",
    "key": "text that looks like a key",
    "mask": "holds the mask of a secret",
    "invisible": "invisible or direction-changing characters",
    "database": "database in use",
    "git-hook": "git hook",
    "cowtask-config": "cowtask's own settings",
}

_DATABASES = (".db", ".sqlite", ".sqlite3")
_JOURNALS = ("-wal", "-journal", "-shm")


class BuiltIn:
    """The built-in rules, with what they need to know about a whole patch."""

    def __init__(self, effects: Sequence[Effect], workspace: Path) -> None:
        self._workspace = workspace
        self._links = links_after(effects)
        self._programs = Programs(workspace, effects)
        self._many_deleted = sum(map(_deletes, effects)) > MASS_DELETION

    def tripped(self, effect: Effect, names: Sequence[str]) -> set[str]:
        """The rules that an effect trips. `names` are all the paths that it goes by."""
        rules = set(effect.findings) - {"database"}
        if not effect.only_folder:
            symlink = "symlink" in (effect.kind, effect.old_kind)
            rules.update(*(rules_named_by(name, symlink=symlink) for name in names))
            rules.update(self._by_effect(effect))
        return rules

    def reason(self, rule: str, effect: Effect) -> str:
        return (rule == "git-program" and self._programs.reason(effect)) or REASONS[rule]

    def _by_effect(self, effect: Effect) -> Iterator[str]:
        if self._programs.reason(effect):
            yield "git-program"
        if _is_new_executable(effect):
            yield "executable"
        if effect.kind == "symlink" and effect.change != "deleted" and self._leaves(effect):
            yield "symlink"
        if self._many_deleted and _deletes(effect):
            yield "mass-deletion"
        if NO_LONGER_PARSES in effect.marks:
            yield "syntax"
        if deletes_test(effect):
            yield "deleted-test"
        if _removes_secrets(effect):
            yield "secrets-file"
        if self._is_live_database(effect):
            yield "database"

    def _leaves(self, effect: Effect) -> bool:
        if effect.link is None:
            return True
        # A partial commit may bring this link without the others, so both states must be safe.
        for changed in (self._links, {}):
            end = destination(self._workspace, effect.path, effect.link, changed)
            if end is None or ".git" in fold(end).split("/") or system_of(end):
                return True
        return False

    def _is_live_database(self, effect: Effect) -> bool:
        # Of a file that is deleted or moved, nothing was scanned; an encrypted one has no header.
        suspect = "database" in effect.findings or effect.removes_file or effect.old_path
        if not (suspect or effect.path.endswith(_DATABASES + _JOURNALS)):
            return False
        mains = (p.rpartition("-")[0] if p.endswith(_JOURNALS) else p for p in effect.paths)
        return any(
            (self._has(f"{main}-wal") or self._has(f"{main}-journal")) and self._has(main)
            for main in mains
        )

    def _has(self, path: str) -> bool:
        return os.access(f"{self._workspace}/{path}", os.F_OK)


def _deletes(effect: Effect) -> bool:
    return effect.removes_file or (effect.change == "deleted" and not effect.only_folder)


def _is_new_executable(effect: Effect) -> bool:
    if effect.change == "deleted" or effect.kind != "file" or not (effect.mode or 0) & 0o111:
        return False
    return not (effect.old_kind in (None, "file") and (effect.old_mode or 0) & 0o111)


def _removes_secrets(effect: Effect) -> bool:
    # The task saw only masks, so the values that would go are in nothing it could have saved.
    gone = effect.old_path or (effect.path if effect.removes_file else "")
    if ".env" not in gone.lower():
        return False
    from cowtask.runner.secrets.masks import holds_secrets

    return holds_secrets(os.path.basename(gone))
