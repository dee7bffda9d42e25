"""The table of a SNP under each genetic model, as candidate-gene papers print it."""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.association import models
from lmlpipe.genotypes.labels import genotype_labels
from lmlpipe.model.description import Adjustment
from lmlpipe.samples.trait import Trait
from lmlpipe.signals.coding import coded
from lmlpipe.signals.scanned import Scanned
from lmlpipe.signals.tables import genetic_model_columns, table
from lmlpipe.stats.arrays import Counts, Flags

# Each model's rows: their numbers of minor alleles, and their effect in the scan's columns.
ROWS: dict[str, list[tuple[list[int], str | None]]] = {
    "codominant": [([0], None), ([1], "wm"), ([2], "mm")],
    "dominant": [([0], None), ([1, 2], "dominant")],
    "recessive": [([0, 1], None), ([2], "recessive")],
    "overdominant": [([0, 2], None), ([1], "overdominant")],
    "additive": [([0, 1, 2], "additive")],
}


def genetic_models(scanned: Scanned, results: pd.DataFrame) -> pd.DataFrame:
    """For these rows of `association.parquet`, indexed by row, whose tests and effects it repeats.

    The counts are of the likeliest genotypes.
    """
    trait, found = scanned.null.trait, {}
    mixed = scanned.null.description.adjustment is Adjustment.MIXED
    for at, result in results.sort_index().to_dict("index").items():
        calls, terms = scanned.calls([at])[0], scanned.terms([at])[0]
        lines, fit = [], None if mixed else scanned.fit(at)
        for model in models.MODELS:
            aic = fit.given(coded(terms, model)).aic if fit else math.nan
            aic = aic if math.isfinite(result[f"neg_log10_p_{model}"]) else math.nan
            lines += [line | {"aic": aic} for line in _rows(trait, calls, model, result)]
        found[at] = sorted(lines, key=lambda line: line["outcome"])
    rows = [line for at in results.index for line in found[at]]
    return table(rows, genetic_model_columns(trait.effect))


def _rows(
    trait: Trait, calls: Counts, model: str, result: Mapping[Any, Any]
) -> Iterator[dict[str, Any]]:
    wm, ww, mm = genotype_labels(result["wild"], result["mutant"])
    names, levels = (trait.effect, "ci_lower", "ci_upper"), trait.levels
    for level, (counts, effect) in product(range(1, max(len(levels), 2)), ROWS[model]):
        genotype, inside = "+".join((ww, wm, mm)[count] for count in counts), np.isin(calls, counts)
        figures = [float(bool(levels)), math.nan, math.nan]
        if effect is not None:
            suffix = f"_{levels[level]}" if trait.outcomes > 1 else ""
            figures = [result.get(f"{name}_{effect}{suffix}", math.nan) for name in names]
        yield {
            "snp": result["snp"],
            "outcome": level,
            "model": model,
            "genotype": f"per {result['mutant']}" if model == "additive" else genotype,
            "n": inside.sum(),
            **_trait(trait, inside, calls >= 0, level),
            **dict(zip(names, figures, strict=True)),
            "neg_log10_p": result[f"neg_log10_p_{model}"],
        }


def _trait(trait: Trait, inside: Flags, called: Flags, case: int) -> dict[str, Any]:
    """The mean of the samples `inside`, or their controls and cases among those `called`."""
    if not trait.levels:
        values = pd.Series(trait.phenotype.values[inside])
        return {"mean": values.mean(), "se": values.sem()}
    figures: dict[str, Any] = {"level": trait.levels[case]}
    for name, level in ("controls", 0), ("cases", case):
        own = inside[(trait.phenotype.values == level) & called]
        figures |= {name: own.sum(), f"{name}_share": own.mean() if len(own) else math.nan}
    return figures
