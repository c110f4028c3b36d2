"""The review page that `task ui` serves: its server, its routes, and its scripts in `static/`.

It knows tasks only through the public names of `runner` and `semantic`. It may also use `colours`,
`wording`, the descriptions in `sandbox.confine.isolation`, and `sandbox.disk` for its own files.
"""
