"""The `loglinear` section."""

from dataclasses import dataclass
from typing import Literal

from lmlpipe.settings.fields import setting


@dataclass(slots=True)
class Loglinear:
    """The graphical log-linear models on the panel."""

    enabled: bool = setting(True, "Whether this analysis runs.")
    max_cells: int | None = setting(
        None,
        "The most cells in the graphs' table. By default twice the number of complete samples,"
        " and at most 5,000.",
        least=4,
        most=65_536,
    )
    prior_scale: float = setting(
        1,
        "Multiplies the covariance of the unit-information prior. Larger means fewer edges.",
        least=0.01,
        most=1000,
    )
    zero_fill: float = setting(
        0, "The count to put in empty cells. None is needed.", least=0, most=1
    )
    method: Literal["auto", "enumerate", "collapsed", "reversible-jump"] = setting(
        "auto",
        "How graphs are searched. `auto` enumerates them all where that is cheap (up to six "
        "variables), and else runs `collapsed` chains. `reversible-jump` is slower, and needs "
        "no Laplace approximation.",
    )
    strategy: Literal["uniform", "single-view", "multi-view"] = setting(
        "multi-view", "Which clustering guides half of a chain's jumps. It changes only the speed."
    )
    chains: int = setting(4, "How many chains sample graphs.", least=2, most=64)
    iterations: int = setting(
        100000,
        "The length of each chain.",
        least=100,
        most=1_000_000_000,
    )
    sweeps: int = setting(
        600,
        "The length of each of the clustering's two chains.",
        least=30,
        most=1_000_000,
    )
