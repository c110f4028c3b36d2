"""Reads one version of a file: `readers.py` gives its outline, and `blocks.py` its containers.

It uses tree-sitter and the modules that describe files and languages, but no comparison and no
merge. Grammars can crash, so only a worker process imports it.
"""
