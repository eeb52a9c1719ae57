"""Data about played games. Nothing here runs a policy."""
