"""File access, with no knowledge of the game."""
