"""How changes are printed: files, symbols, git work, and the summary of a whole status."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from cowtask.runner.cli.terminal import paint, safe
from cowtask.runner.wording import counted, some

if TYPE_CHECKING:
    from cowtask.runner import (
        ChangedSymbol,
        CheckResult,
        CommitResult,
        FileChange,
        FileDiff,
        GitLine,
        MovedFolder,
        Status,
    )

SIGNS = {"created": "+", "modified": "~", "deleted": "-", "moved": "»", "renamed": "»"}
_COLOURS = {"+": "green", "~": "yellow", "-": "red", "»": "blue"}
_VERDICTS = {"ask": ("asks", "yellow"), "deny": ("denied", "red")}
YOURS = "holds your uncommitted work"

# Without --all, a long list is folded by folder to about this many lines.
_FOLD_ABOVE = 40
_SYMBOLS_A_FILE = 12


def sign(change: str) -> str:
    return paint(SIGNS[change], _COLOURS[SIGNS[change]])


def tally(changes: Iterable["FileChange"]) -> str:
    counts = Counter(SIGNS[change.change] for change in changes)
    return " ".join(f"{each}{counts[each]:,}" for each in _COLOURS if counts[each])


def verdict_note(verdict: str, reasons: Sequence[str]) -> str:
    word, colour = _VERDICTS[verdict]
    return paint(f"{word}: {safe('; '.join(reasons))}", colour)


def symbol_line(symbol: "ChangedSymbol") -> str:
    name = safe(symbol.name)
    text = "top level" if symbol.kind == "top-level" else f"{symbol.kind} {name}"
    notes = list(symbol.marks)
    if symbol.change == "renamed" and symbol.origin:
        text = f"{symbol.kind} {safe(symbol.origin)} → {name}"
    elif symbol.origin or symbol.destination:
        notes.insert(0, f"from {symbol.origin}" if symbol.origin else f"to {symbol.destination}")
    return f"{sign(symbol.change)} {text}{_in_brackets(notes)}"


def _in_brackets(notes: Sequence[str]) -> str:
    return paint(f"  ({safe(', '.join(notes))})", "dim") if notes else ""


def file_name(change: "FileChange") -> str:
    slash = "/" if (change.kind or change.old_kind) == "folder" else ""
    name = safe(change.path) + slash
    return f"{safe(change.origin)}{slash} → {name}" if change.origin else name


def _notes_on(change: "FileChange") -> list[str]:
    notes = []
    if change.kind and change.old_kind and change.kind != change.old_kind:
        notes.append(f"was a {change.old_kind}")
    elif change.mode is not None and change.old_mode not in (None, change.mode):
        notes.append(f"mode {change.old_mode:o} → {change.mode:o}")
    if change.link is not None:
        notes.append(f"symlink to {change.link}")
    if change.origin and change.edited:
        notes.append("edited")
    notes += ["binary"] * change.binary + list(change.marks)
    return [*notes, f"no symbols: {change.unlabelled}"] if change.unlabelled else notes


def file_line(change: "FileChange", *, steps: bool = False) -> str:
    notes = _notes_on(change)
    if steps and change.steps:
        numbers = change.steps
        listed = (
            ", ".join(map(str, numbers)) if len(numbers) < 6 else f"{numbers[0]} … {numbers[-1]}"
        )
        notes.append(f"step{'s' * (len(numbers) > 1)} {listed}")
    warnings = []
    if change.verdict != "pass":
        warnings.append(verdict_note(change.verdict, change.reasons))
    if change.conflicts:
        warnings.append(paint(f"conflicts: {safe('; '.join(change.conflicts))}", "red"))
    if change.yours:
        warnings.append(paint(YOURS, "yellow"))
    if change.merges:
        warnings.append(paint("merges with your edits", "cyan"))
    if change.other_tasks:
        warnings.append(paint(f"also changed by {some(change.other_tasks)}", "cyan"))
    return "  ".join([f"{sign(change.change)} {file_name(change)}{_in_brackets(notes)}", *warnings])


def git_name(line: "GitLine") -> str:
    named = line.kind in ("branch", "tag", "ref", "config", "hook", "worktree", "clone")
    return f"{line.kind} {line.name}" if named else "HEAD" if line.kind == "head" else line.kind


def git_lines(
    lines: Iterable["GitLine"], above: Sequence["FileChange"] = (), *, everything: bool = False
) -> Iterator[str]:
    """The changes in `above` were listed already, so under a commit they are only named."""
    listed = {identity(change) for change in above}
    for line in lines:
        where = f" in {line.repository}" if line.repository else ""
        what, summary = git_name(line), line.summary
        # A diverted line's summary says how the ref moved in the copy, not in the workspace.
        if line.diverted_to and not line.forecast:
            taken = counted(len(line.commits), "commit") if line.commits else "the task's tip"
            what, summary = f"branch {line.diverted_to}", f"takes {taken} in place of {line.name}"
        elif line.result == "diverted":
            summary = "not changed"
        parts = [safe(f"git {what}{where}: {summary}")]
        if line.verdict != "pass":
            parts.append(verdict_note(line.verdict, line.reasons))
        if line.forecast:
            parts.append(paint(f"({safe(_forecast(line))})", "cyan"))
        elif line.note or line.stays:
            parts.append(paint(f"({safe(line.note or 'stays in the copy')})", "cyan"))
        yield "  ".join(parts)
        yield from (paint(f"      {safe(subject)}", "dim") for subject in line.commits[:10])
        if len(line.commits) > 10:
            yield paint(f"      … {len(line.commits) - 10:,} more", "dim")
        unlisted = [each for each in line.changes if each.yours or identity(each) not in listed]
        yield from (f"  {row}" for row in listing(unlisted, (), everything=everything))
        if known := [c.path for c in line.changes if not c.yours and identity(c) in listed]:
            names = some(known, len(known) if everything else 8)
            yield paint(f"    as above: {safe(names)}", "dim")
        listed.update(map(identity, unlisted))


def identity(change: "FileChange | FileDiff") -> tuple[object, ...]:
    """Equal for a file's change and for the same change in a git commit.

    Of the mode it holds only the executable bit, since git records no other.
    """
    executable = (bool((mode or 0) & 0o100) for mode in (change.old_mode, change.mode))
    return (change.path, change.origin, change.old_digest, change.digest, *executable)


def _forecast(line: "GitLine") -> str:
    if line.diverted_to:
        return f"commit would divert it to {line.diverted_to}, because {line.note}"
    if line.forecast == "left":
        return f"commit would leave it in the copy: {line.note}"
    return f"on commit, {line.note}"


def _is_always_listed(change: "FileChange") -> bool:
    flagged = change.verdict != "pass" or change.yours or bool(change.conflicts)
    return flagged or change.change == "deleted"


def listing(
    changes: Sequence["FileChange"], folders: Sequence["MovedFolder"], *, everything: bool
) -> Iterator[str]:
    steps = len({step for change in changes for step in change.steps}) > 1
    rows: list[tuple[str, list[str]]] = []
    if not everything:
        moved = {folder.path: folder.origin for folder in folders}
        rows += [
            (f"{new}/", [f"{sign('moved')} {safe(old)}/ → {safe(new)}/"])
            for new, old in moved.items()
        ]
        changes = [change for change in changes if not _goes_with_its_folder(change, moved)]
        changes, folded = _fold(changes)
        rows += folded
    for change in changes:
        symbols = [each for each in change.symbols if everything or _is_worth_listing(change, each)]
        lines = [file_line(change, steps=steps)]
        shown = (
            symbols
            if everything or len(symbols) <= _SYMBOLS_A_FILE
            else symbols[: _SYMBOLS_A_FILE - 2]
        )
        lines += (f"    {symbol_line(symbol)}" for symbol in shown)
        if len(shown) < len(symbols):
            lines.append(paint(f"    … {len(symbols) - len(shown):,} more", "dim"))
        rows.append((change.path, lines))
    # Files come before folders, as in most listings of a change.
    rows.sort(
        key=lambda row: (
            [(1, part) for part in row[0].split("/")[:-1]] + [(0, row[0].split("/")[-1])]
        )
    )
    return (f"  {line}" for _, lines in rows for line in lines)


def paths_listed(changes: Sequence["FileChange"]) -> list[str]:
    """Those whose symbols a folded list may show."""
    # A folder that moved takes files out of the list, which leaves room for any of the others.
    listed = changes if any(change.origin for change in changes) else _fold(changes)[0]
    return [change.path for change in listed]


def _is_worth_listing(change: "FileChange", symbol: "ChangedSymbol") -> bool:
    """Leave out a new file's top level, and a deleted file's symbols unless they moved."""
    if change.change == "deleted":
        return symbol.destination is not None
    return change.change != "created" or bool(symbol.name)


def _goes_with_its_folder(change: "FileChange", moved: dict[str, str]) -> bool:
    if (
        change.origin is None
        or change.edited
        or change.mode != change.old_mode
        or _is_always_listed(change)
    ):
        return False
    parts = change.path.split("/")
    for length in range(1, len(parts)):
        if old := moved.get("/".join(parts[:length])):
            return change.origin == "/".join((old, *parts[length:]))
    return False


def _fold(
    changes: Sequence["FileChange"],
) -> tuple[list["FileChange"], list[tuple[str, list[str]]]]:
    """Fold a long list into one row for each folder, at the deepest level that is short enough.

    Returns the changes that are still listed one by one, and the rows of the folders.
    """
    ordinary = [change for change in changes if not _is_always_listed(change)]
    if len(ordinary) <= _FOLD_ABOVE:
        return list(changes), []
    groups: dict[str, list[FileChange]] = {}
    for depth in range(max(change.path.count("/") for change in ordinary), -1, -1):
        groups = {}
        for change in ordinary:
            groups.setdefault("/".join(change.path.split("/")[:-1][: max(depth, 1)]), []).append(
                change
            )
        if len(groups) <= _FOLD_ABOVE:
            break
    listed = [change for change in changes if _is_always_listed(change)]
    rows = []
    room = _FOLD_ABOVE - len(groups)
    for folder, members in sorted(groups.items(), key=lambda group: len(group[1])):
        if len(members) == 1 or len(members) <= min(room, 5):
            listed += members
            room -= len(members) - 1
        else:
            summary = paint(f"{counted(len(members), 'file')}: {tally(members)}", "dim")
            rows.append((f"{folder}/" if folder else "", [f"… {safe(folder or '.')}/  {summary}"]))
    return listed, rows


def git_with(result: "CommitResult", *results: str) -> list["GitLine"]:
    """The git lines with one of these results. New objects come with a ref, and are left out."""
    return [line for line in result.git if line.result in results and line.kind != "objects"]


def failed_checks(checks: Iterable["CheckResult"]) -> Iterator[str]:
    for check in checks:
        if not check.passed:
            how = "timed out" if check.timed_out else f"failed with code {check.exit_code}"
            how += ":" if check.output else ""
            yield paint(f"the check `{safe(check.command)}` {how}", "red")
            yield from (f"  {safe(line, keep=chr(9))}" for line in check.output.splitlines()[-20:])


def headline(found: "Status") -> str:
    files = f"{counted(len(found.changes), 'file change')}: {tally(found.changes)}"
    if not (beyond := only_in_git(found)):
        return files if found.changes else "no file changes" if found.git else "no changes"
    kinds = {"staged changes" if kind == "index" else "git commits" for kind, _ in beyond}
    work, paths = " and ".join(sorted(kinds)), {path for _, path in beyond}
    if not found.changes:
        return f"{work} change {counted(len(paths), 'file')}"
    if more := paths - {change.path for change in found.changes}:
        return f"{files} · {work} change {counted(len(more), 'more file')}"
    return f"{files} · {work} hold another version of {counted(len(paths), 'file')}"


def only_in_git(found: "Status") -> list[tuple[str, str]]:
    """The kind of line and the path of each change in git that is not among those of the files."""
    shown = set(map(identity, found.changes))
    return [
        (line.kind, change.path)
        for line in found.git
        for change in line.changes
        if identity(change) not in shown
    ]


def policy_summary(found: "Status") -> str:
    verdicts = [
        *(change.verdict for change in found.changes),
        *(line.verdict for line in found.git),
    ]
    parts = []
    if asked := verdicts.count("ask"):
        parts.append(f"asks about {counted(asked, 'change')}")
    if denied := verdicts.count("deny"):
        parts.append(f"denies {counted(denied, 'change')}")
    if found.failed_checks:
        said = " and ".join(parts) or "passes so far"
        return f"{said}, but {counted(len(found.failed_checks), 'check')} failed on these changes"
    if found.checks and not parts:
        return f"passes so far; commit will run {counted(len(found.checks), 'check')}"
    return " and ".join(parts) or "passes on its own"
