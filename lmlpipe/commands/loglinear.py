"""`lmlpipe loglinear`: the posterior of graphical log-linear models on one table."""

from typing import Annotated

import typer

from lmlpipe.commands import table_options as shared
from lmlpipe.errors import InputError, examples
from lmlpipe.settings.loglinear import Loglinear

DEFAULTS = Loglinear()
CLUSTERING_ONLY = "Only the clustering was asked for."


def command(
    table_file: shared.TableFile,
    out: shared.Out,
    prior_scale: Annotated[
        float, typer.Option(help="Multiplies the covariance of the unit-information prior.")
    ] = DEFAULTS.prior_scale,
    zero_fill: Annotated[
        float, typer.Option(help="The count to put in empty cells.")
    ] = DEFAULTS.zero_fill,
    method: Annotated[
        str,
        typer.Option(
            help="enumerate, collapsed or reversible-jump; auto enumerates where that is cheap."
        ),
    ] = DEFAULTS.method,
    strategy: Annotated[
        str, typer.Option(help="What guides the chains: uniform, single-view or multi-view.")
    ] = DEFAULTS.strategy,
    chains: Annotated[int, typer.Option(help="How many chains sample graphs.")] = DEFAULTS.chains,
    iterations: Annotated[
        int, typer.Option(help="The length of each chain.")
    ] = DEFAULTS.iterations,
    sweeps: Annotated[
        int, typer.Option(help="The length of each clustering chain.")
    ] = DEFAULTS.sweeps,
    clustering_only: Annotated[
        bool,
        typer.Option(
            "--clustering-only", help="Only find independent groups, in a wide table too."
        ),
    ] = False,
    baseline: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=LEVEL", help="A baseline for the interaction terms."),
    ] = None,
    columns: shared.Columns = None,
    cuts: shared.Cuts = None,
    seed: shared.Seed = 1,
    threads: Annotated[int, typer.Option(min=1, help="How many chains run at once.")] = 1,
) -> None:
    """Find the posterior probability of each conditional-independence graph and each edge."""
    from lmlpipe.io.staging import staged_folder
    from lmlpipe.loglinear import analysis
    from lmlpipe.loglinear.settings import Settings

    settings = Settings(prior_scale, zero_fill, method, strategy, chains, iterations, sweeps, seed)
    table = shared.read_table(table_file, columns, cuts)
    table = table.with_baselines(shared.assignments(baseline, "--baseline"))
    varying = analysis.varying(table)
    if len(varying) < 2:
        raise InputError(f"{table_file} has fewer than two variables that vary.")
    constant = [name for name in table.variables if name not in varying]
    notes = [f"Left out, as they do not vary: {examples(constant)}."] if constant else []
    table = table.margin(varying)
    if not clustering_only:
        analysis.choose_method(table, settings)

    from lmlpipe.report.loglinear.page import summary_lines
    from lmlpipe.report.loglinear.results import write_results

    with staged_folder(out, inputs=[table_file]) as folder:
        clusterings = analysis.cluster_both_ways(table, settings)
        outcome: analysis.Analysis | str = CLUSTERING_ONLY
        if not clustering_only:
            guide = analysis.find_guide(table, settings, clusterings)
            outcome = analysis.analyse(table, settings, guide=guide, threads=threads)
        result = write_results(folder, table, outcome, clusterings, notes, subtitle=table_file.name)
    typer.echo("\n".join([*summary_lines(result), f"Results: {out / 'report.html'}"]))
