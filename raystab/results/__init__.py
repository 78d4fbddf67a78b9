"""A result's records, and the run folder that stores them."""
