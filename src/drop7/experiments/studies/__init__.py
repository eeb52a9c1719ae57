"""Studies: TOML files of policies, grids, seeds and gates, and how they are played."""
