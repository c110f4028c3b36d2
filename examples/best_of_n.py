"""Make several attempts at once, and commit the smallest that passes with its tests untouched.

    python best_of_n.py 4 'claude -p "Fix the bug"' 'pytest -q'

Each attempt finds its number in $COWTASK_ATTEMPT.
"""

import sys

from cowtask.runner import Workspace


def main(count, agent, tests):
    workspace = Workspace()
    found = workspace.try_("attempt", ["sh", "-c", agent], count=int(count), checks=[tests])
    good = [each for each in found.attempts if each.passed and not each.edited_tests]
    if not good:
        sys.exit("No attempt passed with its tests untouched. `task compare attempt` shows them.")
    best = min(good, key=lambda each: each.added + each.removed)
    result = workspace.task(best.task).commit()
    print(f"{best.task}: committed {len(result.applied)}, held for review {len(result.held)}")
    others = [each.task for each in found.attempts if each is not best]
    workspace.remove_tasks(others, force=True)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
