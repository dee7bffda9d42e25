"""Expanded graphs given covariates."""
