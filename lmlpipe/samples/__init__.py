"""The samples' IDs and sex, their traits and covariates."""
