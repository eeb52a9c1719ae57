"""Users' Python functions as policies and leaves."""
