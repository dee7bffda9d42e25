"""With no trait: the associations between chromosomes."""

from collections.abc import Iterator

import pandas as pd

from lmlpipe.epistasis.unlinked import Cause
from lmlpipe.report.cells import Cell, display, p_text
from lmlpipe.report.page import Block, Panel, Panels, Paragraph, Section, Table
from lmlpipe.report.study import epistasis
from lmlpipe.report.study.epistasis import Pair, Searched
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.wording import counted

TITLE = "Associations between chromosomes"
INTRODUCTION = (
    "SNPs of different chromosomes should be independent, given ancestry and relatives. They are "
    "not if a combination of their genotypes is lethal or selected against, or if a marker really "
    "lies on the other's chromosome."
)


def unlinked_findings(results: Results) -> list[str]:
    searched = Searched(results)
    if not (pairs := searched.summary["pairs"]):
        return []
    found = searched.findings
    text = (
        f"Among the {pairs:,} pairs of SNPs on different chromosomes, "
        f"{counted(len(found), 'pair')} of loci {'are' if len(found) > 1 else 'is'} associated."
    )
    return [text, *map(_in_words, found[: epistasis.MOST_NAMED])]


def unlinked_methods(results: Results) -> Iterator[str]:
    if pairs := Searched(results).summary["pairs"]:
        yield (
            f"The {pairs:,} pairs of SNPs on different chromosomes were tested for association "
            "with the same adjustment as the graphs, and with Bonferroni's correction for the "
            "four-df test and the four single edges of every pair."
        )


def unlinked_section(results: Results) -> Section:
    searched = Searched(results)
    opening = unlinked_findings(results)[:1] or [searched.summary["why_not"]]
    blocks: list[Block] = [Paragraph(INTRODUCTION, aside=True), Paragraph(opening[0])]
    if len(pairs := searched.pairs):
        causes = pairs["cause"].where(pairs["finding"], "suggestive").tolist()
        frame = pd.DataFrame(epistasis.pair_columns(results, pairs) | {"verdict": causes})
        key = {name: epistasis.KEY[name] for name in ("p", "corrected p", "carried by")}
        table = Table(frame, epistasis.CAPTION, "epistasis.tsv", [*pairs["finding"]], about=key)
        blocks += [epistasis.pair_map(results, pairs), table]
    panels = [
        Panel(f"unlinked-{at}", f"{it['snp_a']} with {it['snp_b']}", _panel(searched, it))
        for at, it in enumerate(searched.findings[: epistasis.MOST_PANELS], 1)
    ]
    return Section(TITLE, blocks + [Panels("Pair", "pairs", panels)] * bool(panels))


def _in_words(pair: Pair) -> str:
    both, p = f"{pair['snp_a']} and {pair['snp_b']}", f"p = {p_text(pair['neg_log10_p'])}"
    if pair["cause"] == Cause.LACKING:
        one, other = (
            "anything but " * it.startswith("not") + epistasis.genotype_of(pair, end, it[-1])
            for end, it in zip("ab", pair["lacking"].split(", "), strict=True)
        )
        return (
            f"Too few samples have {one} together with {other} ({p}), as when that combination "
            "is lethal."
        )
    if pair["cause"] == Cause.UNKNOWN:
        return f"The SNPs {both} are associated, and the pattern does not tell why ({p})."
    text = f"The SNPs {both} go together as linked markers do (r² = {display(pair['r2'])}; {p})."
    if not pair["misplaced"]:
        return f"{text} A stretch of the map may be on the wrong chromosome."
    home = pair["chromosome_b" if pair["misplaced"] == pair["snp_a"] else "chromosome_a"]
    return f"{text} It is {pair['misplaced']} that seems misplaced, from chromosome {home}."


def _panel(searched: Searched, pair: Pair) -> list[Block]:
    cells = searched.cells_of(pair)
    counts = zip(cells["n"], cells["expected"], strict=True)
    frame = epistasis.cell_frame(pair, cells, [Cell(f"{n:,} ({due:,.1f})", 0) for n, due in counts])
    caption = "The samples with each two genotypes, and those expected after adjustment."
    return [Paragraph(_in_words(pair)), Table(frame, caption, "epistasis_cells.tsv", fixed=True)]
