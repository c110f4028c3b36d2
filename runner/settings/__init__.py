"""Settings, from the user's config file and the workspace's `.cowtask.toml`.

A workspace's file can only tighten the user's. This package reads those two files and nothing else.
It may use the runner's errors, and the names that the sandbox and `semantic` define.
"""

import os
from pathlib import Path

from cowtask.runner.settings.model import (
    WORKSPACE_FILE,
    Check,
    Relaxation,
    Rule,
    RuleTarget,
    Settings,
)

__all__ = ["Check", "Relaxation", "Rule", "RuleTarget", "Settings", "load_settings", "user_file"]


def user_file() -> Path:
    """Where the user's own config is, if they have one."""
    folder = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    # A relative folder would be looked up in the workspace, which is not trusted.
    return (folder if folder.is_absolute() else Path.home() / ".config") / "cowtask/config.toml"


def load_settings(workspace: Path) -> Settings:
    """The user's settings, tightened by the workspace's. Raises SettingsError for a wrong file."""
    users, workspaces = user_file(), workspace / WORKSPACE_FILE
    settings = Settings()
    if os.path.lexists(users):
        from cowtask.runner.settings.config_file import read_settings
        from cowtask.runner.settings.table import open_table

        settings = read_settings(open_table(users))
    if os.path.lexists(workspaces):
        from cowtask.runner.settings.config_file import tighten
        from cowtask.runner.settings.table import open_table

        settings = tighten(settings, open_table(workspaces))
    return settings
