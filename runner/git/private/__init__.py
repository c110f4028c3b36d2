"""The copy's private `.git`, and the record of the base that it starts from."""
