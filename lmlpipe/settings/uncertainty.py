"""The `uncertainty` section."""

from dataclasses import dataclass

from lmlpipe.settings.fields import setting


@dataclass(slots=True)
class Uncertainty:
    """Bootstraps of the pairs and the named sets."""

    resamples: int = setting(
        1000, "Resamples in each bootstrap; 0 turns the bootstraps off.", least=0, most=100_000
    )
    max_pairs: int = setting(
        5000,
        "The most pairs to bootstrap. Pairs beyond ordinary LD come first, then associated pairs "
        "with a partial model, then the strongest.",
        least=0,
    )
    max_seconds: int = setting(
        60, "The budget for bootstrapping a sparse set, in estimated CPU seconds.", least=0
    )
