"""The tables that open the report: signals, interactions and the other findings."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.report.cells import Cell, display, p_cells, p_text
from lmlpipe.report.page import MOST_ROWS, Block, Heading, Paragraph, Table
from lmlpipe.report.study import differences, epistasis, haplotypes, interactions
from lmlpipe.report.study.loci import Loci
from lmlpipe.report.study.null_alleles import clearest_null_alleles, null_allele_anchor
from lmlpipe.report.study.pair_findings import edges_text
from lmlpipe.report.study.pairs import pair_anchor
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.scan import listed_table
from lmlpipe.report.study.signal_table import signal_table
from lmlpipe.report.study.wording import counted, sentence

MOST_OF_A_KIND = 50
PLACE = ["snp", "chromosome", "position", "wild", "mutant"]
INTERACTION_KEY = {
    "p": "the test of whether the effect of one depends on the other",
    "corrected p, corrected for": "the one to quote. A pair that the search of pairs found is "
    "corrected for that search, from the better of p and its best single edge",
}
FINDING_KEY = {
    "p": "not corrected for the number of tests, though each row holds after correction. For a "
    "partial association it is that of the departure from ordinary LD",
}
Row = dict[str, Any]


def overview_blocks(results: Results) -> list[Block]:
    loci, blocks = Loci(results), list[Block]()
    if len(loci.signals):
        blocks += [Heading("Signals"), signal_table(results, loci)]
    if len(loci.all) > (searched := loci.signals["locus"].nunique()):
        weaker = counted(len(loci.all) - searched, "weaker locus", "weaker loci")
        text = sentence(
            f"the search for signals left out {weaker}; all are listed under Loci and in"
        )
        blocks.append(Paragraph(text[:-1], link="loci.tsv"))
    if results.config["selection"]["snps"] and results.count("selected"):
        blocks += [Heading("Listed SNPs"), listed_table(results, loci)]
    return blocks + _interactions(results, loci) + finding_blocks(results, loci)


def _interactions(results: Results, loci: Loci) -> list[Block]:
    verdicts = list(interactions.interaction_verdicts(results))
    said = " ".join(
        [*epistasis.epistasis_findings(results)[:1], *(sentence(it) for it, _ in verdicts)]
    )
    if not (rows := list(islice(_interaction_rows(results, loci), MOST_ROWS))):
        return [Heading("Interactions"), Paragraph(said)] if said else []
    about = INTERACTION_KEY | {interactions.effect_title(results): interactions.EFFECT_MEANING}
    return [Heading("Interactions"), Table(_frame(rows), said, about=about)]


def _interaction_rows(results: Results, loci: Loci) -> Iterator[Row]:
    def row(test: Mapping[Any, Any], ends: list[Any], target: str, among: str) -> Row:
        """Each end has the columns `PLACE`, but for an exposure, which has only a name."""
        cells: Row = {"interaction": Cell(" with ".join(it["snp"] for it in ends), target=target)}
        for which, end in zip(("first", "second"), ends, strict=True):
            cells[f"{which} SNP"] = _snp_cell(results, loci, end) if "wild" in end else None
        return cells | {
            interactions.effect_title(results): interactions.interaction_effect(results, test),
            "p": p_cells([test["neg_log10_p"]])[0],
            "corrected p": test["corrected_p"],
            "corrected for": among,
            "caution": "one untyped variant could give the same" if test.get("linked") else None,
        }

    searched, tests = epistasis.Searched(results), interactions.strongest_first(results)
    for at, pair in enumerate(searched.findings, 1):
        ends = [{name: pair[f"{name}_{end}"] for name in PLACE} for end in "ab"]
        target = f"#interaction-{min(at, epistasis.MOST_PANELS)}"
        yield row(pair, ends, target, f"{searched.summary['pairs']:,} pairs")
    verdicts = searched.pairs.set_index(["snp_a", "snp_b"])[["finding", "linked"]].to_dict("index")
    found, counts = tests[tests["finding"]], tests.groupby("kind")["corrected_p"].count()
    places = pd.concat([loci.signals[PLACE], results.table("selected", PLACE)])
    places = places[places["snp"].isin([*found["a"], *found["b"]])]
    snps = {it["snp"]: it for it in places.to_dict("records")}
    for number, test in zip(found.index, found.to_dict("records"), strict=True):
        in_search = verdicts.get((test["a"], test["b"]), {})
        if not in_search.get("finding"):
            ends = [snps.get(test[end], {"snp": test[end]}) for end in "ab"]
            among = counted(counts[test["kind"]], "pair" if test["kind"] == "snp" else "test")
            test["linked"] = test["same_locus"] or in_search.get("linked")
            yield row(test, ends, f"#{interactions.interaction_anchor(number)}", among)


def _snp_cell(results: Results, loci: Loci, snp: Mapping[Any, Any]) -> Cell:
    (place,) = results.units.place_cells([snp["chromosome"]], [snp["position"]])
    text = f"{place.text} " * results.mapped + f"{snp['wild']}/{snp['mutant']}"
    return Cell(text, place.key, loci.anchor(snp["snp"]))


def finding_blocks(results: Results, loci: Loci | None = None) -> list[Block]:
    """Those of the graphs, the assays and the haplotypes. With no trait there are no `loci`."""
    kinds, hiding = {"partial association": _partial(results)}, _null_alleles(results)
    if loci:
        kinds |= {"graphs differ": _differing(results), "haplotypes": _windows(results)}
        kinds["null allele in a locus"] = (it for it in hiding if loci.around(*it[0]).text)
    else:
        kinds |= {"between chromosomes": _unlinked(results), "null allele": hiding}
    rows, cut = [], False
    for kind, findings in kinds.items():
        own = list(islice(findings, MOST_OF_A_KIND + 1))
        cut |= len(own) > MOST_OF_A_KIND
        for names, target, (chromosome, position), what, tail in own[:MOST_OF_A_KIND]:
            locus = loci.around(*names) if loci else Cell("")
            rows.append(
                {
                    "finding": kind,
                    "SNPs": Cell(", ".join(names), target=f"#{target}"),
                    "position": results.units.place_cells([chromosome], [position])[0]
                    if results.mapped
                    else None,
                    "locus": locus if locus.text else None,
                    "what was seen": what,
                    "p": p_cells([tail])[0],
                }
            )
    caption = "The position is the first SNP's." * results.mapped
    caption += (
        f" Only the first {MOST_OF_A_KIND} of each kind are here; their sections have more." * cut
    )
    title = "Other findings" if loci else "Findings"
    return [Heading(title), Table(_frame(rows), caption, about=FINDING_KEY)] if rows else []


# The SNPs, the anchor of the details, the first SNP's place, what was seen, and -log10 p.
Finding = tuple[list[str], str, tuple[str, int], str, float]


def _partial(results: Results) -> Iterator[Finding]:
    pairs = results.shown_pairs[results.shown_pairs["finding"]]
    for number, pair in zip(pairs.index, pairs.to_dict("records"), strict=True):
        what, place = edges_text(results, pair, "adjusted_"), _place(results, pair["row_a"])
        tail = -np.log10(max(pair["nonadditive_p"], np.finfo(float).tiny))
        yield [pair["snp_a"], pair["snp_b"]], pair_anchor(number), place, what, tail


def _place(results: Results, row: int) -> tuple[str, int]:
    snp = results.rows("graph_snps", np.array([row])).iloc[0]
    return snp["chromosome"], int(snp["position"])


def _null_alleles(results: Results) -> Iterator[Finding]:
    found = clearest_null_alleles(results)
    for number, it in zip(found.index, found.to_dict("records"), strict=True):
        what = f"frequency {display(it['frequency'])}, with {it['tag_allele']} at {it['tag']}"
        place = it["chromosome"], it["position"]
        yield [it["snp"]], null_allele_anchor(number), place, what, it["neg_log10_p"]


def _differing(results: Results) -> Iterator[Finding]:
    if (edges := differences.differing_edges(results)).empty:
        return
    rows = pd.Index(results.table("graph_snps", ["snp"])["snp"]).get_indexer(edges["snp_a"])
    for row, it in zip(rows, edges.to_dict("records"), strict=True):
        what = f"{it['genotype_a']} with {it['genotype_b']} differs between the trait's levels"
        place = _place(results, row)
        yield [it["snp_a"], it["snp_b"]], differences.ANCHOR, place, what, it["neg_log10_p"]


def _windows(results: Results) -> Iterator[Finding]:
    for it in haplotypes.best_windows(results).to_dict("records"):
        alone = p_text(it["snp_neg_log10_p"])
        what = f"the best window of its region; its best SNP has p = {alone}"
        place = it["chromosome"], it["start"]
        yield it["snps"].split(","), haplotypes.ANCHOR, place, what, it["neg_log10_p"]


def _unlinked(results: Results) -> Iterator[Finding]:
    for at, it in enumerate(epistasis.Searched(results).findings, 1):
        target, place = (
            f"unlinked-{min(at, epistasis.MOST_PANELS)}",
            (it["chromosome_a"], it["position_a"]),
        )
        yield [it["snp_a"], it["snp_b"]], target, place, it["cause"], it["neg_log10_p"]


def _frame(rows: list[Row]) -> pd.DataFrame:
    """Without the columns that no row fills."""
    frame = pd.DataFrame(rows).dropna(axis=1, how="all")
    return frame.astype(object).where(frame.notna(), None).infer_objects()
