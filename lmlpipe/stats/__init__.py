"""Tails, false discovery rates, least squares, logit models and array types: each once."""
