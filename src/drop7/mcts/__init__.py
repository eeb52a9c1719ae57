"""Monte Carlo tree search. Its searches import nothing of this package but the public `drop7.kernels`."""
