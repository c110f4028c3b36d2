"""Running commands in a sandbox, and serving it while they run."""
