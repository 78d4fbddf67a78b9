"""Simulated designs and planted signals."""
