"""Readers of our own, for the formats that have no sound grammar with a wheel for every platform.

`Language.reader` names a module here. Its `read(text, findings)` adds the file's symbols and
comments to what the language's query found, if it has one. A reader says that a file does not parse
only for what no valid file has, such as a bracket that is never closed.
"""
