"""Reads from a file's syntax trees what it defines, and what its changed parts use.

It runs in the workers, on the trees that the labels were made from. `reader.py` walks a tree, each
language's module tells it in tables what the nodes mean, and `changes.py` makes `References` of
two versions. The tables are no query files, since compiling a query takes longer than this walk.
"""
