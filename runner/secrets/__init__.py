"""Telling secrets, masking them in `.env` files, and keeping them out of other text."""
