"""Loaded first by the workers of a private Ray, which go on to import a million objects."""

import gc

gc.set_threshold(100_000)
