"""The review page that `task ui` serves: its server, its routes, and its scripts in `static/`.

Of cowtask it may use only the public names of `runner` and `semantic`, `colours` and `wording`.
"""
