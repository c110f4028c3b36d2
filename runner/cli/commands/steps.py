"""`task steps`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cowtask import runner
from cowtask.runner.cli import options
from cowtask.runner.cli.changes import sign
from cowtask.runner.cli.commands import command, open_task
from cowtask.runner.cli.declaration import option
from cowtask.runner.cli.terminal import one_line, page, paint, print_json, safe
from cowtask.runner.wording import counted, duration, size, some

if TYPE_CHECKING:
    from cowtask.runner import Step, StepFile, Timeline, Turn


_FILES_A_STEP = 8


@command("steps", "task steps", "task undo --step 3")
@options.task_name
@option("--all", "everything", is_flag=True, help="List every file of every step.")
@options.as_json
def steps(name: str | None, everything: bool, as_json: bool) -> None:
    """Show each prompt and tool call, and what it changed."""
    timeline = open_task(name).timeline()
    if as_json:
        print_json(timeline)
    else:
        page(_lines(timeline, everything) if timeline.turns or timeline.steps else ["no steps yet"])


def _lines(timeline: "Timeline", everything: bool) -> Iterator[str]:
    by_turn: dict[int | None, list[Step]] = {}
    for step in timeline.steps:
        by_turn.setdefault(step.turn, []).append(step)
    events: list[tuple[float, Turn | Step]] = [(turn.started, turn) for turn in timeline.turns]
    events += [(step.time, step) for step in by_turn.get(None, ())]
    outside_turns = False
    for _, event in sorted(events, key=lambda pair: pair[0]):
        if isinstance(event, runner.Turn):
            yield from _turn(event, by_turn.get(event.turn, []), everything)
        else:
            if not outside_turns:
                yield paint("not tied to a turn", "bold")
            yield from _step(event, False, everything)
        outside_turns = not isinstance(event, runner.Turn)
    if resume := next((turn.resume for turn in reversed(timeline.turns) if turn.resume), None):
        yield paint(f"to continue: {safe(resume)}", "dim")


def _turn(turn: "Turn", own: list["Step"], everything: bool) -> Iterator[str]:
    facts = [turn.agent, "open" if turn.seconds is None else duration(turn.seconds), *_costs(turn)]
    facts.append(f"committed in checkpoint {turn.checkpoint}" if turn.checkpoint else None)
    about = paint(" · ".join(filter(None, facts)), "dim")
    yield f"{paint(f'turn {turn.turn}', 'bold')}  {one_line(turn.title)}  {about}"
    for step in own:
        yield from _step(step, turn.agent is not None, everything)
    if turn.reply:
        yield paint(f"  reply: {one_line(turn.reply, 100)}", "dim")


def _costs(turn: "Turn") -> Iterator[str]:
    if turn.cpu_seconds is not None:
        yield f"processor {duration(turn.cpu_seconds)}"
    if turn.peak_memory_bytes:
        yield f"peak memory {size(turn.peak_memory_bytes)}"
    if turn.tokens:
        cached = f" ({turn.cached_tokens:,} cached)" if turn.cached_tokens else ""
        yield counted(turn.tokens, "token") + cached
    if turn.price:
        yield f"${turn.price:,.{2 if turn.price >= 0.1 else 4}f}"


def _step(step: "Step", has_hooks: bool, everything: bool) -> Iterator[str]:
    facts = ["overlapping calls share this step"] * step.overlapping
    if not step.files:
        facts.append("trimmed to save space" if step.trimmed else "no changes")
    about = paint(f"  ({', '.join(facts)})", "dim") if facts else ""
    yield f"  step {step.step}  {one_line(step.title)}{about}"
    shown = (
        step.files
        if everything or len(step.files) <= _FILES_A_STEP
        else sorted(step.files, key=_only_moved)[: _FILES_A_STEP - 2]
    )
    yield from (f"      {_file(file, has_hooks)}" for file in shown)
    if len(shown) < len(step.files):
        yield paint(f"      … {len(step.files) - len(shown):,} more", "dim")


def _only_moved(file: "StepFile") -> bool:
    return file.change == "moved" and not (file.added or file.removed)


def _file(file: "StepFile", has_hooks: bool) -> str:
    parts = [
        f"{sign(file.change)} {safe(f'{file.origin} → {file.path}' if file.origin else file.path)}"
    ]
    if file.added or file.removed:
        parts.append(f"{paint(f'+{file.added}', 'green')} {paint(f'-{file.removed}', 'red')}")
    if names := [symbol.name for symbol in file.symbols if symbol.name]:
        parts.append(safe(some(names, 3)))
    if has_hooks and not file.reported:
        parts.append(paint("(detected)", "dim"))
    if file.undone or file.partly_undone:
        parts.append(paint("undone" if file.undone else "partly undone", "yellow"))
    if file.rolled_back or file.partly_rolled_back:
        parts.append(paint("rolled back" if file.rolled_back else "partly rolled back", "yellow"))
    return "  ".join(parts)
