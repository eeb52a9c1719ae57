"""Execution of an experiment on a Dask cluster."""
