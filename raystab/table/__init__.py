"""From files and DataFrames to typed columns, an outcome and covariates."""
