"""The rules as Python objects: positions, outcomes and games."""
