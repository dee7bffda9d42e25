"""The table of a SNP under each genetic model, as candidate-gene papers print it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.association import models
from lmlpipe.genotypes.labels import genotype_labels
from lmlpipe.signals.coding import Calls, coded
from lmlpipe.signals.scanned import Scanned
from lmlpipe.signals.tables import effect_name, genetic_model_columns, table

# Each model's rows: their numbers of minor alleles, and their effect in the scan's columns.
ROWS: dict[str, list[tuple[list[int], str | None]]] = {
    "codominant": [([0], None), ([1], "wm"), ([2], "mm")],
    "dominant": [([0], None), ([1, 2], "dominant")],
    "recessive": [([0, 1], None), ([2], "recessive")],
    "overdominant": [([0, 2], None), ([1], "overdominant")],
    "additive": [([0, 1, 2], "additive")],
}


def genetic_models(scanned: Scanned, results: pd.DataFrame, levels: Sequence[str]) -> pd.DataFrame:
    """For these rows of `association.parquet`, indexed by row, whose tests and effects it repeats.

    `levels` is empty for a quantitative trait.
    """
    rows = [
        row
        for at, result in zip(results.index, results.to_dict("records"), strict=True)
        for row in _rows(scanned, scanned.calls(np.array([at]))[0], result, levels)
    ]
    return table(rows, genetic_model_columns(bool(levels)))


def _rows(
    scanned: Scanned, calls: Calls, result: Mapping[Any, Any], levels: Sequence[str]
) -> Iterator[dict[str, Any]]:
    null, name = scanned.null, effect_name(bool(levels))
    calls = np.where(null.tested, calls, np.int8(-1))
    wm, ww, mm = genotype_labels(result["wild"], result["mutant"])
    aic = dict.fromkeys(models.MODELS, math.nan)
    if not scanned.is_mixed:
        fit = scanned.regression(result["chromosome"]).fit(known=calls >= 0)
        aic = {model: fit.test(coded(calls, model)).aic for model in models.MODELS}
    for outcome in range(1, null.outcomes + 1):
        suffix = f"_{levels[outcome]}" if len(levels) > 2 else ""
        for model, lines in ROWS.items():
            for counts, effect in lines:
                genotype = "+".join((ww, wm, mm)[count] for count in counts)
                inside = np.isin(calls, counts)
                row = {
                    "snp": result["snp"],
                    "model": model,
                    "genotype": f"per {result['mutant']}" if model == "additive" else genotype,
                    "n": inside.sum(),
                    name: float(bool(levels)),
                    "neg_log10_p": result[f"neg_log10_p_{model}"],
                    "aic": aic[model],
                }
                for column in (name, "ci_lower", "ci_upper") if effect else ():
                    row[column] = result.get(f"{column}_{effect}{suffix}", math.nan)
                if levels:
                    row["level"] = levels[outcome]
                    for column, level in ("controls", 0), ("cases", outcome):
                        own = (null.phenotype == level) & (calls >= 0)
                        row[column] = (own & inside).sum()
                        row[f"{column}_share"] = row[column] / own.sum() if own.any() else math.nan
                else:
                    values = pd.Series(null.measured[inside])
                    row |= {"mean": values.mean(), "se": values.sem()}
                yield row
