"""Which changes pass on their own, which ask for approval, and which are denied."""

from .content import SCAN_VERSION, scan_content
from .effects import Effect, Judgement, strictest
from .verdicts import judge

__all__ = ["SCAN_VERSION", "Effect", "Judgement", "judge", "scan_content", "strictest"]
