"""The pairs of selected SNPs, and what can be said of each."""
