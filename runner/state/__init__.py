"""What cowtask keeps about a workspace: the ledger, the store, the history and the locks."""
