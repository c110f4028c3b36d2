"""The names that have moved to `locate`."""

from cowtask.runner.git.locate import (
    SYSTEM_FILE,
    Configuration,
    Line,
    config_home,
    expanded,
    text_of,
)

__all__ = ["SYSTEM_FILE", "Configuration", "Line", "config_home", "expanded", "text_of"]
