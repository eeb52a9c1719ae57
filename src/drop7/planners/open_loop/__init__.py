"""Beam search over open-loop plans, and its determinized variant."""
