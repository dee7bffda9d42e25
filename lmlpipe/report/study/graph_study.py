"""The summary and the methods of a study with no trait."""

from collections.abc import Iterator

from lmlpipe.report.page import Section
from lmlpipe.report.study import unlinked
from lmlpipe.report.study.fits import fit_findings
from lmlpipe.report.study.inputs import left_out_sentences
from lmlpipe.report.study.methods import (
    filter_methods,
    graph_methods,
    sample_methods,
    with_provenance,
)
from lmlpipe.report.study.null_alleles import null_allele_findings
from lmlpipe.report.study.pair_findings import given_text, pair_findings
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.summary import TRUST, Summary
from lmlpipe.report.study.wording import counted, listed

TITLE = "Expanded graphs of neighbouring SNPs"


def summarise_graphs(results: Results) -> Summary:
    counts, pairs = results.summary("scan"), results.summary("pair_summary")
    regions = results.config["qc"]["regions"]
    among = f" among {counted(pairs['pairs'], 'pair')} of neighbours" * bool(pairs["pairs"])
    headline = (
        f"With no trait, {counted(counts['tested'], 'SNP')}"
        f"{f' in qc.regions ({listed(regions, 3)})' if regions else ''} went on to the graphs, in "
        f"{counts['samples_analysed']:,} samples. The search found "
        f"{counted(pairs['findings'], 'partial association')}{among}, and "
        f"{counted(results.count('null_alleles'), 'SNP')} with a null allele."
    )
    points = {
        TRUST: list(_trust(results)),
        "Pairs of neighbouring SNPs": pair_findings(results) + fit_findings(results),
        "Null alleles": null_allele_findings(results),
        unlinked.TITLE: unlinked.unlinked_findings(results),
    }
    kept = {title: texts for title, texts in points.items() if texts}
    return Summary(headline, headline, kept, results.data_notes, {"findings": pairs["findings"]})


def graph_methods_section(results: Results) -> Section:
    parts = sample_methods(results), filter_methods(results), graph_methods(results)
    return with_provenance(results, [*parts, unlinked.unlinked_methods(results)])


def _trust(results: Results) -> Iterator[str]:
    pairs = results.summary("pair_summary")
    given = given_text(results, pairs["given"])
    yield f"The graphs are {f'adjusted for {given}' if pairs['given'] else 'not adjusted'}."
    if max(pairs["linked_inflation"], *pairs["inflation"].values()) > 1:
        yield "The scores vary more than among unrelated samples, and the tests allow for that."
    if not results.summary("structure")["eigenvalues"]:
        yield "There were too few SNPs or samples to check ancestry or relatedness."
    yield from left_out_sentences(results)
