"""The sample checks as the tables and the summary that a run writes."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.io.arrow import text_array, to_arrow
from lmlpipe.qc.sample_checks import LIMITS, SampleChecks
from lmlpipe.samples.joining import NO_GENOTYPES
from lmlpipe.stats.arrays import Flags, Floats
from lmlpipe.structure.relatives import FIRST_DEGREE, SECOND_DEGREE
from lmlpipe.structure.result import Coverage

RELATIONS = ("distant", "second degree", "first degree", "duplicate")
# Recorded relatives are doubted if they show less than this share of the kinship expected.
DOUBTFUL = 0.35
# So many of the wrong sex point to a sheet that is out of step with the genotypes.
MANY_WRONG = 0.1
UNCHECKED = {
    Coverage.FEW_SNPS: "There are too few SNPs across the genome, so ancestry could not be checked,"
    " nor relatedness.",
    Coverage.FEW_SAMPLES: "There are too few samples, so ancestry could not be checked, nor "
    "relatedness.",
    Coverage.PARTIAL: "The SNPs lie on few chromosomes, so ancestry and kinship are rough, and no "
    "sample is left out as an outlier or a duplicate.",
}


def sample_table(
    checks: SampleChecks, genotypes: Genotypes, excluded: Mapping[str, str] = {}
) -> pa.Table:
    """`sample_qc.tsv`. Samples `excluded` before the checks come last, with only their reason."""
    ids, measures, structure = genotypes.ids, checks.measures, checks.structure
    reasons, kept = checks.reasons(), checks.kept_copies(np.ones(len(ids), bool)).tolist()
    figures = ("call_rate", "inbreeding", "inbreeding_given_ancestry", "x_inbreeding")
    recorded = True if genotypes.sex_inferred is None else ~genotypes.sex_inferred
    checked = pa.table(
        {
            "id": text_array(ids),
            **{name: _rounded(measures[name]) for name in figures},
            "sex_recorded": _sexes(
                genotypes, genotypes.females & recorded, genotypes.males & recorded
            ),
            "sex_inferred": _sexes(
                genotypes, measures["inferred_female"], measures["inferred_male"]
            ),
            "relatives": to_arrow(structure.relatives.counts(len(ids))),
            "unrelated": to_arrow(structure.unrelated),
            "failed": text_array([reasons.get(at) for at in range(len(ids))]),
            "duplicate_of": text_array([ids[k] if k != at else None for at, k in enumerate(kept)]),
            **{f"PC{at}": _rounded(pc) for at, pc in enumerate(structure.pcs.T, 1)},
        }
    )
    others = {name: why for name, why in excluded.items() if why != NO_GENOTYPES}
    unchecked = pa.table({"id": text_array([*others]), "failed": text_array([*others.values()])})
    return pa.concat_tables([checked, unchecked], promote_options="default")


def relatives_table(checks: SampleChecks, genotypes: Genotypes) -> pa.Table:
    """`relatives.tsv`."""
    pairs, ids = checks.structure.relatives, text_array(genotypes.ids)
    first, degrees = checks.measures["identical_to"], [SECOND_DEGREE, FIRST_DEGREE]
    relations = np.where(first[pairs.a] == first[pairs.b], 3, np.digitize(pairs.kinship, degrees))
    return pa.table(
        {
            "id_a": ids.take(to_arrow(pairs.a)),
            "id_b": ids.take(to_arrow(pairs.b)),
            "kinship": _rounded(pairs.kinship),
            "pedigree_kinship": to_arrow(pairs.pedigree),
            "relation": text_array(RELATIONS).take(to_arrow(relations)),
        }
    )


def summary(checks: SampleChecks, genotypes: Genotypes) -> dict[str, Any]:
    structure, samples = checks.structure, len(genotypes)
    limits = {name: float(checks.limits[name]) or None for name in LIMITS.names or ()}
    return {
        "coverage": structure.coverage,
        "samples": samples,
        "markers": len(structure.markers),
        "pruned_markers": structure.pruned.sum(),
        "eigenvalues": structure.eigenvalues,
        "variance_explained": structure.variance_explained,
        "ancestry_pcs": structure.ancestry_pcs,
        "inbred": structure.inbred,
        "related_pairs": len(structure.relatives),
        "unrelated": structure.unrelated.sum(),
        "duplicates": samples - len(np.unique(checks.measures["copy_of"])),
        "failed": dict(Counter(checks.reasons().values())),
        "limits": limits,
        "notes": _notes(checks, genotypes),
    }


def _notes(checks: SampleChecks, genotypes: Genotypes) -> list[str]:
    structure, measures = checks.structure, checks.measures
    notes = [UNCHECKED[structure.coverage]] if structure.coverage in UNCHECKED else []
    if structure.inbred:
        notes.append(
            "The samples are inbred lines, so none is left out as an outlier or a duplicate, or "
            "for its sex."
        )
    pairs = structure.relatives
    if doubted := np.count_nonzero((pairs.pedigree >= 0.25) & (pairs.kinship < DOUBTFUL * 0.25)):
        notes.append(
            f"{doubted:,} pairs that the recorded parents make first-degree relatives are not so "
            "by their genotypes; see relatives.tsv."
        )
    females, males = measures["inferred_female"], measures["inferred_male"]
    wrong = np.count_nonzero(genotypes.females & males | genotypes.males & females)
    compared = np.count_nonzero((genotypes.females | genotypes.males) & (females | males))
    if wrong > max(2, MANY_WRONG * compared):
        notes.append(
            f"X contradicts the recorded sex in {wrong:,} of {compared:,} samples. Check that "
            "the sample sheet is in step with the genotypes: if not, the others are wrong too."
        )
    return notes


def _rounded(values: Floats) -> pa.Array:
    return to_arrow(values.round(6))


def _sexes(genotypes: Genotypes, females: Flags, males: Flags) -> pa.Array:
    return text_array([None, *genotypes.sex_words[1:]]).take(to_arrow(females + 2 * males))
