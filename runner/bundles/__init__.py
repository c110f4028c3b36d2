"""A task as one file: export, and import into another checkout."""
