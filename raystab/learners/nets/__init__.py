"""The neural nets."""
