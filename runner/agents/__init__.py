"""The coding agents that cowtask knows: a module for each, behind the protocol in `protocol`."""
