"""External code as policies and leaves: users' Python functions, and programs that speak D7P."""
