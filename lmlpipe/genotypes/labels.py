"""Genotypes as users read them."""

import itertools

from lmlpipe.genotypes.matrix import GENOTYPES

# The nine counts of a pair's table, row by row.
COUNT_COLUMNS = [f"n_{a}_{b}" for a, b in itertools.product(GENOTYPES, repeat=2)]


def genotype_labels(wild: str, mutant: str) -> tuple[str, str, str]:
    """WM, WW and MM in a SNP's own alleles: ("CT", "CC", "TT"), or "C/CTT" for longer ones."""
    joiner = "" if len(wild) == len(mutant) == 1 else "/"
    return wild + joiner + mutant, wild + joiner + wild, mutant + joiner + mutant
