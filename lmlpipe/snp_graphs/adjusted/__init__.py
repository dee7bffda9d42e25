"""Expanded graphs given covariates, by score tests on the residuals of each variable."""
