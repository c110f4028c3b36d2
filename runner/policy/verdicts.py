"""Putting all rules together: one verdict for each change."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cowtask.runner.other_vcs import system_of
from cowtask.runner.policy.builtin import BuiltIn, top_links
from cowtask.runner.policy.effects import Effect, Judgement
from cowtask.runner.policy.globs import path_matches
from cowtask.runner.settings.model import BUILT_IN, VERDICTS, Settings, Verdict

_PASS = Judgement("pass")


def judge(effects: Sequence[Effect], settings: Settings, workspace: Path) -> list[Judgement]:
    """A judgement for each effect, in order. Pass all of a patch at once, since some rules count.

    The workspace is asked only for its symlinks, its git settings and the journals of databases.
    """
    if not effects:
        return []
    links = top_links(workspace)
    names = [_names(effect, links) for effect in effects]
    built_in = BuiltIn(effects, workspace)
    found = [
        [
            (_verdict(rule, effect, settings), built_in.reason(rule, effect))
            for rule in sorted(built_in.tripped(effect, its_names))
        ]
        for effect, its_names in zip(effects, names, strict=True)
    ]
    for effect, its_names, objections in zip(effects, names, found, strict=True):
        # No setting relaxes this. A git commit or a link can still lead into such a folder.
        arriving = (name for name in its_names if name != effect.old_path)
        if effect.change != "deleted" and (
            system := next(filter(None, map(system_of, arriving)), "")
        ):
            objections.append(("deny", f"belongs to {system}, which runs what its folder names"))
    for rule in settings.rules:
        from cowtask.runner.policy.custom import apply_rule

        for index, verdict, reason in apply_rule(rule, effects, names):
            found[index].append((verdict, reason))
    return [_judgement(objections) if objections else _PASS for objections in found]


def _names(effect: Effect, links: Mapping[str, str]) -> tuple[str, ...]:
    """An effect's paths, then those by which a link such as `CLAUDE.md` leads to them."""
    return effect.paths + tuple(
        link + path[len(end) :]
        for link, end in links.items()
        for path in effect.paths
        if f"{path}/".startswith(f"{end}/")
    )


def _verdict(rule: str, effect: Effect, settings: Settings) -> Verdict:
    verdicts = [
        relaxed.verdict
        for relaxed in settings.relaxed
        if relaxed.rule == rule and all(_covers(relaxed.paths, path) for path in effect.paths)
    ]
    return min([BUILT_IN[rule], *verdicts], key=VERDICTS.index)


def _covers(globs: Sequence[str], path: str) -> bool:
    return not globs or any(path_matches(glob, path) for glob in globs)


def _judgement(objections: list[tuple[Verdict, str]]) -> Judgement:
    ranked = sorted(objections, key=lambda objection: -VERDICTS.index(objection[0]))
    reasons = dict.fromkeys(reason for verdict, reason in ranked if verdict != "pass")
    return Judgement(ranked[0][0], tuple(reasons))
