"""Whether the first cohort's signals, interactions and partial associations hold in the others."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from lmlpipe.association.wald import LOG_10
from lmlpipe.limits import VARIANCE_LEFT
from lmlpipe.lml.three_by_three.search import EDGES
from lmlpipe.meta.cohort import Cohort
from lmlpipe.meta.combined import Combined
from lmlpipe.meta.facts import Kind
from lmlpipe.meta.pooling import REVERSED, pool
from lmlpipe.stats.arrays import Flags, Floats
from lmlpipe.stats.tails import Z_95

ALPHA, ENOUGH_POWER = 0.05, 0.8
# A cohort that lacks some leads of a locus cannot judge another whose effect they change by more.
MOST_BORROWED = 0.1
COLUMNS = [
    *("kind", "a", "b", "tested", "verdict", "replicates", "cohorts", "first_effect", "first_se"),
    *("effect", "se", "neg_log10_p", "corrected_p", "power"),
]
Row = Mapping[Any, Any]
Pairs = dict[tuple[str, str], Row]
# The effects and standard errors of a finding's terms in one cohort, as (2, terms).
Estimates = Floats


class Verdict(StrEnum):
    NOT_TESTED = "not tested in the others"
    OPPOSITE = "opposite direction"
    OTHER_EDGES = "associated, but with other edges"
    REPLICATES = "replicates"
    NO_POWER = "no power to tell"
    FAILS = "does not replicate"


@dataclass
class Finding:
    """Effects that the first cohort `claimed` among `terms`, which are in its own alleles.

    Attributes:
        absent: the terms that it says are zero.
        departures: for a partial association, the p-value of its departure from ordinary LD and
            the number of samples, in the first cohort and then in the others.
    """

    kind: Kind
    a: str
    b: str
    terms: Sequence[str]
    claimed: Sequence[str]
    first: Estimates
    others: list[Estimates]
    absent: Sequence[str] = ()
    departures: list[tuple[float, int]] = field(default_factory=list)
    given: Sequence[str] = ()


def replication(combined: Combined) -> pd.DataFrame:
    """A row for each finding. Each kind is corrected for its number that the others tested."""
    first = combined.cohorts[0]
    signals = [row for row in first.rows("signals.tsv") if row["signal"]]
    partial = first.rows("pairs.tsv", finding=[True])
    interactions = list(map(_interactions, combined.cohorts))
    interacting = [row for row in interactions[0].values() if row["finding"]]
    names = {row[end] for row in (*interacting, *partial) for end in "ab"}
    lookup = _Lookup(combined, sorted(names | {row["snp"] for row in signals}))
    findings = [
        list(_signals(lookup, signals, _by_pair(first.rows("signal_haplotypes.tsv")))),
        [_interaction(lookup, row, interactions) for row in interacting],
        list(_partial_associations(lookup, partial)),
    ]
    rows = [judge(it, sum(bool(each.others) for each in own)) for own in findings for it in own]
    return pd.DataFrame(rows, columns=COLUMNS)


def judge(finding: Finding, tests: int) -> dict[str, Any]:
    """The others test the first cohort's strongest claimed effect, one-sided in its direction."""
    claimed = np.isin(finding.terms, finding.claimed)
    first_z = np.nan_to_num(finding.first[0] / finding.first[1])
    lead = int(np.where(claimed, np.abs(first_z), -1).argmax())
    given = f", given {', '.join(finding.given)}" * bool(finding.given)
    row: dict[str, Any] = {"kind": finding.kind.value, "a": finding.a, "b": finding.b}
    row |= {"tested": "+".join(finding.claimed) + given, "replicates": False}
    row |= {"cohorts": len(finding.others)}
    row |= {"first_effect": finding.first[0, lead], "first_se": finding.first[1, lead]}
    if not finding.others:
        return row | {"verdict": Verdict.NOT_TESTED.value}
    beta, se = _pooled(finding.others)
    level = ALPHA / tests
    z, critical = np.nan_to_num(beta / se) * np.where(first_z < 0, -1, 1), stats.norm.isf(level)
    tail = -stats.norm.logsf(z[lead]) / LOG_10
    # A finding's effect is overstated by its having been chosen, so take its interval's near end.
    least = max(abs(first_z[lead]) - Z_95, 0) * finding.first[1, lead]
    power = np.nan_to_num(stats.norm.cdf(least / se[lead] - critical))
    if finding.departures:
        departure, departure_power = _departure(finding.departures, level)
        tail, power = min(tail, departure), min(power, departure_power)

    others = ~claimed & np.isfinite(beta)
    if finding.kind == Kind.PARTIAL:
        absent = np.isin(finding.terms, finding.absent)
        differs = (np.abs(z[absent]) > stats.norm.isf(level / 2 / max(absent.sum(), 1))).any()
    else:
        # An interaction's edges are correlated, so another one counts only if it fits better.
        differs = (z[others] ** 2 - (z[claimed] ** 2).max() > critical**2).any()
    applies = {
        Verdict.OPPOSITE: z[lead] < -critical,
        Verdict.OTHER_EDGES: differs or (z[claimed] < -critical).any(),
        Verdict.REPLICATES: tail >= -np.log10(level) and (z[claimed] >= 0).all(),
        Verdict.NO_POWER: power < ENOUGH_POWER,
        Verdict.FAILS: True,
    }
    verdict = next(verdict for verdict, holds in applies.items() if holds)
    row |= {"verdict": verdict.value, "replicates": verdict == Verdict.REPLICATES, "power": power}
    row |= {"effect": beta[lead], "se": se[lead], "neg_log10_p": tail}
    return row | {"corrected_p": min(10**-tail * tests, 1)}


