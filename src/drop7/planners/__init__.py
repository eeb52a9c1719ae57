"""Policies: functions that choose a column for each of a batch of positions."""
