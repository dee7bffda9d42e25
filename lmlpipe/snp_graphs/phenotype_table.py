"""The table of each selected SNP's graph with the phenotype, pooled and adjusted."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np
import pyarrow as pa

from lmlpipe.genotypes.counting import count_snps
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.genotypes.pair_counting import read_codes
from lmlpipe.io.arrow import text_array, to_arrow, to_numpy
from lmlpipe.lml import criterion
from lmlpipe.lml.two_way import edge_gammas
from lmlpipe.samples.trait import Trait
from lmlpipe.snp_graphs.adjusted.phenotype import PhenotypeFit
from lmlpipe.snp_graphs.phenotype import inheritance_p_values, phenotype_graphs, seconds_per_snp
from lmlpipe.stats.arrays import Flags, Floats

COPIED = ["snp", "chromosome", "position", "wild", "mutant"]
SECONDS_FOR_SEARCHES = 300  # as `seconds_per_snp` estimates them


class PhenotypeVerdict(StrEnum):
    """The adjusted graph in a few words. A SNP gets the first that applies."""

    QUANTITATIVE = "no graph: the phenotype is quantitative, and a graph needs levels"
    NOT_SEARCHED = "no graph: beyond the limit on SNPs for a phenotype with this many levels"
    NO_MODEL = "no graph: only one genotype or one phenotype level is observed"
    CONFOUNDED = "no adjusted graph: the covariates leave too little variation"
    POOLED_ONLY = "no association detected after adjustment"
    NOT_DETECTED = "no association detected"
    TWO_GENOTYPES = "associated; only two genotypes are observed"
    D_ONLY = "associated through WW (D); none detected for MM (R)"
    R_ONLY = "associated through MM (R); none detected for WW (D)"
    SOME_LEVELS = "associated through WW (D) and MM (R) at some levels"
    BOTH = "associated through WW (D) and MM (R)"


def affordable(neg_log10_p: Floats, levels: int) -> Flags:
    """The SNPs to search: the most associated, and none for a quantitative phenotype."""
    limit = int(SECONDS_FOR_SEARCHES / seconds_per_snp(levels)) if levels else 0
    searched = np.zeros(len(neg_log10_p), dtype=bool)
    searched[np.argsort(-neg_log10_p, kind="stable")[:limit]] = True
    return searched


def graph_table(
    genotypes: Genotypes, trait: Trait, fit: PhenotypeFit | None, snps: pa.Table, searched: Flags
) -> pa.Table:
    """A row for each of `snps`. `fit` is None for a quantitative phenotype."""
    tables, levels = _tables(genotypes, trait, snps), trait.levels
    graphs = phenotype_graphs(tables * searched[:, None, None])
    n, df = tables.sum(axis=(1, 2)), graphs.missing.sum(axis=(1, 2))
    has_graph = ~np.isnan(graphs.deviance)
    edges = np.array([f"{level}:{vertex}" for level in levels[1:] for vertex in "DR"], dtype=object)

    def named(flags: Flags, if_none: str | None, given: Flags = has_graph) -> pa.Array:
        rows = zip(flags.reshape(len(flags), len(edges)), given, strict=True)
        return text_array([("+".join(edges[row]) or if_none) if has else None for row, has in rows])

    missing, estimable = graphs.missing.copy(), graphs.estimable.copy()
    tails, gammas = np.full(len(snps), np.nan), np.full((3, *missing.shape), np.nan)
    if fit and has_graph.any():
        rows, shape = np.flatnonzero(has_graph), (-1, *missing.shape[1:])
        chosen = snps.take(to_arrow(rows))
        found = fit.graphs(
            lambda part: read_codes(genotypes, chosen[part]),
            tables[rows],
            estimable[rows].reshape(len(rows), -1),
        )
        tails[rows] = found.neg_log10_p
        for into, values in zip(
            gammas, (found.gamma, found.gamma_low, found.gamma_high), strict=True
        ):
            into[rows] = values.reshape(shape)
        # With nothing to adjust for, the likelihood's own choice stands.
        if fit.adjusts:
            missing[rows], estimable[rows] = (
                found.missing.reshape(shape),
                found.estimable.reshape(shape),
            )

    d, r = (estimable & ~missing).max(axis=1, initial=False).T
    has_adjusted = estimable.sum(axis=(1, 2)) > 0
    applies = {
        PhenotypeVerdict.QUANTITATIVE: np.full(len(snps), not levels),
        PhenotypeVerdict.NOT_SEARCHED: ~searched,
        PhenotypeVerdict.NO_MODEL: ~has_graph,
        PhenotypeVerdict.CONFOUNDED: ~has_adjusted,
        PhenotypeVerdict.POOLED_ONLY: ~d
        & ~r
        & (graphs.estimable & ~graphs.missing).any(axis=(1, 2)),
        PhenotypeVerdict.NOT_DETECTED: ~d & ~r,
        PhenotypeVerdict.TWO_GENOTYPES: ~graphs.estimable.sum(axis=1).all(axis=1),
        PhenotypeVerdict.D_ONLY: ~r,
        PhenotypeVerdict.R_ONLY: ~d,
        PhenotypeVerdict.SOME_LEVELS: missing.any(axis=(1, 2)),
        PhenotypeVerdict.BOTH: has_graph,
    }
    verdicts = np.select(list(applies.values()), range(len(applies)))
    dominant, recessive = inheritance_p_values(tables)
    columns = {
        "n": to_arrow(n.astype(np.int64)),
        "missing_edges": named(graphs.missing, "none"),
        "not_estimable": named(~graphs.estimable, None),
        "deviance": to_arrow(graphs.deviance),
        "df": pa.array(df, mask=~has_graph),
        "p_value": to_arrow(criterion.p_value(graphs.deviance, df)),
        "bic": to_arrow(criterion.bic(graphs.deviance, df, n)),
        "min_expected": to_arrow(graphs.min_expected.round(6)),
        "verdict": text_array(list(applies)).take(to_arrow(verdicts)),
        "dominant_fit_p": to_arrow(dominant),
        "recessive_fit_p": to_arrow(recessive),
        **_gamma_columns("gamma", edge_gammas(tables), levels),
        "adjusted_missing_edges": named(missing, "none", has_adjusted),
        "adjusted_not_estimable": named(~estimable, None),
        "adjusted_p": to_arrow(10**-tails),
        "neg_log10_adjusted_p": to_arrow(tails),
        **_gamma_columns("adjusted_gamma", list(gammas), levels),
    }
    return pa.table({name: snps[name] for name in COPIED} | columns)


def _tables(genotypes: Genotypes, trait: Trait, snps: pa.Table) -> Floats:
    """(k, levels, 3) with the genotypes in the order WM, WW, MM."""
    levels = [trait.phenotype.values == code for code in range(len(trait.levels))]
    masks = np.array([genotypes.mask(chosen) for chosen in levels] or [genotypes.mask()])
    counts = count_snps(genotypes, snps, masks).astype(np.float64)
    wild_first = to_numpy(snps["wild_is_allele1"])[:, None, None]
    return np.where(wild_first, counts[..., [1, 0, 2]], counts[..., [1, 2, 0]])


def _gamma_columns(name: str, gammas: Sequence[Floats], levels: list[str]) -> dict[str, pa.Array]:
    return {
        f"{name}{end}_{letter}" + f"_{level}" * (len(levels) > 2): to_arrow(it[:, index, vertex])
        for index, level in enumerate(levels[1:])
        for vertex, letter in enumerate("dr")
        for end, it in zip(("", "_low", "_high"), gammas, strict=True)
    }
