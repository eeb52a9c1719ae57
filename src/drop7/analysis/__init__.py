"""Measurements of policies and games."""
