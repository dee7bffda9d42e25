"""The samples' quality, ancestry and relatives, and how the scan allowed for them."""

from typing import Any

import pandas as pd

from lmlpipe.report.cells import display
from lmlpipe.report.page import MOST_ROWS, Block, Heading, Paragraph, Picture, Row, Table
from lmlpipe.report.study.model_methods import heritability_sentences
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.wording import counted, sentence

RELATIVES_KEY = {
    "kinship": "estimated from the genotypes",
    "by pedigree": "what the parents named in the .fam imply",
}


def structure_blocks(results: Results) -> list[Block]:
    structure, drawn = results.summary("structure"), results.summary("scan_figures")["samples"]
    real = structure["ancestry_pcs"]
    captions = {
        "ancestry": "The two main directions in which the genotypes vary (principal components, "
        f"PCs). Clusters are ancestries or families. {sentence(counted(real, 'PC'))[:-1]} "
        f"show{'s' * (real < 2)} more than noise.",
        "qq": "QQ plot: the p-values against those that chance would give. With no bias, all but "
        "the true hits follow the line, and lambda (λ), their median inflation, is near 1.",
        "sample_quality": "Call rate against heterozygosity. F is negative if a sample has more "
        "heterozygotes than expected, as after contamination, and positive if it has fewer. "
        "Dashed lines are the limits that were applied.",
        "kinship": "Kinship is 0.5 for duplicates, 0.25 for parent and child or full siblings, and "
        "halves with each further degree. Only close or recorded relatives are counted; "
        f"{structure['unrelated']:,} samples make up a set with none.",
    }
    pictures = [
        Picture(results.folder / f"{name}.svg", caption, _spots(drawn.get(name, {})))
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
        Row(pictures),
        Paragraph("Every sample's values:", link=results.link("sample_qc_tsv")),
        *_pairs(relatives, results.link("relatives_tsv")),
    ]


def _spots(spots: dict[str, list[Any]]) -> list[list[Any]]:
    return [
        [
            it.x,
            it.y,
            f"{it.id}\ncall rate {display(it.call_rate)}\n{it.failed}".strip(),
            int(it.stop),
        ]
        for it in pd.DataFrame(spots).itertuples()
    ]


def _pairs(relatives: pd.DataFrame, link: str) -> list[Block]:
    if relatives.empty:
        return []
    titles = {"id_a": "first", "id_b": "second", "pedigree_kinship": "by pedigree"}
    closest = relatives.sort_values("kinship", ascending=False, kind="stable").head(MOST_ROWS // 10)
    frame = closest.rename(columns=titles).dropna(axis=1, how="all")
    caption = "Related pairs, the closest first."
    return [Table(frame, caption, link, total=len(relatives), about=RELATIVES_KEY)]
