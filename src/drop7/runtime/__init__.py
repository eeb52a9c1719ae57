"""Threads, cancellation, signals and the lifetime of child processes."""
