"""Afterstate value models and their weights files."""
