"""What went in, and what quality control removed."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from lmlpipe.qc.sample_checks import DUPLICATE_OF
from lmlpipe.report.page import Block, Bullets, Paragraph, Section, Table
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.samples import structure_blocks
from lmlpipe.report.study.wording import counted, listed, quoted


def samples_left_out(results: Results) -> dict[str, int]:
    """Of those that have genotypes, by reason."""
    counts: Counter[str] = Counter()
    for reason, count in results.summary("scan")["excluded_samples"].items():
        counts["duplicate" if reason.startswith(DUPLICATE_OF) else reason] += count
    return dict(counts.most_common())


def left_out_sentences(results: Results) -> Iterator[str]:
    snps = Counter(results.summary("scan")["excluded_snps"]).most_common()
    for kind, counts in ("Samples", samples_left_out(results).items()), ("SNPs", snps):
        if reasons := [f"{reason} ({count:,})" for reason, count in counts]:
            yield f"{kind} left out: {listed(reasons, 3)}."


def input_section(results: Results) -> Section:
    trait, scan = results.trait, results.summary("scan")
    paths = results.config["genotypes"]["path"]
    levels = [
        f"{quoted(level)} in {n:,}"
        for level, n in zip(trait.levels, trait.phenotype.counts() or (), strict=True)
    ]
    left_out = samples_left_out(results)
    genotyped = scan["samples_analysed"] + sum(left_out.values())
    kind = "ordinal" if trait.ordered else "categorical" if levels else "quantitative"
    if trait.time:
        kind = f"an event, with its time in {quoted(trait.time.name)}"
    text = (
        f"{counted(len(paths), 'genotype file').capitalize()} "
        f"({listed([Path(path).name for path in paths], 2)}) held "
        f"{genotyped:,} samples and {scan['snps_read']:,} variants."
    )
    if not trait.absent:
        text += f" The phenotype, {quoted(results.phenotype)}, is {kind}"
        text += (
            f": {listed(levels, 20)} analysed "
            f"samples{'' if trait.ordered else '; the first is the baseline'}."
            if levels
            else "."
        )
    if covariates := [covariate.name for covariate in trait.covariates]:
        text += f" The tests adjust for {listed(covariates, 20)}."
    if trait.groups and trait.groups_name != trait.name:
        text += f" The groups are those of the column {quoted(trait.groups_name)}."
    rows = [
        (kind, *row)
        for kind, read, reasons, kept in (
            ("samples", genotyped, left_out, scan["samples_analysed"]),
            ("SNPs", scan["snps_read"], scan["excluded_snps"], scan["tested"]),
        )
        for row in (
            ("read", read),
            *((f"left out: {reason}", count) for reason, count in reasons.items()),
            ("analysed", kept),
        )
    ]
    blocks: list[Block] = [
        Paragraph(text),
        Table(
            pd.DataFrame(rows, columns=["kind", "fate", "count"]),
            "Every sample and SNP read is accounted for; each one left out has its reason.",
            link="excluded.tsv",
            fixed=True,
        ),
    ]
    if notes := results.data_notes:
        blocks.append(Bullets(notes))
    return Section("Data and QC", blocks + structure_blocks(results))
