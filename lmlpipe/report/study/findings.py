"""What was found, in a few sentences that claim no more than the results do."""

import numpy as np

from lmlpipe.report.study.direct import direct_findings
from lmlpipe.report.study.fits import fit_findings
from lmlpipe.report.study.pair_findings import pair_findings
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.signal_findings import signal_findings
from lmlpipe.report.study.wording import counted, p_text, quoted, sentence

INFLATED = 1.1
# With fewer tests lambda is noise, and candidate genes are not expected to be null.
FEWEST_TESTS_FOR_LAMBDA = 1000


def findings(results: Results) -> list[str]:
    return [
        *_selection(results),
        *signal_findings(results),
        *_inflation(results),
        *pair_findings(results),
        *fit_findings(results),
        *direct_findings(results),
    ]


def _selection(results: Results) -> list[str]:
    selection, best = results.summary("selection"), results.summary("scan_figures")["best"]
    tested, chosen = selection["tested"], selection["selected"]
    if not tested:
        return ["No SNP passed quality control, so no SNP was tested or selected."]
    scope = (
        f"{counted(tested, 'SNP')} tested against {quoted(results.phenotype)} in "
        f"{len(results.study.genotypes):,} samples"
    )
    text = sentence(
        f"{counted(chosen, 'SNP')} {'were' if chosen > 1 else 'was'} selected, of {scope}. "
        f"The rule was {selection['rule']}"
    )
    if chosen:
        tails = results.table("selected", ["neg_log10_p"])["neg_log10_p"].fillna(-1)
        best = results.rows("selected", np.array([tails.argmax()])).iloc[0]
    if best is not None and not np.isnan(best["neg_log10_p"]):
        text += (
            f" The smallest p-value{' among them' if chosen > 1 else ''} is that of {best['snp']} "
            f"({best['wild']}/{best['mutant']}): {p_text(best['neg_log10_p'])}."
        )
    tests = results.table("selected", ["sparse", "test"])
    if sparse := int((tests["sparse"] & (tests["test"] == "likelihood ratio")).sum()):
        text += (
            f" For {counted(sparse, 'selected SNP')} the table is sparse, so the p-value may be "
            "too small."
        )
    return [text]


def _inflation(results: Results) -> list[str]:
    scan = results.summary("scan")
    if scan["tested"] < FEWEST_TESTS_FOR_LAMBDA or (scan["lambda"] or 0) < INFLATED:
        return []
    return [
        f"Genomic-control lambda is {scan['lambda']:.2f}: p-values are small across the genome, "
        "as they are when ancestry goes with the phenotype or when very many SNPs act on it."
    ]
