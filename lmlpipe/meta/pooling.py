"""Fixed-effect estimates, tests and heterogeneity under the five genetic models."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmlpipe.association.models import EFFECTS, MODELS
from lmlpipe.association.selection import chosen_tests
from lmlpipe.association.wald import (
    LEAST_Z,
    LOG_10,
    effect_kind,
    estimate_columns,
    estimates,
    has_stand_in,
    numbers,
    wald_test,
    z_of_tail,
)
from lmlpipe.errors import InputError
from lmlpipe.io.arrow import text, text_array, to_arrow
from lmlpipe.meta.cohort import Cohort
from lmlpipe.stats.arrays import Flags, Floats, Integers
from lmlpipe.stats.tails import Z_95, chi_squared_tail

NAMES = ["snp", "chromosome", "position", "wild", "mutant"]
COUNTS = [f"{who}_{it}" for who in ("n", "controls", "cases") for it in ("ww", "wm", "mm")]
# What each model is called when the other allele is the mutant one, and its effect's sign then.
REVERSED = {
    "dominant": ("recessive", -1),
    "recessive": ("dominant", -1),
    "overdominant": ("overdominant", 1),
    "additive": ("additive", -1),
}
SINGULAR = 1e-9


class Pooled(NamedTuple):
    """(k,) chi-squared statistics of the effect and of its heterogeneity, with their df."""

    statistic: Floats
    df: Integers
    cochran_q: Floats
    cochran_df: Integers


def columns_to_read(cohorts: Sequence[Cohort]) -> list[str]:
    needed = [*NAMES, "n", "n_additive", "maf", *COUNTS[:3], "correlation_wm_mm"]
    needed += [name for it in EFFECTS for name in estimate_columns(cohorts[0].columns, it)]
    needed += [f"{prefix}_{model}" for prefix in ("neg_log10_p", "test") for model in MODELS]
    for cohort in cohorts:
        if absent := [name for name in needed if name not in cohort.columns]:
            raise InputError(
                f"{cohort.association} has no column {absent[0]}. Run the study again."
            )
    optional = ["info", *COUNTS[3:], *(it for it in cohorts[0].columns if it.startswith("stand_"))]
    return needed + [name for name in optional if all(name in it.columns for it in cohorts)]


def sums(groups: Integers, values: Floats | Flags | Integers) -> Floats:
    return np.bincount(groups, values).astype(np.float64, copy=False)


def oriented(records: pa.Table, turned: Flags) -> dict[str, tuple[Floats, Floats]]:
    """Each one-effect model's effects and standard errors; where `turned`, of the other allele."""
    tests = {model: wald_test(records, model) for model in REVERSED}
    return {
        model: (
            np.where(turned, sign * tests[other].beta, tests[model].beta),
            np.where(turned, tests[other].se, tests[model].se),
        )
        for model, (other, sign) in REVERSED.items()
    }


def pool(beta: Floats, se: Floats, groups: Integers) -> tuple[Floats, Floats, Pooled]:
    """Each group's inverse-variance mean and its standard error. NaN is no estimate."""
    known = np.isfinite(beta + se)
    beta, weights = np.where(known, beta, 0), np.where(known, se**-2.0, 0)
    total, count = sums(groups, weights), sums(groups, known).astype(np.int64)
    total[count == 0] = np.nan
    mean = sums(groups, weights * beta) / total
    cochran_q = sums(groups, weights * (beta - mean[groups]) ** 2)
    return (
        mean,
        1 / np.sqrt(total),
        Pooled(mean**2 * total, np.minimum(count, 1), cochran_q, count - 1),
    )


def towards_minor(records: pa.Table, variants: Integers, swapped: Flags) -> tuple[Flags, Floats]:
    """Whether each record's alleles must be turned for the pooled minor one, and its frequency."""
    maf, alleles = numbers(records, "maf"), numbers(records, "n") + numbers(records, "n_additive")
    copies = sums(variants, np.where(swapped, 1 - maf, maf) * alleles)
    frequency = copies / sums(variants, alleles)
    return swapped ^ (frequency > 0.5)[variants], np.minimum(frequency, 1 - frequency)


