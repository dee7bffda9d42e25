"""A kind of trait supplies its residuals, its weights and a full fit, and nothing else."""
