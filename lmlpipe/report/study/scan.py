"""The single-SNP tests, and the SNPs that they selected."""

import numpy as np
import pandas as pd

from lmlpipe.association.models import MODELS
from lmlpipe.report.page import MOST_ROWS, Block, Heading, Paragraph, Picture, Section, Table
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.wording import counted, interval, listed, quoted, sentence
from lmlpipe.stats.arrays import Integers


def scan_section(results: Results) -> Section:
    scan, selection = results.summary("scan"), results.summary("selection")
    tests = listed([f"{name} ({count:,})" for name, count in scan["tests"].items()])
    inflation = f" Genomic-control lambda is {scan['lambda']:.3f}." if scan["lambda"] else ""
    blocks: list[Block] = [
        Paragraph(
            f"Tests used, with the number of SNPs: {tests or 'none'}. All results:",
            link="association.parquet",
        ),
        Picture(
            results.files["manhattan"],
            f"Manhattan plot of the {scan['model']} test against {quoted(results.phenotype)}.",
        ),
        Picture(results.files["qq"], f"QQ plot of the same p-values.{inflation}"),
        Heading("Selected SNPs"),
        Paragraph(
            sentence(f"{counted(selection['selected'], 'SNP')} met the rule: {selection['rule']}")
            + " W is the more frequent allele and M the other."
            + (
                " The tables hold the most significant."
                if selection["selected"] > MOST_ROWS
                else ""
            )
        ),
        *(Paragraph(note, warning=True) for note in selection["notes"]),
    ]
    if selection["selected"]:
        tails = results.table("selected", ["neg_log10_p"])["neg_log10_p"].to_numpy()
        shown = np.sort(np.argsort(-tails, kind="stable")[:MOST_ROWS])
        blocks += [_selected_table(results, shown), *_phenotype_graphs(results, shown)]
    return Section("Association", blocks)


def _phenotype_graphs(results: Results, shown: Integers) -> list[Block]:
    summary = results.summary("graph_summary")
    blocks: list[Block] = [
        Heading("Each SNP with the phenotype"),
        *map(Paragraph, summary["notes"]),
    ]
    if summary["searched"]:
        titles = {
            "snp": "SNP",
            "adjusted_missing_edges": "missing, adjusted",
            "missing_edges": "missing, pooled",
            "adjusted_p": "adjusted p",
            "min_expected": "smallest expected count",
            "verdict": "verdict",
        }
        frame = results.rows("graphs", shown)[list(titles)].rename(columns=titles)
        caption = (
            "The expanded graph of the phenotype with each SNP; the verdict is adjusted. It is "
            "no mode of inheritance: a missing R edge says that MM samples have the average "
            "phenotype, while under the classical dominant model both edges are present."
        )
        blocks.append(Table(frame, caption, "phenotype_graphs.tsv", total=results.count("graphs")))
    return blocks


def _selected_table(results: Results, shown: Integers) -> Table:
    snps = results.rows("selected", shown)
    by_model = snps[[f"neg_log10_p_{model}" for model in MODELS]].set_axis(list(MODELS), axis=1)
    frame = pd.DataFrame(
        {
            "SNP": snps["snp"],
            "chr": snps["chromosome"],
            "position": snps["position"],
            "W/M": snps["wild"] + "/" + snps["mutant"],
            "WW, WM, MM": [f"{s.n_ww}, {s.n_wm}, {s.n_mm}" for s in snps.itertuples()],
            **by_model,
            "smallest p": by_model.fillna(-1).idxmax(axis=1),
            "test": snps["test"].astype(str) + np.where(snps["sparse"], ", sparse", ""),
        }
    )
    for name, title in (("odds_ratio_additive", "odds ratio"), ("beta_additive", "effect")):
        if name in snps:
            frame[f"additive {title}"] = snps[name]
            bounds = zip(snps["ci_lower_additive"], snps["ci_upper_additive"], strict=True)
            frame["95% interval"] = [interval(*ends) for ends in bounds]
    return Table(
        frame,
        "Each genetic model's column holds its -log10 p. The smallest p does not prove a mode of "
        "inheritance: the five tests are strongly correlated.",
        link="selected.tsv",
        total=results.count("selected"),
    )
