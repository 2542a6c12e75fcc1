"""The cascade, verdicts and metrics."""
