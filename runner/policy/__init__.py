"""Which changes pass on their own, which ask for approval, and which are denied."""

from cowtask.runner.policy.content import SCAN_VERSION, scan_content
from cowtask.runner.policy.effects import Effect, Judgement, strictest
from cowtask.runner.policy.verdicts import judge

__all__ = ["SCAN_VERSION", "Effect", "Judgement", "judge", "scan_content", "strictest"]
