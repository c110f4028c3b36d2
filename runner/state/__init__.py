"""What cowtask keeps about a workspace: the ledger, the store, the cache, the history and locks.

This package owns the ledger. All its SQL is here, in one module for each kind of record, and other
code gets typed records. `migrations/` holds the schema. It may use `patch`, `settings`, `secrets`,
the sandbox and `semantic`, and knows nothing of what a command does.
"""
