"""Git's own files, read and written without its program and mostly without a library."""
