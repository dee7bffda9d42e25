"""Check the pair search and its tests by simulation. Exits with 1 if a pass mark is missed."""

from collections.abc import Iterator

import numpy as np

from lmlpipe import pair_deviances
from lmlpipe.lml.graphs import ExpandedGraph
from lmlpipe.lml.likelihood.fitting import fit_many
from lmlpipe.lml.pair_details import pair_details
from lmlpipe.lml.three_by_three.search import fitted_counts
from lmlpipe.snp_graphs.pairs.bootstrap import bootstrap_p
from lmlpipe.snp_graphs.pairs.groups import homogeneity, mantel_haenszel
from lmlpipe.snp_graphs.pairs.linkage import fit_haplotypes
from lmlpipe.snp_graphs.pairs.verdicts import is_partial
from lmlpipe.stats.tails import chi_squared_p
from tests.lml.slow_pair_fitter import haplotype_probabilities, hard_tables, slow_deviance
from validation.marks import Result, run_checks

REPLICATES = 10_000
rng = np.random.default_rng(1)


def draw(sizes, cells: np.ndarray, replicates: int = REPLICATES) -> np.ndarray:
    """(replicates, groups, 3, 3) tables from (groups, 3, 3) weights."""
    shares = cells.reshape(-1, 9) / cells.sum(axis=(1, 2))[:, None]
    tables = rng.multinomial(sizes, shares, (replicates, len(shares)))
    return tables.reshape(replicates, -1, 3, 3).astype(float)


def rejected(p_values: np.ndarray) -> float:
    return float(np.mean(p_values[~np.isnan(p_values)] < 0.05))


def exactness() -> Iterator[Result]:
    tables = hard_tables(200, seed=2)
    ours = pair_deviances(tables)
    for name, models, starts in (("DD+RR, DR+RD", (6, 9), 6), ("one edge left", (7, 14), 2)):
        slow = np.array([[slow_deviance(t, model, starts) for model in models] for t in tables])
        excess = ours[:, models] - slow
        yield f"{name}: most that SLSQP gains on 400 hard fits", excess.max(), -np.inf, 1e-5
        yield f"{name}: share where SLSQP agrees to 1e-4", np.mean(excess > -1e-4), 0.95, 1
    tables = hard_tables(10_000, seed=4)
    ours, excess = pair_deviances(tables), []
    for model in (6, 9, 7, 14):
        edges = [((0, 1 + bit // 2), (1, 1 + bit % 2)) for bit in range(4) if model >> bit & 1]
        excess.append(ours[:, model] - fit_many(tables, ExpandedGraph((3, 3), edges)).deviance)
    yield "most that the general fitter gains on 40,000 hard fits", np.nanmax(excess), -np.inf, 1e-5
    tables = hard_tables(100_000, seed=3, sizes=(8, 30, 120, 1000, 20_000, 500_000))
    transposed = [model & 9 | (model & 2) << 1 | (model & 4) >> 1 for model in range(16)]
    change = pair_deviances(tables) - pair_deviances(tables.transpose(0, 2, 1))[:, transposed]
    yield "largest change on transposing 100,000 hard tables", np.abs(change).max(), 0, 1e-4


def ordinary_ld() -> Iterator[Result]:
    for n, a, b, r in ((1000, 0.1, 0.3, 0.12), (1000, 0.3, 0.4, 0.12), (200, 0.05, 0.3, 0.25)):
        details = pair_details(draw(n, haplotype_probabilities(a, b, r))[:, 0])
        partial = is_partial(details.selection.model, details.selection.not_estimable)
        name = f"n {n}, frequencies {a} and {b}, r {r}: {partial.mean():.0%} partial, of which LD"
        yield name, 1 - rejected(fit_haplotypes(details.observed).p_value[partial]), 0.92, 0.985


def within_groups() -> Iterator[Result]:
    for name, sizes in (("12 groups of 4 to 14", rng.integers(4, 15, 12)), ("2 of 60", [60, 60])):
        a, b = rng.uniform(0.2, 0.8, (2, len(sizes)))
        statistics, df, _ = mantel_haenszel(draw(sizes, haplotype_probabilities(a, b, 0)))
        yield (
            f"within_group_p size, {name}",
            rejected(chi_squared_p(statistics, df)),
            0.035,
            0.06,
        )


def between_groups() -> Iterator[Result]:
    for groups, n, r in ((2, 25, 0), (2, 60, 0.3), (12, 14, 0), (26, 100, 0.5), (2, 2000, 0.8)):
        # Scaling WW changes allele frequencies, but no odds ratio of genotypes or of carriers.
        rows, columns = np.exp(rng.normal(0, 0.4, (2, groups, 1)) * [0, 1, 0])
        scales = rows[:, :, None] * columns[:, None, :]
        statistics, df, _ = homogeneity(draw(n, haplotype_probabilities(0.3, 0.35, r) * scales))
        p_values = chi_squared_p(statistics, df)
        name = f"{groups} groups of {n}, r {r} ({np.isnan(p_values).mean():.0%} withheld)"
        yield f"between_groups_p size, {name}", rejected(p_values), 0.02, 0.065
    statistics, df, _ = homogeneity(draw(500, haplotype_probabilities(0.3, 0.35, [0, 0.3])))
    power = rejected(chi_squared_p(statistics, df))
    yield "between_groups_p power, r 0 against 0.3 in groups of 500", power, 0.9, 1


def uncertainty() -> Iterator[Result]:
    for n in (120, 2000):
        cells = haplotype_probabilities(0.3, 0.4, 0.3)
        truth = np.log(cells[0] / np.outer(cells[0].sum(1), cells[0].sum(0)))[1:, 1:].ravel()
        details = pair_details(draw(n, cells)[:, 0])
        covered = (details.gamma_low <= truth) & (truth <= details.gamma_high)
        coverage = covered.sum() / np.isfinite(details.gamma_low).sum()
        yield f"coverage of the gamma intervals, n {n}", coverage, 0.935, 0.97
        model = 12
        tables = draw(n, fitted_counts(haplotype_probabilities(0.2, 0.3, 0.3), np.array([model])))
        tables = tables[:3000, 0]
        chi_squared = chi_squared_p(pair_deviances(tables)[:, model], np.full(len(tables), 2))
        yield f"size of the chi-squared test of RD+RR, n {n}", rejected(chi_squared), 0.01, 0.08
        p_values = np.array([bootstrap_p(table, model, 199, seed=1) for table in tables])
        yield f"size of the bootstrap test of RD+RR, n {n}", rejected(p_values), 0.03, 0.065


if __name__ == "__main__":
    run_checks(ordinary_ld, within_groups, between_groups, uncertainty, exactness)
