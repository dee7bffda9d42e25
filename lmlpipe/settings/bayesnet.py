"""The `bayesnet` section."""

from dataclasses import dataclass
from typing import Literal

from lmlpipe.settings.fields import setting


@dataclass(slots=True)
class Bayesnet:
    """The Bayesian network on the panel. Names are those of the panel's variables: the phenotype's
    column, the covariates and the SNPs."""

    enabled: bool = setting(True, "Whether this analysis runs.")
    ess: float = setting(
        9, "The equivalent sample size of the BDeu prior.", least=1e-06, most=1000000.0
    )
    search: Literal["auto", "exact", "greedy", "annealing", "heuristic"] = setting(
        "auto",
        "`auto` is `exact` up to 20 variables, then `heuristic`.",
    )
    max_parents: int | None = setting(
        None,
        "The most parents of one variable. By default, no limit up to 8 variables and 4 above.",
        least=0,
    )
    restarts: int = setting(20, "How often the greedy search starts again.", least=0)
    require: list[str] = setting([], 'Arcs that the network must have, such as `["age->status"]`.')
    forbid: list[str] = setting(
        [], 'Arcs that it must not have. `["*->age"]` bars every arc into age.'
    )
    multidag: list[str] = setting(
        [], "For each of these variables, also learn a DAG within each of its levels."
    )
    context_ess: Literal["divided", "full"] = setting(
        "divided",
        "The equivalent sample size is `divided` among a multiDAG's contexts, or each gets it "
        "in `full`. Both Bayes factors are reported.",
    )
    query: list[str] = setting(
        [],
        'Probabilities to find, such as `["status | rs1=AG, sex=F"]`. By default, the phenotype'
        " at each level of each variable that is joined to it.",
    )
    evidence: list[str] = setting(
        [],
        'The belief bars are shown before and after this evidence, such as `["rs1=AG"]`. By '
        "default, the phenotype at its last level.",
    )
    expect: list[str] = setting(
        [], 'Associations that the graph should show, such as `["status~age"]`.'
    )
    d_separation: list[str] = setting(
        [], 'Independences to look up in the graph, such as `["status~rs2 | rs1"]`.'
    )
    bootstrap: int | None = setting(
        None,
        "Bootstrap replicates. By default 200, or as few as 20 where the search is long.",
        least=0,
        most=10_000,
    )
    ess_values: list[float] = setting(
        [1, 3, 9, 27],
        "Equivalent sample sizes at which to repeat the search, besides `ess`.",
        least=1e-06,
        most=1000000.0,
    )
