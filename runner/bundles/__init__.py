"""Bundles: a task as one file, which `task export` writes and `task import` reads.

This package owns the file's format and its storage at a URL. It may use `operations` and every
layer below. Only `api` and `cluster` call it.
"""
