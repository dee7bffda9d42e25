"""What a reader should know before trusting a model."""

import math
from dataclasses import dataclass

from lmlpipe.errors import examples
from lmlpipe.lml import criterion
from lmlpipe.lml.likelihood.fitting import Margin
from lmlpipe.lml.model import Fit, GraphModel
from lmlpipe.settings.uncertainty import Uncertainty

SECONDS_FOR_BOOTSTRAP = Uncertainty().max_seconds  # as `fit_cost` estimates them
# With fewer, a bootstrap cannot place a p-value against `ALPHA`.
MIN_RESAMPLES = 99
DOUBTFUL_P = 0.01


@dataclass(frozen=True)
class Checks:
    """`bootstrap_p` is NaN unless the table is sparse and `resamples` were drawn."""

    verdict: criterion.Verdict
    bootstrap_p: float
    resamples: int
    notes: list[str]


def check_fit(
    fit: GraphModel, resamples: int = 0, seed: int = 1, seconds: float = SECONDS_FOR_BOOTSTRAP
) -> Checks:
    """The verdict and its reasons. A bootstrap stands in for chi-squared in a sparse table."""
    verdict, bootstrap_p, notes = fit.verdict, math.nan, []
    if failing := [f"{a} with {b}" for a, b, _ in fit.failing_constraints]:
        notes.append(f"These are associated, against the graph: {examples(failing)}.")
    elif len(doubtful := fit.edges().query("missing and p_value < @DOUBTFUL_P")):
        notes.append(
            f"These missing edges have p < {DOUBTFUL_P} on their own, which among so many may be "
            f"chance: {examples(doubtful['a'] + ' with ' + doubtful['b'])}."
        )
    drawn = _affordable(fit, resamples, seconds) if isinstance(fit, Fit) and fit.sparse else 0
    if drawn and isinstance(fit, Fit):
        bootstrap_p = fit.bootstrap_p_value(drawn, seed)
        verdict = criterion.verdict(fit.df, fit.constraint_p, bootstrap_p)
    if bootstrap_p < criterion.ALPHA and not failing:
        notes.append(
            "The bootstrap rejects the model as a whole, though no one constraint of the graph "
            "fails. Use fewer variables at a time."
        )
    elif fit.sparse and not drawn:
        notes.append("The table is too sparse for the chi-squared p-value to be trusted.")
    return Checks(verdict, bootstrap_p, drawn, notes)


def _affordable(fit: Fit, resamples: int, seconds: float) -> int:
    affordable = min(resamples, int(seconds / Margin(fit.graph, fit.zeros).cost))
    return affordable if affordable >= min(MIN_RESAMPLES, resamples) else 0
