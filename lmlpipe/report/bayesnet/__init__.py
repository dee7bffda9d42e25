"""The page of a Bayesian network."""
