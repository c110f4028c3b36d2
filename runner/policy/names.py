"""The former home of this name."""

from cowtask.runner.policy.builtin import rules_named_by

__all__ = ["rules_named_by"]
