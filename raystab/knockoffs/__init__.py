"""Models of X, samplers, groups, diagnostics and blinding. Nothing here sees y."""
