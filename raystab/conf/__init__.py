"""The ready configurations."""
