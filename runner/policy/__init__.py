"""Policy: which changes pass on their own, which ask for approval, and which are denied.

`judge` applies the built-in rules and the user's own to the effects of a patch. It reads the real
workspace, never a task, and writes nothing. It may use git's settings, `secrets`, `settings` and
`semantic`.
"""

from cowtask.runner.policy.builtin import SCAN_VERSION, rules_named_by, scan_content
from cowtask.runner.policy.effects import Effect, Judgement, strictest
from cowtask.runner.policy.verdicts import judge

__all__ = [
    "SCAN_VERSION",
    "Effect",
    "Judgement",
    "judge",
    "rules_named_by",
    "scan_content",
    "strictest",
]
