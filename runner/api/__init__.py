"""The Python API: `Workspace` and `Task`.

A method only checks its arguments and calls one function of `operations`, `review`, `runs`, `files`
or `bundles`. It imports that function when it is called, so that a command loads only what it
needs. Nothing here prints.
"""
