"""Haplotypes of a few SNPs: their frequencies, and their tests under the null model."""
