"""Which samples the mixed model holds together."""

import numpy as np

from lmlpipe.stats.arrays import Flags, Floats, Integers
from lmlpipe.structure.mixed_blocks import family_labels
from lmlpipe.structure.result import Structure

# Relatives are modelled if they could inflate the statistics of a fully heritable trait by this.
LEAST_INFLATION = 0.01
# The same for those that no block holds together; allowing for them costs power.
LEAST_INFLATION_CUT = 0.1
# One block holds everyone, if it is needed, up to this many samples. It costs their square a SNP.
MOST_IN_ONE_BLOCK = 8000
LARGEST_FAMILY = 100


def pair_kinships(structure: Structure) -> Floats:
    relatives = structure.relatives
    return np.where(np.isnan(relatives.kinship), relatives.pedigree, relatives.kinship)


def has_families(structure: Structure) -> bool:
    return _inflation(structure) > LEAST_INFLATION


def has_fine_structure(structure: Structure) -> bool:
    samples, computed = structure.pcs.shape
    return 5 <= computed == structure.ancestry_pcs and samples <= MOST_IN_ONE_BLOCK


def block_labels(structure: Structure) -> tuple[Integers, bool]:
    """(samples,) each one's block of the kinship matrix, and whether those suffice."""
    samples, relatives = len(structure.pcs), structure.relatives
    pairs = relatives.a, relatives.b, pair_kinships(structure)
    families = family_labels(samples, *pairs, samples)
    largest = np.bincount(families).max()
    small = has_families(structure) and largest <= min(LARGEST_FAMILY, samples / 10)
    if len(structure.markers) and samples <= MOST_IN_ONE_BLOCK and (structure.inbred or not small):
        return np.zeros(samples, dtype=np.int64), True
    most = max(LARGEST_FAMILY, MOST_IN_ONE_BLOCK**2 // (2 * samples))
    labels = families if largest <= most else family_labels(samples, *pairs, most)
    cut = labels[relatives.a] != labels[relatives.b]
    return labels, not (structure.inbred or _inflation(structure, cut) > LEAST_INFLATION_CUT)


def _inflation(structure: Structure, pairs: Flags | slice = slice(None)) -> float:
    """What these related pairs add to the mean statistic of a fully heritable trait."""
    return float(8 * np.square(pair_kinships(structure)[pairs]).sum() / len(structure.pcs))
