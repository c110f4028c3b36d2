"""From bytes to an outline. Only the worker process imports this: grammars can crash."""
