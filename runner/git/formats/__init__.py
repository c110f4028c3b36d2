"""Git's own files: config, refs, the index, attributes, objects, and those of LFS and git-crypt.

A module here is given bytes, a folder or settings, and never looks for the user's repository. Of
the runner it uses only the errors. Where it does work that pygit2 or dulwich offers too, its
docstring says why.
"""
