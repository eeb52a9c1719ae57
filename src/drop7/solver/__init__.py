"""The solver for games whose discs and hidden numbers are all known. It is not a policy."""
