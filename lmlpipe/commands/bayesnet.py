"""`lmlpipe bayesnet`: learn a Bayesian network from a table."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from lmlpipe.commands.table_options import Columns, Cuts, Out, Seed, TableFile, read_table
from lmlpipe.errors import InputError
from lmlpipe.io.staging import staged_folder
from lmlpipe.settings.bayesnet import Bayesnet

if TYPE_CHECKING:
    import pandas as pd

DEFAULTS = Bayesnet()
ESS_VALUES = ",".join(map(str, DEFAULTS.ess_values))
MOST_DEFAULT_THREADS = 4
MOST_ARCS_PRINTED = 40


def _option(metavar: str, description: str, least: int | None = None) -> Any:
    return typer.Option(metavar=metavar, help=description, min=least)


def command(
    path: TableFile,
    out: Out,
    columns: Columns = None,
    cuts: Cuts = None,
    ess: Annotated[
        float, _option("N", "The equivalent sample size of the BDeu prior.")
    ] = DEFAULTS.ess,
    target: Annotated[
        str | None, _option("NAME", "The phenotype: report what is tied to it directly.")
    ] = None,
    case_control: Annotated[
        bool, typer.Option("--case-control", help="Subjects were sampled by the --target.")
    ] = False,
    search: Annotated[
        str,
        _option(
            "METHOD",
            "exact, greedy, annealing, or heuristic (greedy, then annealing). "
            "auto is exact up to 20 variables, then heuristic.",
        ),
    ] = DEFAULTS.search,
    max_parents: Annotated[
        int | None, _option("K", "By default, no limit up to 8 variables and 4 above.", least=0)
    ] = None,
    restarts: Annotated[
        int, _option("N", "Restarts of the greedy search.", least=0)
    ] = DEFAULTS.restarts,
    require: Annotated[list[str] | None, _option("'A->B'", "An arc that must be there.")] = None,
    forbid: Annotated[
        list[str] | None, _option("'A->B'", "An arc that must not; '*->age' bars all into age.")
    ] = None,
    multidag: Annotated[
        list[str] | None, _option("NAME", "Also learn a DAG within each level of this variable.")
    ] = None,
    context_ess: Annotated[
        str,
        _option("divided|full", "Each context gets a share of the ESS or, with full, all of it."),
    ] = DEFAULTS.context_ess,
    query: Annotated[
        list[str] | None, _option("'A | B=b, C=c'", "A probability to find, with its interval.")
    ] = None,
    evidence: Annotated[
        list[str] | None, _option("B=b", "Show the belief bars before and after this evidence.")
    ] = None,
    expect: Annotated[
        list[str] | None, _option("'A~B'", "An association that the graph should show.")
    ] = None,
    d_separation: Annotated[
        list[str] | None, _option("'A~B | C, D'", "Ask whether the graph makes them independent.")
    ] = None,
    bootstrap: Annotated[
        int | None,
        _option("N", "Replicates. By default 200, or as few as 20 for a long search.", least=0),
    ] = None,
    ess_values: Annotated[
        str, _option("X,Y", "Equivalent sample sizes at which to repeat the search.")
    ] = ESS_VALUES,
    seed: Seed = 1,
    threads: Annotated[int | None, _option("N", "By default, up to 4.", least=1)] = None,
) -> None:
    """Learn a Bayesian network: which associations are direct.

    The options that take an arc, a query, evidence, an association or a multiDAG can be repeated.
    """
    from lmlpipe.bayesnet.analysis import Plan, analyse
    from lmlpipe.report.bayesnet.page import write_results
    from lmlpipe.report.bayesnet.results import overview

    if case_control and target is None:
        raise InputError("--case-control needs --target, the variable that holds the status.")
    try:
        other_ess = [float(value) for value in ess_values.split(",")]
    except ValueError:
        raise InputError(f"--ess-values takes numbers such as 1,3,9, not {ess_values!r}.") from None
    table = read_table(path, columns, cuts)
    if len(table.variables) < 2:
        raise InputError(f"A network needs two or more variables, and {path} gives one.")
    settings = Bayesnet(
        ess=float(ess),
        search=cast(Any, search),
        max_parents=max_parents,
        restarts=restarts,
        require=require or [],
        forbid=forbid or [],
        multidag=multidag or [],
        context_ess=cast(Any, context_ess),
        query=query or [],
        evidence=evidence or [],
        expect=expect or [],
        d_separation=d_separation or [],
        bootstrap=bootstrap,
        ess_values=other_ess,
    )
    plan = Plan.from_settings(table, settings, seed, target, case_control)
    with staged_folder(out, inputs=[path]) as folder:
        analysis = analyse(table, plan, threads or min(os.cpu_count() or 1, MOST_DEFAULT_THREADS))
        frames = write_results(analysis, folder, path.name)
    paragraphs = [overview(analysis), _arcs(frames["arcs"]), _answers(frames), analysis.notes]
    texts = ["\n".join(lines) for lines in paragraphs]
    typer.echo("\n\n".join([*filter(None, texts), f"Results: {out / 'report.html'}"]))


def _arcs(arcs: pd.DataFrame) -> Iterator[str]:
    best = arcs[arcs["in_best"].astype(bool)].to_dict("records")
    names = [
        f"{arc['from']} {'->' if arc['directed'] or arc['imposed'] else '--'} {arc['to']}"
        for arc in best
    ]
    width = max(map(len, names), default=0)
    if best:
        yield f"{'arc':{width}}  bootstrap  found at ESS"
    for name, arc in zip(names[:MOST_ARCS_PRINTED], best, strict=False):
        share = f"{arc['bootstrap']:.2f}" if arc["bootstrap"] >= 0 else "-"
        yield f"{name:{width}}  {share:>9}  {arc['ess']}"
    if len(best) > MOST_ARCS_PRINTED:
        yield f"and {len(best) - MOST_ARCS_PRINTED} more in arcs.tsv"


def _answers(frames: dict[str, pd.DataFrame]) -> Iterator[str]:
    for row in frames["separations"].to_dict("records"):
        given = f" given {row['given']}" if row["given"] else ""
        state = "independent" if row["d_separated"] else "associated"
        check = {True: ", as expected", False: ", NOT as expected", None: ""}[row["as_expected"]]
        yield f"The graph makes {row['a']} and {row['b']} {state}{given}{check}."
    for row in frames["queries"].to_dict("records"):
        caution = f"; {row['meaning']}" if row["meaning"] else ""
        yield (
            f"{row['query']} = {row['probability']:.4g} in the {row['model']} "
            f"(95% interval {row['lower']:.3g} to {row['upper']:.3g}){caution}"
        )
