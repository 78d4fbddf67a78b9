"""Simulated designs, planted signals and the papers' studies."""
