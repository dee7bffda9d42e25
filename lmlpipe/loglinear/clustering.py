"""Multi-view clustering with variable selection, and the matrix T that it gives."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lmlpipe.compute.progress import progress
from lmlpipe.errors import InputError
from lmlpipe.loglinear import graphs, view_moves
from lmlpipe.loglinear.dependence import dependent_sets
from lmlpipe.loglinear.mixture import Profiles, View
from lmlpipe.loglinear.settings import DEFAULTS, MAX_CLUSTERED_VARIABLES, check_choice, check_range
from lmlpipe.loglinear.split_merge import ViewSearch, fitted_view
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.tables import Data, as_table

STARTS = ("k-modes", "random")
# The published cap. A wider table may have as many views as variables.
VIEWS = 8
# Variables move, and summaries are taken, once in this many sweeps.
THINNING = 5
SEARCHES = 3


@dataclass(frozen=True, eq=False, repr=False)
class Clustering:
    """Label-free summaries of the kept sweeps. All matrices are (p, p) and symmetric.

    Attributes:
        t: the matrix T that guides a search: by the information rule, or for a single view by
            the rule of Papathomas and Richardson (2016).
        t_gamma: T by the gamma rule; for a single view it is `t`.
        same_view: the share of sweeps with both variables in one view. A variable that depends
            on nothing fits in any view, so this alone does not show dependence.
        same_group: the share with both in one view, and connected there by dependence.
        groups: the sets of variables between which no dependence was found, largest first.
        rejoined: the pairs and triples that the views part but the data show to be dependent.
            Their groups are joined.
        agreed: false if two chains disagree on whether a pair shares a group, and their
            `same_group` for it differs by more than a half.
        traces: (chains, draws, 3) the sweep, the number of views and the number of groups.
    """

    variables: tuple[str, ...]
    t: Floats
    t_gamma: Floats
    same_view: Floats
    same_group: Floats
    groups: list[list[str]]
    rejoined: list[list[str]]
    agreed: bool
    traces: Floats

    @classmethod
    def from_plain(cls, fields: dict[str, Any]) -> "Clustering":
        """From `dataclasses.asdict`, after JSON has turned the arrays into lists."""
        names = ("t", "t_gamma", "same_view", "same_group", "traces")
        fields = fields | {name: np.array(fields[name], dtype=float) for name in names}
        fields["variables"] = tuple(fields["variables"])
        return cls(**fields)

    def __repr__(self) -> str:
        doubt = "" if self.agreed else " (the chains disagree; use more sweeps)"
        return "\n".join(
            [f"Independent groups{doubt}:", *(f"  {', '.join(it)}" for it in self.groups)]
        )

    def joined_by(self, links: Iterable[Sequence[str]]) -> "Clustering":
        """The same, with the groups joined that these sets of dependent variables connect."""
        across = [list(it) for it in links if not any({*it} <= {*group} for group in self.groups)]
        axes = ([self.variables.index(name) for name in it] for it in (*self.groups, *across))
        labels = graphs.components(len(self.variables), axes).tolist()
        groups = _named_groups(self.variables, labels)
        return replace(self, groups=groups, rejoined=[*self.rejoined, *across])


def cluster(
    table: Data,
    *,
    single_view: bool = False,
    sweeps: int = DEFAULTS.sweeps,
    starts: tuple[str, ...] = STARTS,
    seed: int = 1,
    split_merge: bool = True,
) -> Clustering:
    """Cluster the variables into independent views, and the subjects within each view.

    The table may be far too wide to be dense. Counts are rounded to whole subjects.

    Args:
        single_view: keep all variables in one view.
        sweeps: the length of each chain; the first third is warm-up.
        starts: a chain for each: "k-modes" is two views by k-modes, "random" is two random ones.
        split_merge: false leaves plain Gibbs sampling, which mixes badly, for comparison.
    """
    table = as_table(table)
    check_range("sweeps", sweeps, 30, math.inf)
    for start in starts:
        check_choice("start", start, STARTS)
    if len(table.variables) > MAX_CLUSTERED_VARIABLES:
        raise InputError(
            f"The table has {len(table.variables):,} variables; the clustering takes at most "
            f"{MAX_CLUSTERED_VARIABLES}. Use fewer variables."
        )
    whole = Profiles.from_table(table)
    links = dependent_sets(whole)
    run = partial(_run_chain, whole, links, split_merge, single_view, sweeps)
    chains = [run(start, np.random.default_rng([seed, 0, i])) for i, start in enumerate(starts)]
    information, co_selection, same_view, same_group = np.mean([c[0] for c in chains], axis=0)
    t_gamma = co_selection / max(co_selection.max(), 1)

    def labels_of(together: Floats, more: list[tuple[int, ...]]) -> list[int]:
        return graphs.components(
            len(together), np.argwhere(together > 0.5).tolist() + more
        ).tolist()

    labels, unaided = labels_of(same_group, links), labels_of(same_group, [])
    by_chain = [summaries[3] for summaries, _ in chains]
    verdicts = [labels_of(together, links) for together in by_chain]
    in_dispute = np.ptp([np.equal.outer(each, each) * 1 for each in verdicts], axis=0) > 0
    names = table.variables
    return Clustering(
        names,
        t_gamma if single_view else information,
        t_gamma,
        same_view,
        same_group,
        _named_groups(names, labels),
        [[names[v] for v in link] for link in links if len({unaided[v] for v in link}) > 1],
        not (in_dispute & (np.ptp(by_chain, axis=0) > 0.5)).any(),
        np.array([trace for _, trace in chains]),
    )


def _named_groups(names: Sequence[str], labels: Sequence[int]) -> list[list[str]]:
    groups = [[n for n, mine in zip(names, labels, strict=True) if mine == g] for g in set(labels)]
    return sorted(groups, key=lambda group: (-len(group), names.index(group[0])))


def _run_chain(
    whole: Profiles,
    links: list[tuple[int, ...]],
    split_merge: bool,
    single_view: bool,
    sweeps: int,
    start: str,
    rng: np.random.Generator,
) -> tuple[Floats, list[tuple[int, int, int]]]:
    """The mean of `_summaries` over the kept draws, and the trace."""
    size = len(whole.sizes)
    max_views = max(VIEWS, size)
    search = ViewSearch(whole, links, rng)
    blocks = graphs.components(size, links)
    if single_view:
        views = [fitted_view(whole, tuple(range(size)), rng)]
    else:
        k_modes = start == "k-modes"
        labels = view_moves.k_modes_labels(whole, rng) if k_modes else rng.integers(2, size=size)
        views = view_moves.one_cluster_views(whole, list(labels), rng)
    draws = sweeps // THINNING
    warm_up = draws // 3
    searches = {warm_up * turn // (SEARCHES + 1) for turn in range(SEARCHES)}
    total, trace = np.zeros((4, size, size)), []
    for draw in progress(range(draws), "Clustering"):
        if split_merge and not single_view and draw in searches:
            partition = search.improve([view.variables for view in views])
            fitted = {view.variables: view for view in views if draw > 0}
            views = [fitted.get(part) or fitted_view(whole, part, rng) for part in partition]
        for view in views:
            for _ in range(THINNING - 1):
                view.update(rng)
        if single_view:
            views[0].update(rng)
        else:
            views = view_moves.reassign(whole, views, max_views, rng)
        summaries = _summaries(views, whole, rng)
        # Posterior noise alone gives a variable that merely sits in a view a t of about 0.2.
        summaries[0] *= (summaries[3] > 0) | (blocks[:, None] == blocks)
        group_count = round((1 / (summaries[3].sum(axis=1) + 1)).sum())
        trace.append(((draw + 1) * THINNING, len(views), group_count))
        if draw >= warm_up:
            total += summaries
    return total / (draws - warm_up), trace


def _summaries(views: list[View], whole: Profiles, rng: np.random.Generator) -> Floats:
    """(4, p, p): t by the information rule, co-selection, same view, same group; no diagonals."""
    size = len(whole.sizes)
    out = np.zeros((4, size, size))
    for view in views:
        if len(view.variables) == 1:
            continue
        freedom = np.maximum(view.profiles.sizes - 1, 1)
        # The information at which BIC would take in one interaction of the two variables.
        unit = np.outer(freedom, freedom) * math.log(whole.n) / (2 * whole.n)
        conditional = np.maximum(view.conditional_information(rng), 0) / unit
        labels = _groups_within(conditional, view.marginal_information() / unit)
        rows, columns = np.ix_(view.variables, view.variables)
        out[0, rows, columns] = -np.expm1(-conditional)
        out[1, rows, columns] = view.co_selection()
        out[2, rows, columns] = 1
        out[3, rows, columns] = labels[:, None] == labels
    out[:, range(size), range(size)] = 0
    return out


def _groups_within(conditional: Floats, marginal: Floats) -> Integers:
    """(p,) labels from a view's two kinds of information, in units where 1 counts as dependence."""
    # Variables in perfect LD with a third tell nothing of each other given that one.
    strength = np.maximum(conditional, marginal)
    np.fill_diagonal(strength, 0)
    links = np.argwhere(np.triu(strength) > 1).tolist()
    # One that depends a little on many others joins the closest of them.
    weak = np.flatnonzero(conditional.diagonal() > 1)
    links += [[v, strength[v].argmax()] for v in weak.tolist()]
    return graphs.components(len(strength), links)
