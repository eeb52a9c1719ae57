"""Orchestration of comparisons and studies."""
