"""The search of pairs of SNPs for interactions, by edges."""
