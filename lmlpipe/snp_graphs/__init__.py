"""Expanded graphs of SNPs: pairs, their union, and each SNP with the trait."""
