"""`lmlpipe lml`: search for, or fit, an expanded graph of marginal independence on one table."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from lmlpipe.commands import table_options as shared
from lmlpipe.errors import InputError

if TYPE_CHECKING:
    from lmlpipe.tables import Data


def command(
    table_file: shared.TableFile,
    out: shared.Out,
    baseline: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=LEVEL", help="A baseline. Default: the first level."),
    ] = None,
    choose_baselines: Annotated[
        bool,
        typer.Option("--choose-baselines", help="Choose the other baselines by the criterion."),
    ] = False,
    search: Annotated[
        str,
        typer.Option(
            help="orderings, stepwise, exhaustive (over plain graphs, unless --expand), or none "
            "for the saturated model. auto is orderings for up to four variables, else stepwise."
        ),
    ] = "auto",
    expand: Annotated[
        str | None,
        typer.Option(
            metavar="A,B", help="Search with only these columns expanded; '' for plain graphs."
        ),
    ] = None,
    missing: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A:B",
            help="Fit your own graph, which lacks this edge. Each end is COLUMN or COLUMN=LEVEL.",
        ),
    ] = None,
    zero: Annotated[
        list[str] | None,
        typer.Option(metavar="A:B:C", help="In your own model, also set this gamma to zero."),
    ] = None,
    given: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="Find the graph of the other columns given these: groups, or numbers such as age.",
        ),
    ] = None,
    resamples: Annotated[
        int,
        typer.Option(min=0, max=100_000, help="For the bootstrap p-value of a sparse table."),
    ] = 999,
    columns: shared.Columns = None,
    cuts: shared.Cuts = None,
    seed: shared.Seed = 1,
) -> None:
    """Find the expanded graph of marginal independence that fits best, or fit your own."""
    own_model = bool(missing or zero) or search == "none"
    if own_model and (search not in ("auto", "none") or expand is not None or choose_baselines):
        raise InputError(
            "--missing, --zero and --search none give the model, so they cannot go with a search, "
            "--expand or --choose-baselines."
        )
    if zero and given:
        raise InputError(
            "--zero cannot go with --given, which tests edges and fits no other gamma."
        )
    baselines = shared.assignments(baseline, "--baseline")
    expanded = None if expand is None else shared.names(expand)

    from lmlpipe import lml
    from lmlpipe.io.staging import staged_folder
    from lmlpipe.lml.checks import check_fit
    from lmlpipe.table_files import read_with_covariates

    data: Data
    if given is not None:
        wanted, points = shared.names(",".join(given)), shared.cut_points(cuts)
        data, given = read_with_covariates(table_file, wanted, shared.names(columns), points)
        variables = [name for name in data.columns[:-1] if name not in given]
    else:
        data = shared.read_table(table_file, columns, cuts)
        variables = list(data.variables)
    edges = _split(missing, variables)
    free = [name for name in variables if choose_baselines and name not in baselines]

    found: lml.Search[lml.GraphModel] | None = None
    fit: lml.GraphModel
    if own_model and given is not None:
        fit = lml.fit_adjusted(data, given, edges, baselines=baselines)
    elif own_model:
        fit = lml.fit_graph(data, edges, _split(zero, variables), baselines=baselines)
    elif given is not None:
        found = lml.search_adjusted(data, given, search, expanded, free, baselines=baselines)
        fit = found.fit
    else:
        found = lml.search_graph(data, search, expanded, free, baselines=baselines)
        fit = found.fit

    from lmlpipe.report.lml.results import summary_lines, write_results

    with staged_folder(out, inputs=[table_file]) as folder:
        result = write_results(folder, fit, found, check_fit(fit, resamples, seed), table_file.name)
    typer.echo("\n".join([*summary_lines(result), f"Results: {out / 'report.html'}"]))


def _split(terms: list[str] | None, variables: Sequence[str]) -> list[list[str]]:
    """Split each term at its colons, but for those within a column's or a level's name."""
    column = "|".join(map(re.escape, sorted(variables, key=len, reverse=True)))
    name = re.compile(rf"\s*((?:{column})(?:=.*?)?)\s*(?::(?=\s*(?:{column})\s*(?:[=:]|$))|$)")
    split = []
    for term in terms or []:
        matches = list(name.finditer(term))
        whole = "".join(match[0] for match in matches) == term and len(matches) > 1
        split.append([match[1] for match in matches] if whole else term.split(":"))
    return split
