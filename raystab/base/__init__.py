"""Errors, random streams, atomic files and other plumbing."""
