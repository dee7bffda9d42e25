"""Start the views, and move single variables between them by Gibbs sampling."""

from dataclasses import dataclass

import numpy as np

from lmlpipe.loglinear import mixture
from lmlpipe.loglinear.mixture import CLUSTERS, Profiles, View
from lmlpipe.stats.arrays import Floats

K_MODES_STEPS = 10


def k_modes_labels(whole: Profiles, rng: np.random.Generator) -> list[int]:
    """Two groups of variables by k-modes; two variables differ by the subjects they differ in."""
    columns = whole.codes.T
    modes = columns[rng.permutation(len(columns))[:2]]
    for _ in range(K_MODES_STEPS):
        distances = [[whole.counts[column != mode].sum() for mode in modes] for column in columns]
        labels = np.argmin(distances, axis=1)
        for group in np.unique(labels):
            members = columns[labels == group]
            votes = [(members == level).sum(axis=0) for level in range(whole.sizes.max())]
            modes[group] = np.argmax(votes, axis=0)
    return labels.tolist()


def one_cluster_views(whole: Profiles, labels: list[int], rng: np.random.Generator) -> list[View]:
    """A view for each label, with all subjects in its first cluster."""
    views = []
    for label in sorted(set(labels)):
        variables = tuple(v for v, mine in enumerate(labels) if mine == label)
        profiles = whole.margin(variables)
        tallies = np.zeros((len(profiles.owner), CLUSTERS))
        tallies[:, 0] = profiles.totals
        views.append(View.from_tallies(variables, profiles, tallies, rng))
    return views


@dataclass(eq=False)
class _Seat:
    """A view while variables come and go: its subjects' clusters stay fixed."""

    view: View
    members: set[int]
    tallies: Floats
    log_factors: Floats


def reassign(
    whole: Profiles, views: list[View], max_views: int, rng: np.random.Generator
) -> list[View]:
    """Draw each variable's view in turn, with phi, gamma, rho and the view weights summed out.

    The empty views are stood for by one clustering drawn from the prior (Neal 2000, algorithm 8).
    """

    def seat_of(view: View) -> _Seat:
        tallies = view.tally_all(whole, rng)
        factors = mixture.log_factors(whole.selection_terms(tallies))
        return _Seat(view, set(view.variables), tallies, factors)

    seats = [seat_of(view) for view in views]
    alphas = rng.gamma(mixture.ALPHA_SHAPE, 1 / mixture.ALPHA_RATE, len(whole.sizes))
    spare = rng.multinomial(whole.totals, _prior_weights(alphas, rng)[whole.owner]).astype(float)
    spare_factors = mixture.log_factors(whole.selection_terms(spare))
    for variable in range(len(whole.sizes)):
        home = next(seat for seat in seats if variable in seat.members)
        home.members.remove(variable)
        empty_share = (max_views - len(seats) + (not home.members)) / max_views
        priors = [len(s.members) + 1 / max_views if s.members else empty_share for s in seats]
        factors = [seat.log_factors[variable] for seat in seats]
        if home.members and empty_share:
            priors.append(empty_share)
            factors.append(spare_factors[variable])
        choice = (np.log(priors) + factors + rng.gumbel(size=len(priors))).argmax()
        if choice == len(seats):
            tallies = spare[whole.owner == variable]
            alone = whole.margin((variable,))
            view = View.from_tallies((variable,), alone, tallies, rng, alphas[variable])
            seats.append(seat_of(view))
        seats[choice].members.add(variable)
        if not home.members:
            seats.remove(home)
    return [_redrawn(whole, seat, rng) for seat in seats]


def _prior_weights(alphas: Floats, rng: np.random.Generator) -> Floats:
    sticks = np.ones((len(alphas), CLUSTERS))
    sticks[:, :-1] = rng.beta(1, alphas[:, None], (len(alphas), CLUSTERS - 1))
    sticks[:, 1:] *= np.cumprod(1 - sticks[:, :-1], axis=1)
    return sticks


def _redrawn(whole: Profiles, seat: _Seat, rng: np.random.Generator) -> View:
    variables = tuple(sorted(seat.members))
    same = variables == seat.view.variables
    profiles = seat.view.profiles if same else whole.margin(variables)
    tallies = seat.tallies[[owner in seat.members for owner in whole.owner.tolist()]]
    return View.from_tallies(variables, profiles, tallies, rng, seat.view.alpha)