def _pooled(cohorts: Sequence[Estimates]) -> Estimates:
    beta, se = np.hstack(cohorts)
    return np.array(pool(beta, se, np.tile(np.arange(cohorts[0].shape[1]), len(cohorts)))[:2])


def _departure(departures: Sequence[tuple[float, int]], level: float) -> tuple[float, float]:
    """The others' summed 2-df statistics as -log10 p, and their power."""
    p, n = np.array(departures).T
    first, *others = -2 * np.log(np.clip(np.nan_to_num(p, nan=1), np.finfo(float).tiny, 1))
    df, least = 2 * len(others), max(np.sqrt(first) - Z_95, 0) ** 2 * n[1:].sum() / n[0]
    return -stats.chi2.logsf(sum(others), df) / LOG_10, stats.ncx2.sf(
        stats.chi2.isf(level, df), df, least
    )


class _Lookup:
    """The first cohort's SNPs in every cohort, with the effects of the first's minor alleles."""

    def __init__(self, combined: Combined, names: Sequence[str]) -> None:
        rows = combined.rows_of(names)
        found = combined.in_cohorts(np.array(list(rows.values()), np.int64), as_first=True)
        name_of = {row: name for name, row in rows.items()}
        self.cohorts = combined.cohorts
        self.records = {(name_of[row], at): it for (row, at), it in found.to_dict("index").items()}

    def others(self, *names: str) -> Iterator[tuple[int, list[Row]]]:
        """The later cohorts that have all these SNPs, with their records."""
        for at in range(1, len(self.cohorts)):
            if all((name, at) in self.records for name in names):
                yield at, [self.records[name, at] for name in names]

    def estimates(self, modes: Mapping[str, str], cohort: int) -> Estimates:
        """Of each of these SNPs under its mode; NaN if the cohort lacks it."""
        records = ((self.records.get((name, cohort), {}), mode) for name, mode in modes.items())
        return np.hstack([_estimates(record, [mode], "beta") for record, mode in records])

    def pairs(
        self, a: str, b: str, tables: Sequence[Pairs]
    ) -> Iterator[tuple[int, Row, list[str]]]:
        """Each later cohort that has the pair, its row there, and its names of `EDGES`."""
        for at, (one, other) in self.others(a, b):
            first, second = (
                dict(zip("DR", "RD" if it["turned"] else "DR", strict=True)) for it in (one, other)
            )
            edges = [first[edge[0]] + second[edge[1]] for edge in EDGES]
            if row := tables[at].get((one["snp"], other["snp"])):
                yield at, row, edges
            elif row := tables[at].get((other["snp"], one["snp"])):
                yield at, row, [edge[::-1] for edge in edges]


def _by_pair(rows: Sequence[Row]) -> Pairs:
    return {(row["a"], row["b"]): row for row in rows}


def _estimates(row: Row, terms: Sequence[str], effect: str = "effect") -> Estimates:
    return np.array(
        [[row.get(f"{it}_{term}", np.nan) for term in terms] for it in (effect, "se")], float
    )


def _signals(lookup: _Lookup, signals: Sequence[Row], linked: Pairs) -> Iterator[Finding]:
    """Each under its likeliest mode, and given the others of its locus through their LD."""
    r = {key: row["test_correlation"] for key, row in linked.items()}
    for locus in dict.fromkeys(row["locus"] for row in signals):
        modes = {
            row["snp"]: row["mode"] if row["mode"] in REVERSED else "additive"
            for row in signals
            if row["locus"] == locus
        }
        rows = [[r.get((a, b), r.get((b, a), float(a == b))) for b in modes] for a in modes]
        ld = np.nan_to_num(rows)
        alone, *later = ((lookup.estimates(modes, at), it) for at, it in enumerate(lookup.cohorts))
        first = _given_the_others(*alone, ld, in_first := np.isfinite(alone[0][0]))
        others: list[list[Estimates]] = [[] for _ in modes]
        for own in later:
            known = in_first & np.isfinite(own[0][0])
            joint, borrowing = (_given_the_others(*it, ld, known) for it in (own, alone))
            borrowed = np.abs(borrowing[0] - first[0])
            for at in np.flatnonzero(borrowed <= MOST_BORROWED * np.abs(first[0])).tolist():
                others[at].append(joint[:, [at]])
        for at, (name, mode) in enumerate(modes.items()):
            given = [it for it, tied in zip(modes, ld[at], strict=True) if tied and it != name]
            estimates = first[:, [at]], others[at]
            yield Finding(Kind.SIGNAL, name, "", [mode], [mode], *estimates, given=given)


