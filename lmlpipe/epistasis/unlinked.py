"""With no trait: SNPs of different chromosomes that are associated after adjustment, and why.

The test is that of the adjusted graphs. Each SNP has residuals of its own here, so the screen is a
product of matrices and not a count of bits.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.epistasis.plan import (
    ALPHA,
    MOST_LEADS,
    MOST_SURVIVORS,
    SURVIVOR,
    Plan,
    Tile,
    pair_neg_log10_p,
    plan_search,
    too_many_survivors,
)
from lmlpipe.epistasis.tiling import screen_tiles
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.genotypes.pair_counting import SNP_COLUMNS, read_codes
from lmlpipe.lml.adjusted.graphs import AdjustedGraphs
from lmlpipe.lml.three_by_three.search import EDGES, select_models
from lmlpipe.signals.coding import BEYOND_CHANCE
from lmlpipe.signals.interactions import REST_ALPHA, fewest_edges
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.adjusted.families import widened, within_families
from lmlpipe.snp_graphs.adjusted.pairs import adjust_pairs, call_tables
from lmlpipe.snp_graphs.adjusted.relatives import PRODUCTS
from lmlpipe.snp_graphs.adjusted.residuals import fit_genotypes
from lmlpipe.stats.arrays import Floats, Integers, Records, Singles
from lmlpipe.stats.tails import Z_95, chi_squared_tail

# The deviance of an empty cell is over twice the score statistic, by which pairs are screened.
SCORE_SHARE = 0.4
SNPS_AT_ONCE, PAIRS_AT_ONCE, NEIGHBOURS = 256, 8192, 2
# The loss of one combination gives at most this r², and leaves it this much rarer than any other.
MOST_R2_OF_A_LOSS, RARER = 0.3, 0.8


class Cause(StrEnum):
    LACKING = "a combination is lacking"
    MISPLACED = "misplaced marker"
    UNKNOWN = "unexplained"


@dataclass
class UnlinkedSearch:
    """`snps` are those of the graphs, for which the `adjustment` was made."""

    genotypes: Genotypes
    snps: pd.DataFrame
    adjustment: Adjustment
    setting: str

    @cached_property
    def plan(self) -> Plan:
        sizes, none = np.bincount(self._chromosomes), np.zeros(0, np.int64)
        plan = plan_search(self.setting, len(self.snps), len(self.genotypes), none, dense=True)
        return replace(plan, skipped=int(sizes @ (sizes - 1)) // 2) if plan.leading else plan

    @property
    def why_not(self) -> str:
        if self.plan.pairs:
            return ""
        cost = replace(self.plan, leading=len(self.snps)).cost
        why = f"that takes interactions.pairs: all, for {cost}"
        why = why if self._chromosomes.any() else "the SNPs are not on two chromosomes"
        return f"Unlinked SNPs were not searched for associations, as {why}."

    def survivors(self, shard: int = 0, shards: int = 1, threads: int = 1) -> Records:
        """Those that chance is not expected to give; their strength is their -log10 p."""
        tiles = self.plan.tiles(shard, shards) if self.plan.pairs else []
        return screen_tiles(
            self.plan, tiles, self._directions, self._screen, shard=shard, threads=threads
        )

    def leads(self, survivors: Records) -> Iterator[tuple[int, int]]:
        """The strongest first. Each takes away the pairs of its chromosomes in LD with it."""
        if len(survivors) > MOST_SURVIVORS:
            raise too_many_survivors(MOST_SURVIVORS)
        order = np.lexsort((survivors["b"], survivors["a"], -survivors["strength"]))
        left = np.c_[survivors["a"], survivors["b"]][order]
        for _ in range(MOST_LEADS):
            if not len(left):
                return
            lead = left[0]
            yield int(lead[0]), int(lead[1])
            same = (self._chromosomes[left] == self._chromosomes[lead]).all(axis=1)
            rows = np.unique(left[same])
            r2 = np.square(self._correlations(rows, lead)).max(axis=1)
            near = np.r_[lead, rows[len(self.genotypes) * r2 > BEYOND_CHANCE / 2]]
            left = left[~(same & np.isin(left, near).all(axis=1))]

    def describe(self, a: int, b: int) -> dict[str, Any]:
        """The pair's figures and their cause, with its `table` and the `expected` one."""
        (table,), graphs = self._tested(np.array([a]), np.array([b]))
        estimable, alone = graphs.estimable[0], _edge_tails(graphs)[0]
        scores, covariance = graphs.residuals[0, 1:, 1:].ravel(), graphs.null[0]

        def score(terms: Floats) -> float:
            own = terms @ scores
            return float(own @ np.linalg.pinv(terms @ covariance @ terms.T, 1e-6) @ own)

        def explains(terms: Floats) -> bool:
            rest = score(np.eye(4)) - score(terms), df - len(terms)
            return not chi_squared_tail(*rest) > -np.log10(REST_ALPHA)

        df = int(np.linalg.matrix_rank(covariance, 1e-6 * covariance.max()))
        edges = fewest_edges(score, explains, df)
        tail, errors = graphs.neg_log10_p[0], (graphs.gamma_high[0] - graphs.gamma[0]) / Z_95
        if self.adjustment.linked > 1:
            whole, each = self._by_family(a, b, graphs, df)
            tail, alone = min(tail, whole), np.minimum(alone, each)
        expected = self.plan.pairs * 10 ** -pair_neg_log10_p(tail, alone)
        row = {"n": int(table.sum()), "df": df, "neg_log10_p": tail}
        row |= {"test": "adjusted score", "corrected_p": expected, "finding": expected <= ALPHA}
        effects = np.where(estimable & np.isfinite(graphs.gamma[0]), graphs.gamma[0], np.nan)
        for name, values in ("neg_log10_p", alone), ("effect", effects), ("se", errors):
            row |= {f"{name}_{edge}": it for edge, it in zip(EDGES, values, strict=True)}
        fitted = table - graphs.residuals[0]
        row |= self._cause(a, b, df, _lacking(edges, table, fitted), explains(PRODUCTS[:1]))
        return row | {"linked": False, "edges": edges, "table": table, "expected": fitted}

    def _by_family(self, a: int, b: int, graphs: AdjustedGraphs, df: int) -> tuple[float, Floats]:
        """The most that the families support, as -log10 p of the whole test and of each edge.

        Two genotypes that one large family happens to share go far beyond the normal tail. So the
        association must hold by how much the families differ, or else within them.
        """
        codes, families = self._codes(np.array([a, b])), self.adjustment.families
        fitted = fit_genotypes(codes, self.adjustment.design).vertex_probabilities()
        one, other = ((codes[:, None] == np.c_[1:3]) - fitted) * (codes[:, None] >= 0)
        between = graphs.residuals[0, 1:, 1:].ravel(), widened(graphs.null[0], one, other, families)
        whole, each = [], []
        for scores, covariance in between, within_families(one, other, families):
            statistic = scores @ np.linalg.pinv(covariance, 1e-6) @ scores
            whole.append(float(chi_squared_tail(statistic, df)))
            each.append(chi_squared_tail(scores**2 / covariance.diagonal().clip(1e-9), 1))
        return max(whole), np.maximum(*each)

    def _cause(self, a: int, b: int, df: int, lacking: str, additive: bool) -> dict[str, Any]:
        """Linkage correlates the allele counts, and a misplaced marker is a stranger at its place.

        A lethal pair of genotypes empties one corner of the table, which its neighbours share.
        """
        r2 = float(self._correlations(np.array([a]), np.array([b]))[0, 0] ** 2)
        at_home = {row: self._with_neighbours(row) for row in (a, b)}
        strangers = [row for row in sorted(at_home, key=at_home.__getitem__) if at_home[row] < r2]
        if lacking and r2 < MOST_R2_OF_A_LOSS and (df > 1 or not strangers):
            return {"r2": r2, "cause": Cause.LACKING.value, "lacking": lacking, "misplaced": ""}
        linkage = strangers or r2 >= MOST_R2_OF_A_LOSS or (additive and df > 1)
        name = self.snps["snp"].iat[strangers[0]] if strangers else ""
        cause = Cause.MISPLACED if linkage else Cause.UNKNOWN
        return {"r2": r2, "cause": cause.value, "lacking": "", "misplaced": name}

    def _with_neighbours(self, row: int) -> float:
        """Its largest r² with a SNP beside it on the map; 1 if it has none."""
        near = np.arange(max(row - NEIGHBOURS, 0), min(row + NEIGHBOURS + 1, len(self.snps)))
        near = near[(near != row) & (self._chromosomes[near] == self._chromosomes[row])]
        return float(np.square(self._correlations(near, np.array([row]))).max()) if len(near) else 1

    def _correlations(self, rows: Integers, others: Integers) -> Singles:
        own = self._directions(others)[:, 0].T
        parts = shard_chunks(len(rows), SNPS_AT_ONCE)
        return np.vstack([self._directions(rows[part])[:, 0] @ own for part in parts])

    def _screen(self, work: tuple[Tile, Singles]) -> Records:
        tile, block = work
        rows, others = (self.plan.order[it] for it in tile)
        # Chromosomes are numbered in map order, so these rows are the ones that have a partner.
        rows = rows[self._chromosomes[rows] < self._chromosomes[others[-1]]]
        samples, inflation = len(self.genotypes), self.adjustment.inflation
        if not len(rows):
            return np.zeros(0, SURVIVOR)
        r = (
            block[: len(rows)].reshape(-1, samples)
            @ self._directions(others).reshape(-1, samples).T
        )
        np.square(r, out=r)
        a, b = np.ones(len(rows), np.float32), np.ones(len(others), np.float32)
        if len(familiality := self.adjustment.familiality.astype(np.float32)):
            a, b = familiality[rows], familiality[others]
        statistics = r[::2, ::2] / (1 + (inflation.additive - 1) * np.outer(a, b))
        statistics += r[::2, 1::2] / (1 + (inflation.mixed - 1) * a[:, None])
        statistics += r[1::2, ::2] / (1 + (inflation.mixed - 1) * b)
        statistics += r[1::2, 1::2] / inflation.dominance
        passing = statistics > SCORE_SHARE * self.plan.statistics()[0] / samples
        passing &= self._chromosomes[rows, None] < self._chromosomes[others]
        first, second = np.nonzero(passing)
        found = np.empty(len(first), SURVIVOR)
        found["a"], found["b"] = rows[first], others[second]
        for part in shard_chunks(len(found), PAIRS_AT_ONCE):
            graphs = self._tested(found["a"][part].copy(), found["b"][part].copy())[1]
            found["strength"][part] = pair_neg_log10_p(graphs.neg_log10_p, _edge_tails(graphs))
        return found[found["strength"] > np.log10(self.plan.pairs)]

    def _tested(self, first: Integers, second: Integers) -> tuple[Floats, AdjustedGraphs]:
        rows = np.union1d(first, second)
        codes = self._codes(rows)

        def read(wanted: Integers) -> NDArray[np.int8]:
            return codes[rows.searchsorted(wanted)]

        tables = np.ascontiguousarray(call_tables(read, first, second)[:, 0, :3, :3])
        unobserved = select_models(tables).not_estimable
        return tables, adjust_pairs(read, first, second, tables, unobserved, self.adjustment).graphs

    def _directions(self, rows: Integers) -> Singles:
        """(k, 2, n) orthonormal residuals: of the allele count, and of the heterozygote."""
        directions = np.empty((len(rows), 2, len(self.genotypes)), np.float32)
        for part in shard_chunks(len(rows), SNPS_AT_ONCE):
            fits = fit_genotypes(self._codes(rows[part]), self.adjustment.design)
            counts, hets = _unit(fits.additive), fits.heterozygous
            directions[part, 0] = counts
            directions[part, 1] = _unit(hets - np.vecdot(hets, counts)[:, None] * counts)
        return directions

    def _codes(self, rows: Integers) -> NDArray[np.int8]:
        return read_codes(self.genotypes, {it: own[rows] for it, own in self._locations.items()})

    @cached_property
    def _locations(self) -> dict[str, NDArray[Any]]:
        return {name: self.snps[name].to_numpy() for name in SNP_COLUMNS}

    @cached_property
    def _chromosomes(self) -> Integers:
        return np.asarray(pd.factorize(self.snps["chromosome"])[0])


def _unit(rows: Singles) -> Singles:
    """What rounding leaves of a constant is 0."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0.1, lengths, np.float32(np.inf)))


def _edge_tails(graphs: AdjustedGraphs) -> Floats:
    variances = np.maximum(np.einsum("kee->ke", graphs.null), 1e-12)
    return chi_squared_tail(graphs.shrunk**2 / variances, graphs.estimable)


def _lacking(edges: str, table: Floats, expected: Floats) -> str:
    """The corner of one edge's 2x2 table that is clearly the emptiest, such as "R, not D"."""
    if edges not in EDGES:
        return ""
    has = [np.arange(3) == "_DR".index(vertex) for vertex in edges]
    one, other = (np.array([it, ~it]) * 1.0 for it in has)
    ratios = (one @ table @ other.T / np.maximum(one @ expected @ other.T, 1e-9)).ravel()
    emptiest, next_one = np.argsort(ratios, kind="stable")[:2]
    if ratios[emptiest] >= RARER * ratios[next_one]:
        return ""
    return ", ".join(
        "not " * int(no) + it for no, it in zip(divmod(emptiest, 2), edges, strict=True)
    )
