"""What the command did in git, compared with the base by meaning."""
