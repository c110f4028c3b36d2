"""Single files of a copy, for programs and editors: `task show`, `task edit` and the API's writes.

A write goes through the one apply of `operations`, and becomes a step. It may use all below that.
"""
