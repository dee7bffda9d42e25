"""The table of a SNP under each genetic model, as candidate-gene papers print it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.association import models
from lmlpipe.association.null_model import NullModel
from lmlpipe.genotypes.labels import genotype_labels
from lmlpipe.signals.coding import Calls, coded
from lmlpipe.signals.regression import Test
from lmlpipe.signals.scanned import Scanned
from lmlpipe.signals.tables import effect_name, genetic_model_columns, table
from lmlpipe.stats.arrays import Flags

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
    both_sexes, rows = scanned.with_males(), []
    for at, result in zip(results.index, results.to_dict("records"), strict=True):
        calls, with_males = (
            np.where(scanned.null.tested, each.calls(np.array([at]))[0], np.int8(-1))
            for each in (scanned, both_sexes)
        )
        if not result["n"]:  # On X with no females, the scan has only the additive test.
            calls[:] = -1
        fit = None
        if not scanned.is_mixed:
            fit = scanned.regression(result["chromosome"]).fit(known=calls >= 0)
        lines: list[dict[str, Any]] = []
        for model in models.MODELS:
            own = with_males if model == "additive" else calls
            # The AICs of different samples could not be compared.
            test = fit.test(coded(own, model)) if fit and (own == calls).all() else None
            lines += _rows(scanned.null, own, model, result, test, levels)
        rows += sorted(lines, key=lambda line: line["outcome"])
    return table(rows, genetic_model_columns(bool(levels)))


def _rows(
    null: NullModel,
    calls: Calls,
    model: str,
    result: Mapping[Any, Any],
    test: Test | None,
    levels: Sequence[str],
) -> Iterator[dict[str, Any]]:
    wm, ww, mm = genotype_labels(result["wild"], result["mutant"])
    names = effect_name(bool(levels)), "ci_lower", "ci_upper"
    # Far from the threshold the scan keeps a score test, whose effects are only a first step.
    exact = test if result[f"test_{model}"] == "score" else None
    for outcome, (at, (counts, effect)) in product(range(null.outcomes), enumerate(ROWS[model])):
        genotype, inside = "+".join((ww, wm, mm)[count] for count in counts), np.isin(calls, counts)
        if effect is None:
            figures = [float(bool(levels)), math.nan, math.nan]
        elif exact:
            term = max(at - 1, 0), outcome
            with np.errstate(over="ignore"):
                figures = list(np.exp(exact.effects[term] + exact.margins[term] * np.r_[0, -1, 1]))
        else:
            suffix = f"_{levels[outcome + 1]}" if len(levels) > 2 else ""
            figures = [result.get(f"{name}_{effect}{suffix}", math.nan) for name in names]
        yield {
            "snp": result["snp"],
            "outcome": outcome,
            "model": model,
            "genotype": f"per {result['mutant']}" if model == "additive" else genotype,
            "n": inside.sum(),
            **_trait(null, inside, calls >= 0, levels, outcome + 1),
            **dict(zip(names, figures, strict=True)),
            "neg_log10_p": exact.neg_log10_p if exact else result[f"neg_log10_p_{model}"],
            "aic": test.aic if test else math.nan,
        }


def _trait(
    null: NullModel, inside: Flags, called: Flags, levels: Sequence[str], case: int
) -> dict[str, Any]:
    """The mean of the samples `inside`, or their controls and cases among those `called`."""
    if not levels:
        values = pd.Series(null.measured[inside])
        return {"mean": values.mean(), "se": values.sem()}
    figures: dict[str, Any] = {"level": levels[case]}
    for name, level in ("controls", 0), ("cases", case):
        own = inside[(null.phenotype == level) & called]
        figures |= {name: own.sum(), f"{name}_share": own.mean() if len(own) else math.nan}
    return figures
