"""From pooled importances to a selection."""
