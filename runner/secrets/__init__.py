"""Secrets: recognising them, masking them in `.env` files, and keeping them out of other text.

`guess` says what may be secret, `masks` rewrites files, `environment` withholds variables, and
`redactor` cleans titles and replies. They work on the bytes that they are given, and may use only
the runner's errors and `sandbox.passwords`.
"""
