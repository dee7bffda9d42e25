"""Lay out the scan's records as the columns that users read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lmlpipe.association import models
from lmlpipe.io.arrow import text_array, to_arrow
from lmlpipe.model.methods import METHOD_NAMES
from lmlpipe.samples.trait import Trait
from lmlpipe.stats.arrays import Floats, Integers, Records

GENOTYPE_NAMES = ("ww", "wm", "mm")
# With more levels besides the control, only the additive odds ratios get columns.
MOST_OUTCOMES_IN_FULL = 5


def association_table(
    variants: pa.Table, records: Records, chosen: Integers, tails: Floats, trait: Trait
) -> pa.Table:
    """Rows of `association.parquet`; `chosen` and `tails` are the selecting model and its value."""
    results, counts = records["results"], _by_column(records["counts"])
    methods, n = _by_column(results["method"]), counts[0] + counts[1] + counts[2]
    n += records["males"][:, 0] + records["males"][:, 1]
    columns = identity_columns(variants, records) | {
        "n": n,
        "neg_log10_p": tails,
        "model": _labels(chosen, models.MODELS),
        "test": _labels(methods[chosen, np.arange(len(chosen))], METHOD_NAMES),
        "sparse": records["sparse"].copy(),
        "note": _notes(results["notes"].copy()),
        **{name: records[name].copy() for name in ("call_rate", "maf", "info", "hwe_p")},
    }
    columns |= _named("n", GENOTYPE_NAMES, counts)
    columns["n_additive"] = n
    if trait.levels:
        controls = _by_column(records["controls"])
        columns |= _named("controls", GENOTYPE_NAMES, controls)
        columns |= _named("cases", GENOTYPE_NAMES, counts - controls)
    columns |= _named("neg_log10_p", models.MODELS, _by_column(results["neg_log10_p"]))
    columns["neg_log10_p_dominance"] = results["dominance"].copy()
    columns |= _named("test", models.MODELS, [_labels(one, METHOD_NAMES) for one in methods])
    columns |= _effect_columns(results, trait)
    arrays = [to_arrow(one) if isinstance(one, np.ndarray) else one for one in columns.values()]
    # Parquet is written twice as fast with no nulls to allow for.
    fields = [pa.field(name, one.type, False) for name, one in zip(columns, arrays, strict=True)]
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def identity_columns(variants: pa.Table, records: Records) -> dict[str, Any]:
    """Each SNP's name, place and alleles."""
    wild_first = to_arrow(records["location"]["wild_is_allele1"].copy())
    return {
        "snp": variants["snp"],
        "chromosome": variants["chromosome"],
        "position": variants["position"],
        "wild": pc.if_else(wild_first, variants["allele1"], variants["allele2"]),
        "mutant": pc.if_else(wild_first, variants["allele2"], variants["allele1"]),
    }


def _effect_columns(results: Records, trait: Trait) -> dict[str, Any]:
    effects, errors = _by_column(results["effect"]), _by_column(results["error"])
    margins = errors * _by_column(results["quantile"])[:, None]
    values, suffixes = [effects, effects - margins, effects + margins], [""]
    if trait.levels:
        with np.errstate(over="ignore"):
            values = [np.exp(value, out=value) for value in values]
        if trait.outcomes > 1:
            suffixes = [f"_{level}" for level in trait.levels[1:]]
    columns, prefixes = {}, (trait.effect, "ci_lower", "ci_upper", "se")
    for outcome, suffix in enumerate(suffixes):
        for index, effect in enumerate(models.EFFECTS):
            if effect == "additive" or len(suffixes) <= MOST_OUTCOMES_IN_FULL:
                for prefix, value in zip(prefixes, (*values, errors), strict=True):
                    columns[f"{prefix}_{effect}{suffix}"] = value[index, outcome]
    if effects.shape[1] > len(suffixes):
        columns |= _named("ranked_beta", models.EFFECTS, effects[:, 1])
        columns |= _named("ranked_se", models.EFFECTS, errors[:, 1])
    if trait.outcomes == 1:
        columns["correlation_wm_mm"] = results["correlation"].copy()
    if trait.outcomes == 1 and trait.levels:
        beta, se = _by_column(results["stand_in"])
        columns |= _named("stand_in", models.EFFECTS, beta)
        columns |= _named("stand_in_se", models.EFFECTS, se)
    return columns


def _by_column(values: NDArray[Any]) -> NDArray[Any]:
    return np.moveaxis(values, 0, -1).copy()


def _named(prefix: str, names: Sequence[str], columns: Any) -> dict[str, Any]:
    return {f"{prefix}_{name}": column for name, column in zip(names, columns, strict=True)}


def _labels(codes: NDArray[Any], names: Sequence[str]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(to_arrow(codes.astype(np.int32)), text_array(list(names)))


def _notes(flags: NDArray[np.uint8]) -> pa.Array:
    seen = np.bincount(flags, minlength=1) > 0
    texts = [
        "; ".join(text for note, text in models.NOTE_TEXTS.items() if int(combination) & note)
        for combination in np.flatnonzero(seen)
    ]
    return _labels((np.cumsum(seen) - 1)[flags], texts)
