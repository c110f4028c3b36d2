"""Building a sandbox at each level, and finding out which levels work."""
