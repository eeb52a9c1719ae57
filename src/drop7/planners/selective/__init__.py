"""Selective expectimax: the policies fast, best and deep."""
