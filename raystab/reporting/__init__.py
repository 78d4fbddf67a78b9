"""The terminal, plots, the HTML report and MLflow."""
