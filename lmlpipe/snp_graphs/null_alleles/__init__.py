"""Alleles that the assay cannot see: deletions, and variants under a probe."""
