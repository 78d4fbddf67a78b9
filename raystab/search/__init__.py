"""Trials, the pool that they fill, and its ensembles. All of it is blind."""
