"""Rollout improvement, and the veto that is built on it."""