def _given_the_others(alone: Estimates, cohort: Cohort, ld: Floats, known: Flags) -> Estimates:
    """The `known` leads' effects in one model; NaN for the rest."""
    joint, (beta, se) = np.full(alone.shape, np.nan), alone[:, known]
    # Each lead's error rests on the variance that it leaves, but they must share one.
    n = cohort.facts.samples if cohort.kind == "quantitative" else np.inf
    se = np.sqrt(se**2 + beta**2 / n)
    covariance = np.linalg.pinv(ld[np.ix_(known, known)]) * np.outer(se, se)
    effects = covariance @ (beta / se**2)
    left = max(1 - effects @ (beta / se**2) / n, VARIANCE_LEFT)
    joint[:, known] = effects, np.sqrt(np.diag(covariance) * left)
    return joint


def _interactions(cohort: Cohort) -> Pairs:
    rows, screened = (_by_pair(cohort.rows(it)) for it in ("interactions.tsv", "epistasis.tsv"))
    return rows | {key: row for key, row in screened.items() if row["finding"] or key not in rows}


def _interaction(lookup: _Lookup, row: Row, tables: Sequence[Pairs]) -> Finding:
    a, b = row["a"], row["b"]
    # A ranked trait's interactions are in its own units, which may differ between cohorts.
    units = [it.facts.spread if it.facts.ranked else 1 for it in lookup.cohorts]
    if row.get("kind") != "exposure":
        others = [
            _estimates(own, edges) * units[0] / units[at]
            for at, own, edges in lookup.pairs(a, b, tables)
        ]
        claimed = [edge for edge in EDGES if edge in str(row["edges"])] or EDGES
        return Finding(Kind.INTERACTION, a, b, EDGES, claimed, _estimates(row, EDGES), others)
    (model, levels), others = _exposure_contrast(row), []
    for at, (record,) in lookup.others(a):
        wanted, sign = REVERSED[model] if record["turned"] else (model, 1)
        own = tables[at].get((record["snp"], b))
        if own and _exposure_contrast(own) == (wanted, levels):
            others.append(np.c_[[sign * own["effect"], own["se"]]] * units[0] / units[at])
    return Finding(
        Kind.INTERACTION, a, b, [model], [model], np.c_[[row["effect"], row["se"]]], others
    )


def _exposure_contrast(row: Row) -> tuple[str, str]:
    """The genetic model of a row's effect, and the exposure's levels that it compares."""
    return row["model"].replace("codominant", "additive"), row["contrast"].partition(", ")[2]


def _partial_associations(lookup: _Lookup, rows: Sequence[Row]) -> Iterator[Finding]:
    tables: list[Pairs] = [{}]
    for at, cohort in enumerate(lookup.cohorts[1:] if rows else (), 1):
        names = [record["snp"] for (_, number), record in lookup.records.items() if number == at]
        tables.append(_by_pair(cohort.rows("pairs.tsv", snp_a=names)))
    for row in rows:
        absent, unknown = (
            str(row[f"adjusted_{it}"]).split("+") for it in ("missing_edges", "not_estimable")
        )
        claimed = [edge for edge in EDGES if edge not in absent + unknown]
        found = [(0, row, list(EDGES)), *lookup.pairs(row["a"], row["b"], tables)]
        first, *others = (
            np.array([_gamma(own, edge) for edge in edges]).T for _, own, edges in found
        )
        departures = [(own["nonadditive_p"], own["n"]) for _, own, _ in found]
        yield Finding(
            Kind.PARTIAL, row["a"], row["b"], EDGES, claimed, first, others, absent, departures
        )


def _gamma(pair: Row, edge: str) -> tuple[float, float]:
    """The adjusted log of observed over expected, and its standard error."""
    gamma, low, high = (pair[f"adjusted_gamma_{edge}{end}"] for end in ("", "_low", "_high"))
    if gamma != -np.inf:
        return gamma, (high - low) / (2 * Z_95)
    # An empty cell: one scoring step from independence, where the variance is known.
    first, second = ({"D": "WW", "R": "MM"}[vertex] for vertex in edge)
    a = sum(pair[f"n_{first}_{it}"] for it in ("WW", "WM", "MM")) / pair["n"]
    b = sum(pair[f"n_{it}_{second}"] for it in ("WW", "WM", "MM")) / pair["n"]
    return -1.0, np.sqrt((1 - a) * (1 - b) / (pair["n"] * a * b))
