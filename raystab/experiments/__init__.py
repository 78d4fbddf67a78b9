"""Simulated designs with known signals."""
