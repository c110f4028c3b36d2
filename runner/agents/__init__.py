"""The coding agents that cowtask knows: their hooks, their logins and how to resume them.

Each has a module, behind the protocol in `protocol.py`. They may use `secrets` and the sandbox, and
know nothing of tasks or the ledger.
"""
