"""From unblinded scores to a list: arrays in, arrays out."""
