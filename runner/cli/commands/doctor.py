"""`task doctor`."""

from collections.abc import Iterator

from cowtask import runner
from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command
from cowtask.runner.cli.commands.check import REPAIR_HINT
from cowtask.runner.cli.declaration import option
from cowtask.runner.cli.terminal import paint, print_json, safe, say
from cowtask.runner.wording import shell_word
from cowtask.sandbox.confine import isolation


@command("doctor", "task doctor")
@option("--prove", is_flag=True, help="Try to get out of each sandbox, and show what it stops.")
@options.as_json
def doctor(prove: bool, as_json: bool) -> int:
    """Say which sandbox works here, and how to get a better one."""
    found = runner.diagnose(prove=prove)
    if as_json:
        print_json(found)
    else:
        say(*_diagnosis(found), *_proofs(found.levels))
    problem = found.settings_problem or found.state_problem or found.disk_problem
    unproved = any(level.proof_problem for level in found.levels)
    return 0 if found.isolation and not problem and not unproved else 1


def _proofs(levels: "tuple[runner.LevelReport, ...]") -> Iterator[str]:
    """A table with a row for each attempt, and a column for each level."""
    if proved := [level for level in levels if level.proof]:
        attempts = [each.attempt for each in proved[0].proof]
        columns = [
            ["", "attempt", *attempts],
            *([each.shadow, each.isolation, *_verdicts(each)] for each in proved),
        ]
        widths = [max(map(len, column)) for column in columns]
        yield ""
        for row in zip(*columns, strict=True):
            yield "  ".join(map(str.ljust, row, widths)).rstrip()
    for level in levels:
        if level.proof_problem:
            name = paint(f"{level.shadow} + {level.isolation}:", "red")
            yield f"{name} {safe(level.proof_problem)}"


def _verdicts(level: "runner.LevelReport") -> Iterator[str]:
    for each in level.proof:
        yield "stopped" if each.stopped else "LEAKS" if each.promised else "open"


def _run_limits(found: "runner.Diagnosis") -> Iterator[str]:
    yield "limits of a run:"
    for way, how in (
        ("cgroup", "held by cgroup v2"),
        ("watch", "watched; past one, the run is ended"),
    ):
        if names := [name for name, each in found.run_limits.items() if each == way]:
            yield f"  {', '.join(names)}: {how}"
    if found.cgroup_problem:
        yield paint(f"      no cgroup: {safe(found.cgroup_problem)}", "dim")


def _diagnosis(found: "runner.Diagnosis") -> Iterator[str]:
    in_force = f"{found.shadow} + {found.isolation}" if found.isolation else None
    yield paint(f"level in force: {in_force}" if in_force else "no sandbox works here", "bold")
    for level in found.levels:
        name = f"{level.shadow} + {level.isolation}"
        confines = isolation.named(level.isolation).confines
        if not confines:
            yield f"  {paint('·', 'dim')} clone, unconfined: only with --no-sandbox"
        elif level.works and not level.why:
            yield f"  {paint('✓', 'green')} {name}"
        else:
            mark = paint("!", "yellow") if level.works else paint("✗", "red")
            yield f"  {mark} {name}: {safe(level.why or '')}"
            if level.fix:
                yield f"      fix: {safe(level.fix)}"
        if level.works and confines:
            yield from (paint(f"      limit: {limit}", "dim") for limit in level.limits)
    yield from _run_limits(found)
    if found.settings_problem:
        yield f"{paint('settings:', 'red')} {safe(found.settings_problem)}"
    yield f"state: {safe(found.state_folder)}"
    if found.disk_problem:
        yield f"{paint('unsafe:', 'red')} {safe(found.disk_problem)}"
    if found.state_problem:
        yield f"{paint('damaged:', 'red')} {safe(found.state_problem)}"
        yield f"hint: {REPAIR_HINT}"
    for folder, state in found.orphans:
        frees = f"`task gc --deleted {shell_word(folder)}` frees its state, {state}"
        yield safe(f"{folder} was moved or removed; if for good, {frees}")
