"""Descriptions of the effects, made after the selection."""
