"""Reports, charts and tables of saved runs."""
