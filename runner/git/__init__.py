"""The copy's private `.git`, and git compared and committed by meaning."""
