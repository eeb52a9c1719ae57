"""Leaf evaluators that are weighted sums of hand-written features."""
