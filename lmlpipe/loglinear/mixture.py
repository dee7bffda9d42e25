"""One view: a mixture of independent categorical variables, with variable selection.

In cluster c a variable has its own level probabilities phi if gamma = 1, and else the observed
margin. phi ~ Dirichlet(1/2); gamma ~ Bernoulli(rho); rho ~ Beta(1/2, 1/2); the cluster weights
are truncated stick-breaking with alpha ~ Gamma(2, 1).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from lmlpipe.loglinear import mixture_kernels
from lmlpipe.loglinear.mixture_kernels import Rows
from lmlpipe.loglinear.settings import MAX_SUBJECTS, check_range
from lmlpipe.stats.arrays import Flags, Floats, Integers
from lmlpipe.tables import CountTable

CLUSTERS = 8
DIRICHLET = 0.5
ALPHA_SHAPE, ALPHA_RATE = 2.0, 1.0
# Chebyshev nodes. An even choice among these gives the gammas of up to 9 clusters exactly the
# distribution that rho ~ Beta(1/2, 1/2) gives them.
RHO = (1 + np.cos(np.pi * (np.arange(5) + 0.5) / 5)) / 2
LOG_RHO, LOG_REST = np.log(RHO), np.log1p(-RHO)
INFORMATION_PROFILES = 256
NEGLIGIBLE_DEVIANCE = 0.02
SMALLEST = 1e-100


class Profiles:
    """The distinct profiles of some variables, with their levels in one flat list.

    Attributes:
        codes, counts: (m, p) level indices, and (m,) whole counts.
        sizes: (p,) numbers of levels, all of them observed.
        starts: (p + 1,) each variable's first row in the list.
        rows: (m, p) the codes as rows of the list.
        owner, totals, margins: (levels,) each row's variable, count and observed share.
    """

    def __init__(self, codes: NDArray[np.integer], counts: Integers, sizes: Integers):
        self.codes, self.counts, self.sizes = codes.astype(np.uint8), counts, sizes
        self.n = int(counts.sum())
        self.starts = np.r_[0, np.cumsum(sizes)]
        self.rows: Rows = np.ascontiguousarray(codes + self.starts[:-1], dtype=np.uint16)
        self.owner = np.repeat(np.arange(len(sizes)), sizes)
        self.totals = self.tally(counts[:, None])[:, 0].astype(np.int64)
        self.margins = self.totals / self.n
        self._log_margins, self._prior = np.log(self.margins)[:, None], DIRICHLET * sizes[:, None]
        self._constants = gammaln(self._prior) - sizes[:, None] * gammaln(DIRICHLET)

    @classmethod
    def from_table(cls, table: CountTable) -> "Profiles":
        """With the counts rounded to whole subjects, and only the levels that they have."""
        levels = dict(zip(table.variables, table.levels, strict=True))
        rounded = CountTable.from_codes(table.profiles, levels, np.rint(table.counts))
        check_range("the table's total count", rounded.n, 2, MAX_SUBJECTS)
        rounded = rounded.observed()
        return cls(rounded.profiles, rounded.counts.astype(np.int64), np.array(rounded.shape))

    def margin(self, variables: tuple[int, ...]) -> "Profiles":
        """The profiles of these variables alone."""
        codes = np.ascontiguousarray(self.codes[:, variables])
        whole_rows = codes.view(f"V{len(variables)}").ravel()
        _, first, inverse = np.unique(whole_rows, return_index=True, return_inverse=True)
        counts = np.bincount(inverse, self.counts).astype(np.int64)
        return Profiles(codes[first], counts, self.sizes[list(variables)])

    def tally(self, members: NDArray[np.number]) -> Floats:
        """(levels, C) counts from the (m, C) members of each profile in each cluster."""
        tallies = np.zeros((len(self.owner), members.shape[1]))
        mixture_kernels.add_tallies(self.rows, members.astype(float, copy=False), tallies)
        return tallies

    def by_variable(self, values: Floats) -> Floats:
        """Sum (levels, ...) values over each variable's levels."""
        return np.add.reduceat(values, self.starts[:-1])

    def selection_terms(self, tallies: Floats) -> Floats:
        """(p, C) log Bayes factors of gamma = 1 against 0, with phi integrated out."""
        levels = self.by_variable(gammaln(tallies + DIRICHLET) - tallies * self._log_margins)
        return np.asarray(
            levels + self._constants - gammaln(self.by_variable(tallies) + self._prior)
        )


def log_factors_given_rho(terms: Floats) -> Floats:
    """(p, nodes) log likelihood ratios against the margin, with the gammas summed out."""
    return np.logaddexp(terms[:, :, None] + LOG_RHO, LOG_REST).sum(axis=1)


def log_factors(terms: Floats) -> Floats:
    """(p,) how much better a clustering explains each variable than its margin does."""
    return np.logaddexp.reduce(log_factors_given_rho(terms), axis=1) - np.log(len(RHO))


def memberships(rows: Rows, phi: Floats, weights: Floats) -> Floats:
    """(m, C) each profile's probability of each cluster."""
    out = np.empty((len(rows), len(weights)))
    mixture_kernels.memberships(rows, np.log(phi), np.log(weights), out)
    return out