def pooled_table(
    records: pa.Table,
    cohorts: Integers,
    variants: Integers,
    turned: Flags,
    maf: Floats,
    count: int,
    model: str,
) -> pa.Table:
    """Rows of the combined `association.parquet`, from records that are sorted by variant."""
    firsts = np.flatnonzero(np.diff(variants, prepend=-1))
    effects, correlation, dominance, codominant = _codominant(records, variants, turned)
    tests, single = [codominant], oriented(records, turned)
    for name, (beta, se) in single.items():
        beta, se, test = pool(beta, se, variants)
        effects[name] = beta, se
        tests.append(test)
    statistic, df, cochran_q, cochran_df = (np.column_stack(it) for it in zip(*tests, strict=True))
    tails, differences = chi_squared_tail(statistic, df), chi_squared_tail(cochran_q, cochran_df)

    def total(values: Floats) -> Integers:
        return sums(variants, values).astype(np.int64)

    sizes = numbers(records, "n_additive")
    counts = {"n": total(numbers(records, "n")), "n_additive": total(sizes)}
    for name in (it for it in COUNTS if it in records.column_names):
        mirror = name[:-2] + {"ww": "mm", "wm": "wm", "mm": "ww"}[name[-2:]]
        counts[name] = total(np.where(turned, numbers(records, mirror), numbers(records, name)))
    genotypes = np.column_stack([counts[name] for name in COUNTS[:3]])
    chosen, selecting = chosen_tests(tails, genotypes, model, False)

    named, is_turned = records.select(NAMES).take(to_arrow(firsts)), to_arrow(turned[firsts])
    columns: dict[str, Any] = {name: named[name] for name in NAMES[:3]}
    columns["wild"] = pc.if_else(is_turned, named["mutant"], named["wild"])
    columns["mutant"] = pc.if_else(is_turned, named["wild"], named["mutant"])
    columns |= {"n": counts["n"], "neg_log10_p": selecting}
    columns["model"] = text_array(MODELS).take(to_arrow(chosen))
    method = pa.repeat(text("fixed effect"), len(firsts))
    columns |= {"test": method, "maf": maf} | counts
    if "info" in records.column_names:
        columns["info"] = sums(variants, numbers(records, "info") * sizes) / total(sizes)
    columns |= {f"neg_log10_p_{name}": it for name, it in zip(MODELS, tails.T, strict=True)}
    columns["neg_log10_p_dominance"] = chi_squared_tail(dominance, 1)
    columns |= {f"test_{name}": method for name in MODELS}
    kind = effect_kind(records.column_names)
    for name, (beta, se) in effects.items():
        figures = {kind: beta, "ci_lower": beta - Z_95 * se, "ci_upper": beta + Z_95 * se}
        for prefix, values in figures.items():
            columns[f"{prefix}_{name}"] = on_scale(values, kind).astype(np.float32)
        columns[f"se_{name}"] = se.astype(np.float32)
    columns["correlation_wm_mm"] = correlation.astype(np.float32)

    columns["cohorts"] = np.bincount(variants)
    signs = np.full((len(firsts), count), ord("?"), np.uint8)
    beta = single["additive"][0]
    signs[variants, cohorts] = np.select([beta > 0, beta < 0, beta == 0], list(b"+-0"), ord("?"))
    columns["direction"] = pa.array(signs.view(f"S{count}")[:, 0]).cast(pa.string())
    with np.errstate(divide="ignore", invalid="ignore"):
        i_squared = np.where(cochran_df > 0, np.maximum(1 - cochran_df / cochran_q, 0), np.nan)
    cochran_q = np.where(cochran_df > 0, cochran_q, np.nan)
    for name, values in {"q": cochran_q, "i2": i_squared, "neg_log10_p": differences}.items():
        values = values.astype(np.float32)
        columns[f"heterogeneity_{name}"] = values[np.arange(len(chosen)), chosen]
        columns |= {f"heterogeneity_{name}_{it}": values[:, at] for at, it in enumerate(MODELS)}
    return pa.table(
        {name: to_arrow(it) if isinstance(it, np.ndarray) else it for name, it in columns.items()}
    )


