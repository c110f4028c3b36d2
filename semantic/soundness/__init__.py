"""What is wrong with a file that its grammar accepts. Only the worker process imports this."""
