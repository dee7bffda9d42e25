"""`lmlpipe lml`: search for, or fit, an expanded graph of marginal independence on one table."""

import re
from collections.abc import Sequence
from typing import Annotated

import typer

from lmlpipe.commands import table_options as shared
from lmlpipe.errors import InputError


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
    baselines = shared.assignments(baseline, "--baseline")
    table = shared.read_table(table_file, columns, cuts).with_baselines(baselines)

    from lmlpipe.io.staging import staged_folder
    from lmlpipe.lml.checks import check_fit
    from lmlpipe.lml.model import fit_graph
    from lmlpipe.lml.searches.search import search_graph

    found = None
    if own_model:
        fit = fit_graph(table, _split(missing, table.variables), _split(zero, table.variables))
    else:
        expanded = None if expand is None else [n.strip() for n in expand.split(",") if n.strip()]
        free = [name for name in table.variables if choose_baselines and name not in baselines]
        found = search_graph(table, search, expanded, free)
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
