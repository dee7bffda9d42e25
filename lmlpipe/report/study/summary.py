"""The bottom line: what was found, where, and how far to trust it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from lmlpipe.lml.criterion import ALPHA
from lmlpipe.model.description import Adjustment
from lmlpipe.report.cells import p_text
from lmlpipe.report.page import Block, Bullets, Heading, Paragraph, Section
from lmlpipe.report.study import epistasis, null_alleles, unlinked
from lmlpipe.report.study.differences import difference_findings
from lmlpipe.report.study.direct import direct_findings
from lmlpipe.report.study.fits import fit_findings
from lmlpipe.report.study.haplotypes import haplotype_findings
from lmlpipe.report.study.inputs import left_out_sentences
from lmlpipe.report.study.loci import Loci
from lmlpipe.report.study.model_methods import FEWEST_TESTS_FOR_LAMBDA
from lmlpipe.report.study.pair_findings import pair_findings
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.shared_loci import locus_records
from lmlpipe.report.study.signal_findings import signal_findings
from lmlpipe.report.study.wording import counted, listed, quoted

MOST_NAMED = 3
INFLATED = 1.1
# A threshold this many times below Bonferroni's is pointed out.
STRICT = 10
TRUST = "How far to trust it"
# The page has tables in place of the terminal's sentences on these.
IN_TABLES = ("Loci", "Interacting pairs")
# What a reader needs to know before each group of findings. The terminal leaves these out.
INTRODUCTIONS = {
    "Haplotypes": "A haplotype is the run of alleles that one chromosome carries. It can tag a "
    "cause that no single SNP does. The tables are under Loci.",
    "Pairs of selected SNPs": "Nearby SNPs are usually associated with each other, which is called "
    "linkage disequilibrium (LD). A SNP has a dominant version (the major homozygote against the "
    "rest) and a recessive one (the minor homozygote). If only some versions of two SNPs go "
    "together, in a way that ordinary LD cannot give, that is a partial association. All the pairs "
    "together make the union graph, which is tested in windows of a few SNPs and in blocks that "
    "missing edges link.",
    "Null alleles": null_alleles.INTRODUCTION,
    "Direct ties": "The trait and its strongest SNPs make up the panel. A tie is direct if it "
    "remains given all the rest of the panel.",
}
ALL_INTRODUCTIONS = INTRODUCTIONS | {
    "Pairs of neighbouring SNPs": INTRODUCTIONS["Pairs of selected SNPs"],
    unlinked.TITLE: unlinked.INTRODUCTION,
}


@dataclass(frozen=True)
class Summary:
    """What opens the page and ends a run. `figures` are for the page of several traits.

    The terminal has the `headline`, and the page its `opening` words, after which tables follow.
    """

    opening: str
    headline: str
    points: dict[str, list[str]]
    notes: list[str]
    figures: dict[str, Any]


def summarise(results: Results) -> Summary:
    scan, selection, loci = results.summary("scan"), results.summary("selection"), Loci(results)
    groups = (
        signal_findings(results),
        epistasis.epistasis_findings(results),
        list(haplotype_findings(results)),
        pair_findings(results) + difference_findings(results) + fit_findings(results),
        null_alleles.null_allele_findings(results),
        direct_findings(results),
    )
    points = {TRUST: list(_trust(results))} | dict(
        zip([*IN_TABLES, *INTRODUCTIONS], groups, strict=True)
    )
    figures = {
        "samples": scan["null_model"]["samples"],
        "adjustment": scan["null_model"]["adjustment"],
        "tests": scan["null_model"]["sentence"],
        "lambda": scan["lambda"] if scan["tested"] >= FEWEST_TESTS_FOR_LAMBDA else None,
        "heritability": scan["null_model"]["heritability"],
        "selected": selection["selected"],
        "loci": len(loci.all),
        "places": locus_records(results, loci),
        "chromosomes": results.chromosomes,
        "mapped": results.mapped,
        "genetic_map": results.units.genetic,
        "best": results.summary("scan_figures")["best"],
        "findings": results.summary("pair_summary")["findings"],
    }
    counts, strongest = [*_counts(results, loci)], [*_strongest(results, loci)]
    rest = [*_beside_loci(results, loci)]
    return Summary(
        " ".join(counts + rest),
        " ".join([*counts, *strongest, *rest, *epistasis.epistasis_headline(results)]),
        {title: texts for title, texts in points.items() if texts},
        [*results.data_notes, *selection["notes"], *results.signal_notes],
        figures,
    )


def summary_section(summary: Summary, tables: list[Block]) -> Section:
    blocks: list[Block] = [Paragraph(summary.opening), *tables]
    for title, points in summary.points.items():
        if title not in IN_TABLES:
            introduction = (
                [] if title == TRUST else [Paragraph(ALL_INTRODUCTIONS[title], aside=True)]
            )
            blocks += [Heading(title), *introduction, Bullets(points)]
    return Section("What was found", blocks)


def _counts(results: Results, loci: Loci) -> Iterator[str]:
    null, selection = results.summary("scan")["null_model"], results.summary("selection")
    trait, chosen = quoted(results.phenotype), selection["selected"]
    if results.trait_is_ancestry:
        yield (
            f"These SNPs differ between ancestries: {trait} is itself ancestry, so they need have "
            "no effect on anything."
        )
    count = len(loci.all)
    # Listed SNPs are selected whatever their p-values, and only the hits among them have loci.
    in_loci = count and results.mapped and loci.all["hits"].sum() >= chosen
    where = f" at {counted(count, 'locus', 'loci')}" if in_loci else ""
    text = counted(chosen, "SNP")
    yield (
        f"{text[0].upper()}{text[1:]}{where} {'were' if chosen > 1 else 'was'} selected, of "
        f"{selection['tested']:,} tested against {trait} in {null['samples']:,} samples."
    )


def _strongest(results: Results, loci: Loci) -> Iterator[str]:
    if count := len(loci.all):
        leads = loci.all.head(MOST_NAMED).to_dict("records")
        genes = results.signals("signals").query("signal == 1").set_index("locus")["gene"]
        names = [_named(results, it, genes.get(it["locus"], "")) for it in leads]
        yield f"The strongest {'are' if count > 1 else 'is'} {listed(names)}."


def _beside_loci(results: Results, loci: Loci) -> Iterator[str]:
    chosen, best = results.summary("selection")["selected"], results.summary("scan_figures")["best"]
    if chosen and loci.all.empty:
        tails = results.table("selected", ["neg_log10_p"])["neg_log10_p"].fillna(-1)
        (first,) = results.rows("selected", np.array([tails.argmax()])).to_dict("records")
        if not np.isnan(first["neg_log10_p"]):
            yield f"The smallest p-value among them is that of {_named(results, first)}."
    if best and not best["selected"]:
        if chosen:
            yield f"Stronger still, but outside the selection, is {_named(results, best)}."
        else:
            yield f"The smallest p-value is that of {_named(results, best)}."


def _named(results: Results, snp: dict[Any, Any], gene: str = "") -> str:
    about = [f"near {gene}"] if gene else []
    if results.mapped:
        about.insert(0, f"chromosome {snp['chromosome']}")
    return f"{snp['snp']} ({', '.join([*about, 'p = ' + p_text(snp['neg_log10_p'])])})"


def _trust(results: Results) -> Iterator[str]:
    scan, selection = results.summary("scan"), results.summary("selection")
    rule, threshold = f"The rule was {selection['rule']}.", selection["threshold"]
    if threshold and results.config["selection"]["correction"] == "none":
        by_chance = threshold * selection["tested"]
        if by_chance > ALPHA and selection["selected"]:
            expected = f"{by_chance:,.0f}" if by_chance >= 10 else f"{by_chance:.2g}"
            rule += f" Of so many SNPs, {expected} would be expected to pass by chance alone."
        elif by_chance < ALPHA / STRICT:
            rule += (
                " That is strict if these are all the study's SNPs: selection.correction: "
                f"bonferroni would allow p ≤ {p_text(-np.log10(ALPHA / selection['tested']))}."
            )
    yield rule
    yield " ".join([scan["null_model"]["sentence"], *_inflation(scan)])
    yield from left_out_sentences(results)
    if withheld := [it["snp"] for it in selection["withheld"]]:
        names = listed(withheld) if len(withheld) <= MOST_NAMED else f"SNPs such as {withheld[0]}"
        yield (
            f"Quality control removed {names}, which would have been selected (withheld.tsv). "
            "Look at the genotyping before you dismiss or believe that."
        )
    yield from null_alleles.null_allele_warnings(results)
    tests = results.table("selected", ["sparse", "test"])
    if sparse := int((tests["sparse"] & (tests["test"] == "likelihood ratio")).sum()):
        yield (
            f"For {counted(sparse, 'selected SNP')} some genotype is rare, so the p-value is "
            "approximate."
        )
    if not selection["selected"]:
        yield "No hit does not mean no effect: a small or rare one needs more samples."


def _inflation(scan: dict[str, Any]) -> Iterator[str]:
    if scan["tested"] < FEWEST_TESTS_FOR_LAMBDA or not scan["lambda"]:
        return
    text = f"The median test statistic is {scan['lambda']:.2f} times its chance level (lambda)"
    if scan["lambda"] < INFLATED:
        yield f"{text}, which shows no general inflation."
    elif scan["null_model"]["adjustment"] == Adjustment.MIXED:
        yield f"{text}. Under a mixed model that usually means that many SNPs act on the trait."
    else:
        yield f"{text}, as when ancestry goes with the trait or very many SNPs act on it."
