"""The page of the log-linear models."""
