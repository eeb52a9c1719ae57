"""Game files: recorded games, scripted rounds and Sequence discs."""
