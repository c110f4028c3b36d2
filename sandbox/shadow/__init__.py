"""Freezing a workspace, and the two shadows that give a command its copy of it."""
