"""`task doctor`."""

from collections.abc import Iterator

from cowtask import runner
from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command
from cowtask.runner.cli.commands.check import REPAIR_HINT
from cowtask.runner.cli.terminal import paint, print_json, safe, say
from cowtask.runner.wording import shell_word
from cowtask.sandbox.confine import isolation


@command("doctor", "task doctor")
@options.as_json
def doctor(as_json: bool) -> int:
    """Say which sandbox works here, and how to get a better one."""
    found = runner.diagnose()
    if as_json:
        print_json(found)
    else:
        say(*_diagnosis(found))
    problem = found.settings_problem or found.state_problem or found.disk_problem
    return 0 if found.isolation and not problem else 1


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
