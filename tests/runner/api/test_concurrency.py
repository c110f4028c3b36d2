"""Many tasks from one process, and cancelling one."""

import os
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

NAMES = [f"t{number}" for number in range(8)]
SHARED = "".join(f"{name}: open\n\n\n" for name in NAMES)


def in_threads(calls, release):
    with ThreadPoolExecutor(len(calls) + 1) as pool:
        started = [pool.submit(task.run, command, stdio=stdio) for task, command, stdio in calls]
        release()
    return [each.result() for each in started]


def under_anyio(calls, release):
    results = []

    async def run(task, command, stdio):
        results.append(await task.run_async(command, stdio=stdio))

    async def main():
        async with anyio.create_task_group() as group:
            for call in calls:
                group.start_soon(run, *call)
            await anyio.to_thread.run_sync(release, abandon_on_cancel=True)

    anyio.run(main)
    return results


@pytest.mark.parametrize("together", [in_threads, under_anyio])
def test_eight_tasks_run_at_once_and_commit_with_nothing_lost(project, together):
    workspace = project.write({"shared.txt": SHARED}).workspace
    (gate, opener), (reports, reporter) = os.pipe(), os.pipe()
    script = 'echo "$0"; read _; sed -i "s/$0: open/$0: done/" shared.txt; echo "$0" > "$0.txt"'
    tasks = [workspace.task(name, create=True) for name in NAMES]

    def release_once_all_run():
        with open(reports) as lines, open(opener, "w"):
            assert sorted(lines.readline().strip() for _ in NAMES) == NAMES
            assert [task.status().running for task in tasks] == [True] * 8

    calls = [(task, ["sh", "-c", script, task.name], (gate, reporter, 2)) for task in tasks]
    results = together(calls, release_once_all_run)
    os.close(gate)
    os.close(reporter)

    assert [result.exit_code for result in results] == [0] * 8
    assert [task.commit().checkpoint for task in tasks] == list(range(1, 9))
    assert project.read("shared.txt") == SHARED.replace("open", "done")
    assert [project.read(f"{name}.txt").strip() for name in NAMES] == NAMES


def test_cancelling_ends_the_command_and_keeps_its_changes(project):
    task, (reports, reporter) = project.task(), os.pipe()
    command = ["sh", "-c", "echo kept > a; echo ready; sleep 600; echo late > b"]

    async def main():
        with open(os.devnull) as nothing:
            stdio = (nothing.fileno(), reporter, 2)
            async with anyio.create_task_group() as group:
                group.start_soon(lambda: task.run_async(command, stdio=stdio))
                await anyio.wait_readable(reports)
                group.cancel_scope.cancel()

    anyio.run(main)
    os.close(reporter)
    with open(reports) as output:
        assert output.read() == "ready\n"  # It ends, so no process holds the pipe.
    assert not task.status().running
    assert [file.path for step in task.timeline().steps for file in step.files] == ["a"]
    assert [change.path for change in task.commit().applied] == ["a"]
