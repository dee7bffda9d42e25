"""Hard calls from dosages and probabilities. The uncertain ones become missing."""

import numpy as np
from numpy.typing import NDArray

from lmlpipe.genotypes.packing import calls_of_copies
from lmlpipe.stats.arrays import Flags

# Files hold rounded values, and 0.9 in single precision lies below 0.9.
ROUNDING = 1e-4


def call_dosages(
    dosages: NDArray[np.floating], certainty: float
) -> tuple[NDArray[np.uint8], Flags]:
    """Two-bit codes from dosages of allele1, and which are missing only for being uncertain.

    A dosage must lie within `1 - certainty` of 0, 1 or 2. NaN or a negative one is missing.
    """
    present = dosages >= 0
    nearest = np.rint(np.fmin(np.fmax(dosages, 0), 2))
    sure = present & (np.abs(dosages - nearest) <= 1 - certainty + ROUNDING)
    return calls_of_copies(nearest.astype(np.uint8), ~sure), present & ~sure


def call_probabilities(
    probabilities: NDArray[np.floating], certainty: float
) -> tuple[NDArray[np.uint8], Flags]:
    """Like `call_dosages`, from the (n, 3) probabilities of 0, 1 and 2 copies of allele1.

    The likeliest genotype must have at least the probability `certainty`.
    """
    none, one, two = np.ascontiguousarray(probabilities.T)
    best = np.maximum(np.maximum(none, one), two)
    present = best > 0
    is_one, is_two = one == best, two == best
    tied = (is_one & is_two) | ((none == best) & (is_one | is_two))
    sure = present & ~tied & (best >= certainty - ROUNDING)
    copies = is_one.view(np.uint8) + np.uint8(2) * is_two
    return calls_of_copies(copies, ~sure), present & ~sure


def haploid_as_diploid(probabilities: NDArray[np.floating]) -> NDArray[np.floating]:
    """The (n, 2) probabilities of one allele as those of its homozygote among three genotypes."""
    return np.insert(probabilities[:, :2], 1, 0, axis=1)
