"""A run that goes wrong as it starts, or is interrupted as it ends."""

import asyncio
import signal
import threading

import pytest

from cowtask.runner import SandboxError, SandboxOptions
from cowtask.runner.runs.recorder import Recorder
from cowtask.sandbox.confine import launch, probe
from cowtask.sandbox.confine.helper import mount_error
from cowtask.sandbox.spec import Overlay
from support.boxes import eventually
from support.levels import OVERLAY, need_level


def test_an_overlay_that_does_not_mount_gives_way_to_a_clone(project, monkeypatch):
    def start(spec, *more, real=launch._start):
        if isinstance(spec.copy, Overlay):
            raise mount_error(str(spec.workspace), "Invalid argument")
        return real(spec, *more)

    need_level(OVERLAY)
    project.sh("touch a")
    monkeypatch.setattr(launch, "_start", start)
    with pytest.raises(SandboxError, match="could not be mounted"):
        project.task().run(["true"], sandbox=SandboxOptions(shadow="overlay"))
    project.sh("touch b")
    assert project.notices.messages[-1].endswith("using a clone instead")
    assert project.task().status().shadow == "clone"
    assert project.changes() == {"a": "created", "b": "created"}


def test_a_task_that_gets_a_clone_unasked_says_why_once(project, monkeypatch):
    def examine(state, level, real=probe.examine, **more):
        return probe.Probe(False, "no overlay here") if level == OVERLAY else real(state, level)

    need_level(OVERLAY)
    monkeypatch.setattr(probe, "examine", examine)
    project.sh("touch a", "asked", sandbox=SandboxOptions(shadow="clone"))
    assert not project.notices.messages
    project.sh("touch a")
    project.sh("touch b")
    (notice,) = project.notices.messages
    assert notice.startswith("this task is a clone")
    assert "no overlay here" in notice


def test_ctrl_c_after_the_command_waits_for_its_step(project, monkeypatch):
    def settle(recorder, real=Recorder.settle):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
        real(recorder)

    monkeypatch.setattr(Recorder, "settle", settle)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            project.sh("touch a")
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
    (step,) = project.task().timeline().steps
    assert (step.turn, [file.path for file in step.files]) == (1, ["a"])


def pool_threads():
    return {each for each in threading.enumerate() if each.name.startswith("ThreadPoolExecutor")}


@pytest.mark.parametrize("started", [False, True])
def test_however_often_it_is_cancelled_a_run_lets_go(project, started):
    async def cancel_again_and_again():
        begun = asyncio.Event()
        run = project.task().run_async(["sleep", "100"], on_start=lambda _: begun.set())
        running = asyncio.create_task(run)
        await (begun.wait() if started else asyncio.sleep(0))
        while running.cancel():
            await asyncio.sleep(0)
        return running

    project.sh("touch a")
    others = pool_threads()
    # Kept, so that no garbage collection frees the locks instead.
    running = asyncio.run(cancel_again_and_again())
    eventually(lambda: pool_threads() <= others, "the run's end")
    assert running.cancelled() and not project.task().status().running
    assert project.task().rollback().paths == ("a",)
