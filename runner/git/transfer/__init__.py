"""Bringing git work over to the user's repository with a commit."""
