"""Single files of a copy, for programs and editors."""
