"""Entries, changes and patches, and ways to take a part of a patch."""
