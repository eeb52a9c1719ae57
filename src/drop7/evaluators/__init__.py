"""Leaves: functions that value a batch of positions, in points."""
