"""Run commands on a sandboxed copy of a folder; review, commit and undo what they change.

The names in `__all__` are the public API. The modules beneath are not. Each name loads on first
use, so that a command pays only for what it needs.
"""

from importlib import import_module

TYPE_CHECKING = False  # `typing` loads sooner once the command has its finder.
if TYPE_CHECKING:
    from cowtask.runner.api.task import Task as Task
    from cowtask.runner.api.workspace import Workspace as Workspace
    from cowtask.runner.attempts.agreement import ComparedSymbol as ComparedSymbol
    from cowtask.runner.attempts.compare import Attempt as Attempt
    from cowtask.runner.attempts.compare import Comparison as Comparison
    from cowtask.runner.attempts.states import AttemptProgress as AttemptProgress
    from cowtask.runner.bundles.manifest import Transfer as Transfer
    from cowtask.runner.changes.labels import ChangedSymbol as ChangedSymbol
    from cowtask.runner.changes.labels import FileChange as FileChange
    from cowtask.runner.changes.labels import MovedFolder as MovedFolder
    from cowtask.runner.changes.needs import UnmetNeed as UnmetNeed
    from cowtask.runner.errors import BusyError as BusyError
    from cowtask.runner.errors import ConflictError as ConflictError
    from cowtask.runner.errors import DamageError as DamageError
    from cowtask.runner.errors import SandboxError as SandboxError
    from cowtask.runner.errors import SettingsError as SettingsError
    from cowtask.runner.errors import StaleReviewError as StaleReviewError
    from cowtask.runner.errors import TaskError as TaskError
    from cowtask.runner.errors import UsageError as UsageError
    from cowtask.runner.files.show import FileInfo as FileInfo
    from cowtask.runner.observer import Observer as Observer
    from cowtask.runner.operations.check import Checked as Checked
    from cowtask.runner.operations.commit import CommitResult as CommitResult
    from cowtask.runner.operations.commit_checks import CheckResult as CheckResult
    from cowtask.runner.operations.commit_landing import Landing as Landing
    from cowtask.runner.operations.gc_deleted import DeletedWorkspace as DeletedWorkspace
    from cowtask.runner.operations.gc_deleted import gc_deleted as gc_deleted
    from cowtask.runner.operations.note import Note as Note
    from cowtask.runner.operations.outcome import Outcome as Outcome
    from cowtask.runner.operations.path import EditorFolder as EditorFolder
    from cowtask.runner.operations.preview import Preview as Preview
    from cowtask.runner.operations.preview import as_previewed as as_previewed
    from cowtask.runner.operations.preview import preview as preview
    from cowtask.runner.operations.resolve import ConflictVersions as ConflictVersions
    from cowtask.runner.operations.rm import KeptTask as KeptTask
    from cowtask.runner.operations.rm import Removal as Removal
    from cowtask.runner.review.breaks import Break as Break
    from cowtask.runner.review.diff import FileDiff as FileDiff
    from cowtask.runner.review.doctor import AttemptReport as AttemptReport
    from cowtask.runner.review.doctor import Diagnosis as Diagnosis
    from cowtask.runner.review.doctor import LevelReport as LevelReport
    from cowtask.runner.review.doctor import diagnose as diagnose
    from cowtask.runner.review.git_work import GitLine as GitLine
    from cowtask.runner.review.list import Overview as Overview
    from cowtask.runner.review.list import TaskSummary as TaskSummary
    from cowtask.runner.review.status import Host as Host
    from cowtask.runner.review.status import Status as Status
    from cowtask.runner.review.steps import Checkpoint as Checkpoint
    from cowtask.runner.review.steps import Step as Step
    from cowtask.runner.review.steps import StepFile as StepFile
    from cowtask.runner.review.steps import Timeline as Timeline
    from cowtask.runner.review.steps import Turn as Turn
    from cowtask.runner.review.workspaces import all_workspaces as all_workspaces
    from cowtask.runner.runs.allow import HostAnswer as HostAnswer
    from cowtask.runner.runs.attach import Attached as Attached
    from cowtask.runner.runs.options import SandboxOptions as SandboxOptions
    from cowtask.runner.runs.run import RunResult as RunResult
    from cowtask.runner.runs.screen import DetachedRun as DetachedRun
    from cowtask.runner.runs.screen import RunScreen as RunScreen
    from cowtask.runner.runs.setup import RunStart as RunStart
    from cowtask.runner.runs.stop import Stopped as Stopped
    from cowtask.runner.runs.stop import StoppedRun as StoppedRun
    from cowtask.runner.state.connections import kept_open as kept_open
    from cowtask.runner.state.garbage import Collected as Collected
    from cowtask.runner.state.history import History as History
    from cowtask.runner.state.history import HistoryEntry as HistoryEntry
    from cowtask.runner.tasks.latest_run import LatestRun as LatestRun
    from cowtask.runner.tasks.ports import PublishedPort as PublishedPort
    from cowtask.runner.tasks.questions import HostQuestion as HostQuestion

_MODULES = {
    "api.task": "Task",
    "api.workspace": "Workspace",
    "attempts.agreement": "ComparedSymbol",
    "attempts.compare": "Attempt Comparison",
    "attempts.states": "AttemptProgress",
    "bundles.manifest": "Transfer",
    "errors": "BusyError ConflictError DamageError SandboxError SettingsError StaleReviewError"
    " TaskError UsageError",
    "observer": "Observer",
    "review.breaks": "Break",
    "changes.needs": "UnmetNeed",
    "review.diff": "FileDiff",
    "review.doctor": "AttemptReport Diagnosis LevelReport diagnose",
    "operations.note": "Note",
    "operations.rm": "KeptTask Removal",
    "operations.gc_deleted": "DeletedWorkspace gc_deleted",
    "review.workspaces": "all_workspaces",
    "review.list": "Overview TaskSummary",
    "review.status": "Host Status",
    "review.steps": "Checkpoint Step StepFile Timeline Turn",
    "changes.labels": "ChangedSymbol FileChange MovedFolder",
    "state.history": "History HistoryEntry",
    "operations.commit_checks": "CheckResult",
    "operations.commit": "CommitResult",
    "files.show": "FileInfo",
    "review.git_work": "GitLine",
    "runs.options": "SandboxOptions",
    "operations.commit_landing": "Landing",
    "operations.resolve": "ConflictVersions",
    "operations.path": "EditorFolder",
    "operations.preview": "Preview as_previewed preview",
    "operations.outcome": "Outcome",
    "runs.setup": "RunStart",
    "runs.run": "RunResult",
    "runs.attach": "Attached",
    "runs.screen": "DetachedRun RunScreen",
    "runs.allow": "HostAnswer",
    "tasks.questions": "HostQuestion",
    "runs.stop": "Stopped StoppedRun",
    "tasks.latest_run": "LatestRun",
    "tasks.ports": "PublishedPort",
    "operations.check": "Checked",
    "state.garbage": "Collected",
    "state.connections": "kept_open",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

if not TYPE_CHECKING:  # A visible `__getattr__` would make type checkers accept any name.
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
