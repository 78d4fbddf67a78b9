"""A stack as CPU kernels, which keep a few nets in the cache for a whole epoch."""
