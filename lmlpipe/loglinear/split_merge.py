"""Split and merge whole views.

A Gibbs step moves one variable while the subjects' clusters stay fixed, so it cannot part two
blocks that share a view, nor gather three variables that interact only as a triple. These moves
can: they refit the mixture of each new view and compare lower bounds on the marginal likelihood.
As the bounds are approximate, the moves are for warm-up only.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, entr, gammaincinv

from lmlpipe.loglinear import graphs, mixture
from lmlpipe.loglinear.mixture import CLUSTERS, DIRICHLET, Profiles, View
from lmlpipe.stats.arrays import Floats

Variables = tuple[int, ...]
Move = tuple[list[Variables], list[Variables]]

EM_ROUNDS, EM_STEPS_PER_ROUND = 10, 10
EM_TOLERANCE = 0.5
# Stop adding clusters after this many sizes in a row fail to raise the bound.
PATIENCE = 3
# In log units. A near tie goes to the split, which Gibbs steps undo far more easily than a merge.
SPLIT_ALLOWANCE = 10.0
# Equally likely values of alpha under its prior.
ALPHAS = gammaincinv(mixture.ALPHA_SHAPE, (np.arange(50) + 0.5) / 50) / mixture.ALPHA_RATE


@dataclass(frozen=True, eq=False)
class MixtureFit:
    """Expected (levels, C) tallies, and their bound on the log Bayes factor against the margins."""

    tallies: Floats
    bound: float


def best_bound(profiles: Profiles, rng: np.random.Generator) -> float:
    """The highest bound among EM fits with 1, 2, ... clusters, each from a random start."""
    bounds = [_bounded(profiles, np.ones((len(profiles.counts), 1))).bound]
    most = CLUSTERS if len(profiles.sizes) > 1 else 1
    while len(bounds) < min(most, int(np.argmax(bounds)) + 1 + PATIENCE):
        bounds.append(_run_em(profiles, len(bounds) + 1, rng).bound)
    return max(bounds)


def fitted_view(whole: Profiles, variables: Variables, rng: np.random.Generator) -> View:
    """A view with every cluster in use: Gibbs sampling sheds clusters sooner than it adds them."""
    profiles = whole.margin(variables)
    fit = _run_em(profiles, CLUSTERS if len(variables) > 1 else 1, rng)
    return View.from_tallies(variables, profiles, fit.tallies, rng)


class ViewSearch:
    """Greedy splits and merges, proposed from the sets that `dependent_sets` found.

    A block is a set of variables that those links connect.
    """

    def __init__(self, whole: Profiles, links: list[Variables], rng: np.random.Generator):
        self.whole, self.links, self.rng = whole, links, rng
        self._blocks = graphs.components(len(whole.sizes), links).tolist()
        self._bounds: dict[Variables, float] = {}

    def improve(self, partition: list[Variables]) -> list[Variables]:
        """Gather each interacting triple, then make moves until none helps."""
        # The bound is too loose to see a modest pure interaction; Gibbs steps can undo the merge.
        for triple in (link for link in self.links if len(link) == 3):
            old, new = self._gather(partition, triple)
            partition = [part for part in partition if part not in old] + new
        while move := next((move for move in self._moves(partition) if self._helps(move)), None):
            old, new = move
            partition = [part for part in partition if part not in old] + new
        return sorted(partition)

    def _moves(self, partition: list[Variables]) -> Iterator[Move]:
        """No move parts two variables of one block, so none undoes a `_gather`, and they end."""
        mixed = {part: pieces for part in partition if len(pieces := self._by_block(part)) > 1}
        for part, pieces in mixed.items():
            yield [part], pieces
        home = {variable: part for part in partition for variable in part}
        for linked in self._by_block(tuple(sorted(home))) + self.links:
            if len({home[variable] for variable in linked}) > 1:
                yield self._gather(partition, linked)
        for part, pieces in mixed.items():
            for piece in pieces:
                if len(piece) > 1:
                    yield [part], [piece, tuple(v for v in part if v not in piece)]

    def _by_block(self, variables: Variables) -> list[Variables]:
        labels = sorted({self._blocks[v] for v in variables})
        return [tuple(v for v in variables if self._blocks[v] == label) for label in labels]

    def _gather(self, partition: list[Variables], linked: Variables) -> Move:
        """Take their block's variables out of these variables' views, into a view of their own."""
        touched = [part for part in partition if set(part) & set(linked)]
        block = self._blocks[linked[0]]
        joined = tuple(sorted(v for part in touched for v in part if self._blocks[v] == block))
        rests = [tuple(v for v in part if self._blocks[v] != block) for part in touched]
        return touched, [joined, *filter(None, rests)]

    def _helps(self, move: Move) -> bool:
        old, new = move
        allowance = SPLIT_ALLOWANCE * (len(new) - 1) if len(old) == 1 else 0
        return sum(map(self._bound, new)) + allowance > sum(map(self._bound, old))

    def _bound(self, part: Variables) -> float:
        if part not in self._bounds:
            self._bounds[part] = best_bound(self.whole.margin(part), self.rng)
        return self._bounds[part]


def _run_em(profiles: Profiles, clusters: int, rng: np.random.Generator) -> MixtureFit:
    counts = profiles.counts[:, None]
    # Each cluster starts near one subject, which breaks the symmetry of a pure interaction.
    seeds = rng.choice(
        len(counts), clusters, replace=len(counts) < clusters, p=profiles.counts / profiles.n
    )
    phi = np.repeat(profiles.margins[:, None] / 2, clusters, axis=1)
    phi[profiles.rows[seeds], np.arange(clusters)[:, None]] += 0.5
    weights = np.full(clusters, 1 / clusters)
    prior = DIRICHLET * profiles.sizes[profiles.owner, None]
    best = None
    for _ in range(EM_ROUNDS):
        for _ in range(EM_STEPS_PER_ROUND):
            shares = mixture.memberships(profiles.rows, phi, weights)
            tallies = profiles.tally(shares * counts)
            sizes = tallies[: profiles.sizes[0]].sum(axis=0)
            phi, weights = (tallies + DIRICHLET) / (sizes + prior), sizes + DIRICHLET
        fit = _bounded(profiles, shares)
        if best and fit.bound < best.bound + EM_TOLERANCE:
            return max(best, fit, key=lambda each: each.bound)
        best = fit
    return fit


def _bounded(profiles: Profiles, shares: Floats) -> MixtureFit:
    """The variational bound: the collapsed joint at the expected tallies, plus their entropy."""
    tallies = np.zeros((len(profiles.owner), CLUSTERS))
    tallies[:, : shares.shape[1]] = profiles.tally(shares * profiles.counts[:, None])
    sizes = tallies[: profiles.sizes[0]].sum(axis=0)
    order = np.argsort(-sizes, kind="stable")
    tallies, sizes = np.ascontiguousarray(tallies[:, order]), sizes[order]
    later = np.cumsum(sizes[::-1])[::-1][1:]
    sticks = (betaln(1 + sizes[:-1], ALPHAS[:, None] + later) + np.log(ALPHAS)[:, None]).sum(axis=1)
    allocation = np.logaddexp.reduce(sticks) - math.log(len(ALPHAS))
    selection = mixture.log_factors(profiles.selection_terms(tallies))
    entropy = (entr(shares).sum(axis=1) * profiles.counts).sum()
    return MixtureFit(tallies, float(allocation + selection.sum() + entropy))
