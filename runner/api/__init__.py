"""The Python API: `Workspace` and `Task`.

A method checks its arguments and calls the layer that does the work, which may be any below. It
imports that only when it is called, so that a command loads only what it needs.
Nothing here prints.
"""
