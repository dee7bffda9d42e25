"""`lmlpipe combine`: meta-analysis and replication, from finished output folders."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from lmlpipe.errors import InputError
from lmlpipe.io.staging import staged_folder

Model = Literal["codominant", "dominant", "recessive", "overdominant", "additive", "best"]


def command(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="OUTDIR...", help="Finished studies; the discovery cohort first."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go.")],
    model: Annotated[
        Model | None, Option(help="The test that selects. Default: the first cohort's.")
    ] = None,
    threshold: Annotated[
        float | None,
        Option(min=1e-300, max=1, help="The largest p of a hit. Default: the first cohort's rule."),
    ] = None,
    same_strand: Annotated[
        bool, Option("--same-strand", help="A/T and C/G SNPs are on one strand in all cohorts.")
    ] = False,
) -> None:
    """Combine cohorts by fixed effects, and say which findings of the first one replicate."""
    from lmlpipe.association.export import write_summary_statistics
    from lmlpipe.association.selection import cutoff
    from lmlpipe.io.exports import write_tsv
    from lmlpipe.meta.cohort import open_cohorts
    from lmlpipe.meta.combined import Combined
    from lmlpipe.meta.replication import replication
    from lmlpipe.pipeline.folder import UNFINISHED
    from lmlpipe.report.combined import Tables, write_report

    for folder in folders:
        if folder.resolve() == out.resolve():
            raise InputError(f"--out is {folder}, one of the studies. Choose another folder.")
        # With several traits, the note is in the folder above.
        if any((it / UNFINISHED).exists() for it in (folder, folder.resolve().parent)):
            raise InputError(f"The last run of {folder} is unfinished. Run the study to its end.")
    cohorts = open_cohorts(folders)
    first = cohorts[0].facts
    test = model or first.model
    rule = (threshold, "none") if threshold else (first.threshold, first.correction)
    with staged_folder(out) as staged:
        combined = Combined(cohorts, staged / "association.parquet", staged / "sources")
        aligned = combined.write(staged / "unaligned.tsv", test, same_strand)
        write_summary_statistics(combined.association, staged / "summary_statistics.tsv.gz")
        least = cutoff(combined.points[-1], *rule)
        loci = combined.loci(least, first.distance)
        tables = Tables(aligned, loci, combined.cohort_effects(loci), replication(combined))
        for name, table in vars(tables).items():
            write_tsv(table, staged / f"{name}.tsv")
        summary = write_report(combined, tables, test, least, staged)
        combined.sources.unlink()
    typer.echo("\n".join([*summary, "", f"Report: {out / 'report.html'}"]))