def on_scale(effect: Floats, kind: str) -> Floats:
    """A beta as it is, and a log ratio as the ratio."""
    with np.errstate(over="ignore"):
        return effect if kind == "beta" else np.exp(np.minimum(effect, 88))


def _codominant(
    records: pa.Table, variants: Integers, turned: Flags
) -> tuple[dict[str, tuple[Floats, Floats]], Floats, Floats, Pooled]:
    """The effects of WM and MM, their correlation, the statistic of dominance, and the test.

    Scores and information are summed, so that a cohort which lacks a genotype adds what it has.
    """
    score, (wm_wm, wm_mm, mm_mm), own_statistic, own_df = _information(records)
    # Against MM, the effect of WM is wm - mm, and that of WW is -mm.
    score[1] = np.where(turned, -score[0] - score[1], score[1])
    wm_mm, mm_mm = np.where(turned, [-wm_wm - wm_mm, wm_wm + 2 * wm_mm + mm_mm], [wm_mm, mm_mm])
    u, v, a, b, c = (sums(variants, it) for it in (*score, wm_wm, wm_mm, mm_mm))
    is_full = a * c - b**2 > SINGULAR * a * c
    df = np.add(is_full, a + c > 0, dtype=np.int64)
    with np.errstate(divide="ignore", invalid="ignore"):
        determinant = np.where(is_full, a * c - b**2, np.nan)
        wm, mm = (c * u - b * v) / determinant, (a * v - b * u) / determinant
        statistic = np.where(is_full, u * wm + v * mm, (u**2 + v**2) / (a + c))
        dominance = (wm - mm / 2) ** 2 * determinant / (c + b + a / 4)
        effects = {
            name: (
                np.where((other == 0) & (own > 0), score / own, effect),
                np.where((other == 0) & (own > 0), 1 / own, other / determinant) ** 0.5,
            )
            for name, effect, score, own, other in (("wm", wm, u, a, c), ("mm", mm, v, c, a))
        }
        correlation = np.where(is_full, -b / np.sqrt(a * c), np.nan)
    cochran_q = np.maximum(sums(variants, own_statistic) - statistic, 0)
    cochran_df = sums(variants, own_df).astype(np.int64) - df
    return effects, correlation, dominance, Pooled(statistic, df, cochran_q, cochran_df)


def _information(records: pa.Table) -> tuple[Floats, Floats, Floats, Integers]:
    """Each record's (2, k) score, (3, k) information, statistic and df.

    The information is scaled so that the two effects imply the cohort's own p-value.
    """
    beta, se = np.stack([estimates(records, name) for name in ("wm", "mm")], axis=1)
    tails, correlation = (
        numbers(records, it) for it in ("neg_log10_p_codominant", "correlation_wm_mm")
    )
    known = np.isfinite(beta + se + tails) & (se > 0)
    known &= (known.sum(axis=0) == 1) | (np.abs(correlation) < 1)
    df = known.sum(axis=0)
    beta, (wm, mm) = np.where(known, beta, 0), 1 / np.where(known, se, np.inf)
    correlation = np.where(df == 2, correlation, 0)
    information = np.array([wm**2, -correlation * wm * mm, mm**2]) / (1 - correlation**2)
    score = information[:2] * beta[0] + information[1:] * beta[1]
    statistic, implied = (score * beta).sum(axis=0), 2 * LOG_10 * tails
    implied[df == 1] = z_of_tail(tails[df == 1]) ** 2
    # With one effect of a test that had two, the p-value says nothing of that effect.
    observed = sum(numbers(records, name) > 0 for name in COUNTS[:3])
    scaled = (df >= observed - 1) & (np.minimum(statistic, implied) > LEAST_Z**2)
    scaled &= ~(has_stand_in(records, "wm") | has_stand_in(records, "mm"))
    scale = np.divide(implied, statistic, out=np.ones(len(df)), where=scaled)
    return score * scale, information * scale, statistic * scale, df
