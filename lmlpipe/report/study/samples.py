"""The samples' quality, ancestry and relatives, and how the scan allowed for them."""

from typing import Any

import pandas as pd

from lmlpipe.report.page import MOST_ROWS, Block, Heading, Paragraph, Picture, Plot, Row, Table
from lmlpipe.report.study.model_methods import heritability_sentences
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.wording import counted, sentence

RELATIVES_KEY = {
    "kinship": "estimated from the genotypes",
    "by pedigree": "what the parents named in the .fam imply",
}


def structure_blocks(results: Results) -> list[Block]:
    structure, samples = results.summary("structure"), results.summary("scan_figures")["samples"]
    drawn = samples["drawn"]
    captions = {
        "qq": "QQ plot: the p-values against those that chance would give. With no bias, all but "
        "the true hits follow the line, and lambda (λ), their median inflation, is near 1.",
        "kinship": "Kinship is 0.5 for duplicates, 0.25 for parent and child or full siblings, and "
        "halves with each further degree. Only close or recorded relatives are counted; "
        f"{structure['unrelated']:,} samples make up a set with none.",
    }
    pictures = [
        Picture(results.folder / f"{name}.svg", caption)
        for name, caption in captions.items()
        if (name == "qq" and name in results.files) or name in drawn
    ]
    relatives, scan = results.table("relatives"), results.summary("scan")
    text = (
        "The graphs allow for what is shown here."
        if results.trait.absent
        else scan["null_model"]["sentence"]
    )
    if structure["eigenvalues"] and relatives.empty:
        text += " No two samples are close relatives."
    return [
        Heading("Ancestry and relatives"),
        Paragraph(text),
        *(Paragraph(it, link="heritability.tsv") for it in heritability_sentences(results)),
        *_explorer(samples["explorer"], drawn, structure["ancestry_pcs"]),
        Row(pictures),
        Paragraph("Every sample's values:", link=results.link("sample_qc_tsv")),
        *_pairs(relatives, results.link("relatives_tsv")),
    ]


def _explorer(data: dict[str, Any], drawn: list[str], real: int) -> list[Block]:
    if "sample_quality" not in drawn:
        return []
    components = (
        "The directions in which the genotypes vary most (principal components, PCs). Clusters are "
        f"ancestries or families. {sentence(counted(real, 'PC'))[:-1]} show{'s' * (real < 2)} more "
        "than noise. Beside them is the "
    )
    caption = (components if len(data["components"]) > 1 else "The ") + (
        "call rate against heterozygosity. F is negative if a sample has more heterozygotes than "
        "expected, as after contamination, and positive if it has fewer. Dashed lines are the "
        "limits that were applied. Point at a sample for its ID."
    )
    if (held := len(data["ids"])) < data["total"]:
        caption += (
            f" The page holds {held:,} of {data['total']:,} samples, the outliers among them."
        )
    return [Plot("samples", "samples", data, caption)]


def _pairs(relatives: pd.DataFrame, link: str) -> list[Block]:
    if relatives.empty:
        return []
    titles = {"id_a": "first", "id_b": "second", "pedigree_kinship": "by pedigree"}
    closest = relatives.sort_values("kinship", ascending=False, kind="stable").head(MOST_ROWS // 10)
    frame = closest.rename(columns=titles).dropna(axis=1, how="all")
    caption = "Related pairs, the closest first."
    return [Table(frame, caption, link, total=len(relatives), about=RELATIVES_KEY)]