def draw_weights(sizes: Floats, alpha: float, rng: np.random.Generator) -> tuple[Floats, float]:
    """Draw the sticks given the (C,) cluster sizes, then alpha given the sticks."""
    shapes = alpha + sizes.sum() - sizes[:-1].cumsum()
    # log Gamma(a) = log Gamma(a + 1) + log(U) / a, which does not underflow when a is small.
    log_taken, log_left = np.log(rng.standard_gamma(1 + np.array([sizes[:-1], shapes])))
    log_left -= rng.standard_exponential(len(shapes)) / shapes
    log_whole = np.logaddexp(log_taken, log_left)
    log_weights = np.zeros(len(sizes))
    log_weights[1:] = (log_left - log_whole).cumsum()
    alpha = rng.gamma(ALPHA_SHAPE + len(shapes), 1 / (ALPHA_RATE - log_weights[-1]))
    log_weights[:-1] += log_taken - log_whole
    return np.maximum(np.exp(log_weights), SMALLEST), alpha


@dataclass(eq=False)
class View:
    """Some variables and the state of their mixture.

    Attributes:
        variables: their positions in the whole table, in order.
        tallies: (levels, C) their counts in each cluster.
        weights, phi, gamma: (C,), (levels, C) and (p, C), last drawn by `update`. Where gamma is
            false, phi is the margin.
    """

    variables: tuple[int, ...]
    profiles: Profiles
    tallies: Floats
    alpha: float
    weights: Floats
    phi: Floats
    gamma: Flags

    @classmethod
    def from_tallies(
        cls,
        variables: tuple[int, ...],
        profiles: Profiles,
        tallies: Floats,
        rng: np.random.Generator,
        alpha: float = ALPHA_SHAPE / ALPHA_RATE,
    ) -> "View":
        """A view whose parameters are drawn given these tallies."""
        return cls(variables, profiles, tallies, *_draw_parameters(profiles, tallies, alpha, rng))

    @property
    def cluster_sizes(self) -> Floats:
        return self.tallies[: self.profiles.sizes[0]].sum(axis=0)

    def update(self, rng: np.random.Generator) -> None:
        """One Gibbs sweep: split each profile's count over the clusters, then draw parameters."""
        shares = memberships(self.profiles.rows, self.phi, self.weights)
        self.tallies = self.profiles.tally(rng.multinomial(self.profiles.counts, shares))
        self.alpha, self.weights, self.phi, self.gamma = _draw_parameters(
            self.profiles, self.tallies, self.alpha, rng
        )

    def tally_all(self, whole: Profiles, rng: np.random.Generator) -> Floats:
        """Allocate all subjects afresh, and tally every variable of the table by cluster."""
        rows = whole.codes[:, self.variables] + self.profiles.starts[:-1].astype(np.uint16)
        shares = memberships(np.ascontiguousarray(rows), self.phi, self.weights)
        return whole.tally(rng.multinomial(whole.counts, shares))

    def co_selection(self) -> Floats:
        """(p, p) the subjects in clusters of more than one where both variables are selected."""
        sizes = self.cluster_sizes
        return np.einsum("ac,bc,c->ab", self.gamma, self.gamma, sizes * (sizes > 1))

    def marginal_information(self) -> Floats:
        """(p, p) the mutual information of each pair under the mixture."""
        joint = np.einsum("xc,yc,c->xy", self.phi, self.phi, self.weights)
        margins = (self.phi * self.weights).sum(axis=1)
        terms = joint * np.log(joint / np.outer(margins, margins))
        return self.profiles.by_variable(self.profiles.by_variable(terms).T)

    def conditional_information(self, rng: np.random.Generator) -> Floats:
        """(p, p) the same given the rest of the view, averaged over (a sample of) the subjects.

        The diagonal holds each variable's information with all the rest.
        """
        rows, shares = self.profiles.rows, self.profiles.counts / self.profiles.n
        if len(rows) > INFORMATION_PROFILES:
            rows = rows[rng.choice(len(rows), INFORMATION_PROFILES, p=shares)]
            shares = np.full(len(rows), 1 / len(rows))
        members = memberships(rows, self.phi, self.weights) * shares[:, None]
        out = np.zeros((len(self.variables),) * 2)
        overall = (self.phi * self.weights).sum(axis=1)
        negligible = NEGLIGIBLE_DEVIANCE / (2 * self.profiles.n)
        mixture_kernels.add_information(
            rows, members, self.phi, overall, self.profiles.starts, negligible, out
        )
        return out + np.triu(out, 1).T


def _draw_parameters(
    profiles: Profiles, tallies: Floats, alpha: float, rng: np.random.Generator
) -> tuple[float, Floats, Floats, Flags]:
    terms = profiles.selection_terms(tallies)
    by_node = log_factors_given_rho(terms)
    log_odds = (LOG_RHO - LOG_REST)[(by_node + rng.gumbel(size=by_node.shape)).argmax(axis=1)]
    gamma = rng.logistic(size=terms.shape) < terms + log_odds[:, None]
    draws = np.maximum(rng.standard_gamma(tallies + DIRICHLET), SMALLEST)
    own = draws / profiles.by_variable(draws)[profiles.owner]
    phi = np.where(gamma[profiles.owner], own, profiles.margins[:, None])
    weights, alpha = draw_weights(tallies[: profiles.sizes[0]].sum(axis=0), alpha, rng)
    return alpha, weights, phi, gamma
