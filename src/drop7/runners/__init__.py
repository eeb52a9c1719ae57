"""Execution of many games with one policy."""
