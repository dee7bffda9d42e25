"""The settings of an analysis, and the limits on its table."""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import TypedDict

from lmlpipe.errors import InputError, examples
from lmlpipe.settings.loglinear import Loglinear
from lmlpipe.tables import CountTable

MAX_VARIABLES = 16
MAX_CELLS = 2**16
MAX_PARAMETERS = 2_500
MAX_CLUSTERED_VARIABLES = 250
MAX_SUBJECTS = 10**9

DEFAULTS = Loglinear()
METHODS = ("auto", "enumerate", "collapsed", "reversible-jump")
STRATEGIES = ("uniform", "single-view", "multi-view")


@dataclass(frozen=True)
class Settings:
    """How to analyse a table.

    Attributes:
        prior_scale: multiplies the covariance of the unit-information prior.
        zero_fill: the count put in empty cells for the log-linear models.
        method: one of `METHODS`; "auto" enumerates where that is cheap, else is "collapsed".
        strategy: one of `STRATEGIES`: what guides half of a chain's jumps.
        chains: how many chains sample graphs.
        iterations: the length of each, of which the first fifth is warm-up.
        sweeps: the length of each clustering chain, of which the first third is warm-up.
    """

    prior_scale: float = float(DEFAULTS.prior_scale)
    zero_fill: float = float(DEFAULTS.zero_fill)
    method: str = DEFAULTS.method
    strategy: str = DEFAULTS.strategy
    chains: int = DEFAULTS.chains
    iterations: int = DEFAULTS.iterations
    sweeps: int = DEFAULTS.sweeps
    seed: int = 1

    @classmethod
    def of(cls, section: Loglinear, seed: int) -> "Settings":
        """From those of the config's settings that a job was given."""
        names = (each.name for each in fields(cls) if hasattr(section, each.name))
        return cls(**{name: getattr(section, name) for name in names}, seed=seed)

    def __post_init__(self) -> None:
        check_prior(self.prior_scale, self.zero_fill)
        check_range("the prior scale", self.prior_scale, 0.01, 1000)
        check_choice("method", self.method, METHODS)
        check_choice("strategy", self.strategy, STRATEGIES)
        check_range("chains", self.chains, 2, 64)
        check_range("iterations", self.iterations, 100, 10**9)
        check_range("sweeps", self.sweeps, 30, 10**6)
        check_range("seed", self.seed, 0, math.inf)
        for name in ("chains", "iterations", "sweeps", "seed"):
            if not isinstance(getattr(self, name), Integral):
                raise InputError(f"The value of {name} must be an integer.")

    @property
    def scales(self) -> tuple[float, float, float]:
        """The prior scale, then the two that show how much it matters."""
        return self.prior_scale, self.prior_scale / 2, self.prior_scale * 2


class Options(TypedDict, total=False):
    """The fields of `Settings`, as keywords."""

    prior_scale: float
    zero_fill: float
    method: str
    strategy: str
    chains: int
    iterations: int
    sweeps: int
    seed: int


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"There is no {name} {value!r}; choose from {examples(choices)}.")


def check_range(name: str, value: float, lowest: float, highest: float) -> None:
    if not isinstance(value, Real):
        raise InputError(f"The value of {name} must be a number, not {value!r}.")
    if not lowest <= value <= highest:
        allowed = f"at least {lowest:,}" + (f" and at most {highest:,}" * (highest < math.inf))
        raise InputError(f"The value of {name} must be {allowed}, not {value:,}.")


def check_prior(prior_scale: float, zero_fill: float) -> None:
    if not (isinstance(prior_scale, Real) and 0 < prior_scale < math.inf):
        raise InputError(f"The prior scale must be a number above 0, not {prior_scale}.")
    check_range("the zero fill", zero_fill, 0, 1)


def check_size(table: CountTable) -> None:
    """Refuse a table that is empty, or too large for log-linear models."""
    check_range("the table's total count", table.n, 1, MAX_SUBJECTS)
    if len(table.variables) > MAX_VARIABLES or table.cells > MAX_CELLS:
        raise InputError(
            f"The table has {len(table.variables)} variables and {table.cells:,} cells; log-linear "
            f"models take at most {MAX_VARIABLES} variables and {MAX_CELLS:,} cells. Use fewer "
            "variables, or find their independent groups alone with --clustering-only."
        )
