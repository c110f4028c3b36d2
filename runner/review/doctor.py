"""What this machine can do: the levels of sandbox, found by trying each."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from cowtask.lazy import dataclass, field, replace
from cowtask.runner.errors import SettingsError, TaskError, UsageError
from cowtask.runner.observer import Observer
from cowtask.runner.settings import Settings, load_settings
from cowtask.runner.state import history, ledger, places, salvage
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors, find_root
from cowtask.sandbox import disk
from cowtask.sandbox.confine import isolation, probe
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.limits import Limits
from cowtask.sandbox.spec import Level
from cowtask.sandbox.supervise import cgroups


@dataclass(frozen=True, kw_only=True)
class AttemptReport:
    """One attempt to get out of a sandbox."""

    attempt: str
    stopped: bool
    promised: bool
    """Whether the level is meant to stop it on this system."""


@dataclass(frozen=True, kw_only=True)
class LevelReport:
    shadow: str
    isolation: str
    works: bool
    why: str | None
    """Why it does not work; or, if it works, what fails in it."""
    fix: str | None
    limits: tuple[str, ...]
    """What it does not stop."""
    proof: tuple[AttemptReport, ...] = ()
    """Empty unless a proof was asked for and could be made."""
    proof_problem: str | None = None
    """Which promised attempts got through, or why the proof could not be made."""


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """`shadow` and `isolation` are the level in force, or None if no sandbox works."""

    shadow: str | None
    isolation: str | None
    levels: tuple[LevelReport, ...]
    settings_problem: str | None
    state_folder: str
    orphans: tuple[tuple[str, str], ...]
    """Folders that are no longer where they were, each with the state that is kept for it."""
    state_problem: str | None = None
    """What is wrong with the ledger or the signing key of this folder's workspace."""
    disk_problem: str | None = None
    """Why the state folder's disk cannot hold a ledger, and what to do."""
    run_limits: Mapping[str, str] = field(default_factory=dict)
    """What holds each limit of a run: "cgroup", or "watch", which ends a run that has passed it."""
    cgroup_problem: str | None = None
    """Why memory, cpus or processes are only watched."""


def diagnose(folder: str | Path = ".", *, prove: bool = False) -> Diagnosis:
    """Try every level. The settings that hold in `folder` choose among them.

    `prove` also makes the attempts of the manual's table in each, on scratch files and servers.
    """
    with clear_errors():
        home, root = places.state_home(), Path(folder).resolve()
        disk.make_folders(home, 0o700)
        with suppress(UsageError):  # The machine can be examined from anywhere.
            root = find_root(root, home)
        settings, problem = Settings(), None
        try:
            settings = load_settings(root)
        except SettingsError as error:
            problem = error.message
        fitting = probe.candidates(settings.shadow, settings.isolation)
        probes = probe.levels(home, fresh=True)
        for level in fitting:
            probes[level] = probes.get(level) or probe.examine(home, level, fresh=True)
        levels = tuple(_report(home, level, found, prove) for level, found in probes.items())
        best = probe.best((level, probes[level]) for level in fitting)
        unfit = _disk_problem(home)
        states = sorted((home / "workspaces").glob("*-*"))
        held, cgroup_problem = cgroups.trial()
        return Diagnosis(
            shadow=best.shadow if best else None,
            isolation=best.isolation if best else None,
            levels=levels,
            settings_problem=problem,
            state_folder=str(home),
            state_problem=None
            if unfit
            else _state_problem(OpenWorkspace(root, "", home, Observer())),
            disk_problem=unfit,
            run_limits={name: "cgroup" if name in held else "watch" for name in Limits._fields},
            cgroup_problem=cgroup_problem,
            orphans=tuple(
                (str(places.workspace_of(s)), str(s)) for s in states if places.is_orphan(s)
            ),
        )


def _report(home: Path, level: Level, found: probe.Probe, prove: bool) -> LevelReport:
    report = LevelReport(shadow=level.shadow, isolation=level.isolation, **found._asdict())
    # A level that was refused for its proof is the one whose table is wanted most.
    if not (prove and (found.works or isolation.named(level.isolation).needs_proof)):
        return report
    from cowtask.sandbox.confine import proof

    try:
        outcomes = proof.prove(home, level)
    except SandboxError as error:
        return replace(report, proof_problem=error.message)
    attempts = tuple(AttemptReport(**each._asdict()) for each in outcomes)
    return replace(report, proof=attempts, proof_problem=proof.broken_promises(outcomes))


def _disk_problem(home: Path) -> str | None:
    try:
        ledger.is_shared(home)
    except TaskError as error:
        return f"{error.message}; {error.hint}"
    return None


def _state_problem(workspace: OpenWorkspace) -> str | None:
    if not workspace.known:
        return None
    try:
        with workspace.reading() as state:
            if found := salvage.problems(state.ledger):
                return f"the ledger {state.ledger.file} is damaged: {found[0]}"
            why = history.key_problem(state)
            return why and f"the history cannot be verified, since {why}"
    except TaskError as error:
        return error.message
