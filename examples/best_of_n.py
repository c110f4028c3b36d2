"""Make several attempts at once, and commit the first whose tests pass.

    python best_of_n.py 4 'claude -p "Fix the bug"' 'pytest -q'

Each attempt finds its number in $ATTEMPT.
"""

import os
import sys

import anyio

from cowtask.runner import Workspace


async def attempt(task, number, agent, tests, passed):
    with open(os.devnull) as nothing:
        settings = {"env": {"ATTEMPT": str(number)}, "stdio": (nothing.fileno(), 1, 2)}
        await task.run_async(["sh", "-c", agent], **settings)
        if (await task.run_async(["sh", "-c", tests], **settings)).exit_code == 0:
            passed.append(task)


async def attempt_all(tasks, agent, tests):
    passed = []
    async with anyio.create_task_group() as group:
        for number, task in enumerate(tasks, 1):
            group.start_soon(attempt, task, number, agent, tests, passed)
    return passed


def main(count, agent, tests):
    workspace = Workspace()
    tasks = [workspace.task(f"attempt-{n + 1}", create=True) for n in range(int(count))]
    passed = anyio.run(attempt_all, tasks, agent, tests)
    if not passed:
        sys.exit("No attempt passed. `task list` shows them.")
    result = passed[0].commit()
    print(f"{result.task}: committed {len(result.applied)}, held for review {len(result.held)}")
    for task in tasks:
        if task is not passed[0]:
            task.remove(force=True)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
