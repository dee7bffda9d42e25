"""The maximum-likelihood fit of one model, and its uncertainty."""
