"""A whole analysis of one table, and the stages into which the pipeline splits it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lmlpipe.compute.parallel import threaded_map
from lmlpipe.errors import InputError
from lmlpipe.loglinear import enumeration, summaries
from lmlpipe.loglinear.chains import Chain, Diagnosis, diagnose, pool, run_chain
from lmlpipe.loglinear.clustering import Clustering, cluster
from lmlpipe.loglinear.evidence import Evidence
from lmlpipe.loglinear.posterior import Posterior
from lmlpipe.loglinear.settings import Options, Settings, check_size
from lmlpipe.stats.arrays import Floats
from lmlpipe.tables import CountTable, Data, as_table

DEFAULTS = Settings()


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """The posterior of graphs on one table. docs/loglinear.md lists the columns of its tables.

    Attributes:
        method: "enumerate", "collapsed" or "reversible-jump".
        posteriors: one for each of `settings.scales`; None where the chains did not converge.
        chains, diagnosis: of the chains at the main prior scale, if any were run.
    """

    table: CountTable
    settings: Settings
    method: str
    posteriors: Sequence[Posterior | None]
    chains: Sequence[Chain] = ()
    diagnosis: Diagnosis | None = None

    @property
    def converged(self) -> bool:
        """Whether there is a posterior: the graphs were enumerated, or the chains agree."""
        return self.posteriors[0] is not None

    @property
    def status(self) -> str:
        """ "ok", or a sentence on why there is no answer."""
        if self.diagnosis is None or self.diagnosis.converged:
            return "ok"
        return (
            f"The chains have not converged, so no posterior is given: "
            f"{'; '.join(self.diagnosis.failures)}. Use more iterations or fewer variables."
        )

    @property
    def posterior(self) -> Posterior:
        """The posterior at the main prior scale. Chains that disagree give none."""
        if self.posteriors[0] is None:
            raise InputError(self.status)
        return self.posteriors[0]

    @cached_property
    def evidence(self) -> Evidence:
        """The table's `Evidence` at the main prior scale, for fitting a model of your own."""
        return Evidence(self.table, self.settings.prior_scale, self.settings.zero_fill)

    def __repr__(self) -> str:
        head = (
            f"Graphical log-linear models of {self.table.n:,.0f} subjects, prior scale "
            f"{self.settings.prior_scale:g}, method {self.method}."
        )
        return f"{head}\n{self.posterior if self.converged else self.status}"

    def models(self, count: int = 20) -> pd.DataFrame:
        """The most probable models, best first."""
        rng = np.random.default_rng(self.settings.seed)
        return summaries.models(self.evidence, self.posterior, count, rng)

    def edges(self) -> pd.DataFrame:
        """The probability of each edge."""
        return summaries.edges(self.posterior, self.diagnosis)

    def terms(self) -> pd.DataFrame:
        """The interaction parameters, in the best model and averaged over models."""
        return summaries.terms(self.evidence, self.posterior)

    def sensitivity(self) -> pd.DataFrame:
        """The probabilities of the best models, and of every edge, at each prior scale."""
        return summaries.sensitivity(self.posterior, *self.posteriors[1:])


def analyse(
    table: Data,
    settings: Settings = DEFAULTS,
    *,
    guide: ArrayLike | None = None,
    threads: int = 1,
    **options: Unpack[Options],
) -> Analysis:
    """Enumerate or sample the graphs on the variables of a `CountTable` or a data frame.

    Keywords set the fields of `Settings`.

    Args:
        guide: (p, p) the matrix T, if it is at hand; else the strategy's clustering is run.
        threads: how many chains run at once. It changes no result.
    """
    if not isinstance(settings, Settings):
        raise InputError(
            f"Give settings as keywords, such as prior_scale=2, or as Settings; not {settings!r}."
        )
    table, settings = as_table(table), replace(settings, **options)
    method = choose_method(table, settings)
    if method == "enumerate":
        return conclude(table, settings, method, [])
    guide = find_guide(table, settings) if guide is None else guide
    runs = threaded_map(
        partial(sample, table, settings, method, guide), range(settings.chains), threads
    )
    return conclude(table, settings, method, list(runs))


def varying(table: CountTable) -> list[str]:
    """The variables that take two or more values. The data say nothing of any other's edges."""
    return [
        name for name, size in zip(table.variables, table.observed().shape, strict=True) if size > 1
    ]


def choose_method(table: CountTable, settings: Settings) -> str:
    """Resolve "auto", and refuse at once a table that the method cannot take."""
    check_size(table)
    if len(table.variables) < 2:
        raise InputError("A graph needs at least two variables that vary.")
    if constant := sorted(set(table.variables) - set(varying(table))):
        raise InputError(f"Variable {constant[0]!r} has only one value. Leave it out.")
    if settings.method == "enumerate":
        enumeration.check_enumerable(table)
    if settings.method != "auto":
        return settings.method
    cheap = enumeration.enumeration_work(table.shape) <= enumeration.CHEAP_WORK
    return "enumerate" if cheap else "collapsed"


def find_guide(
    table: CountTable, settings: Settings, known: tuple[Clustering, Clustering] | None = None
) -> Floats | None:
    """The strategy's T. The `known` multi-view and single-view clusterings serve if they fit."""
    if settings.strategy == "uniform":
        return None
    single_view = settings.strategy == "single-view"
    if known and known[0].variables == table.variables:
        return known[single_view].t
    return cluster(table, single_view=single_view, sweeps=settings.sweeps, seed=settings.seed).t


def cluster_both_ways(table: CountTable, settings: Settings) -> tuple[Clustering, Clustering]:
    """The multi-view clustering and the single-view one."""
    run = partial(cluster, table, sweeps=settings.sweeps, seed=settings.seed)
    return run(), run(single_view=True)


def sample(
    table: CountTable, settings: Settings, method: str, guide: ArrayLike | None, chain: int
) -> list[Chain]:
    """Run one numbered chain at each of `settings.scales`."""
    return [
        run_chain(
            Evidence(table, scale, settings.zero_fill),
            settings.iterations,
            sampler=method,
            guide=guide,
            seed=settings.seed,
            chain=chain,
        )
        for scale in settings.scales
    ]


def conclude(
    table: CountTable, settings: Settings, method: str, runs: Sequence[Sequence[Chain]]
) -> Analysis:
    """Enumerate, or judge and pool what `sample` gave for each chain."""
    if method == "enumerate":
        exact = enumeration.enumerate_at_scales(table, settings.scales, settings.zero_fill)
        return Analysis(table, settings, method, exact)
    by_scale = list(zip(*runs, strict=True))
    pooled = [
        pool(each, table.variables) if diagnose(each).converged else None for each in by_scale
    ]
    return Analysis(table, settings, method, pooled, by_scale[0], diagnose(by_scale[0]))
