"""What was found, in a few sentences that claim no more than the results do."""

import numpy as np
import pandas as pd

from lmlpipe.genotypes.labels import genotype_labels
from lmlpipe.lml.criterion import ALPHA
from lmlpipe.lml.three_by_three.search import EDGES
from lmlpipe.report.study.direct import direct_findings
from lmlpipe.report.study.fits import fit_findings
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.signal_findings import signal_findings
from lmlpipe.report.study.wording import counted, listed, number, p_text, quoted, sentence
from lmlpipe.snp_graphs.pairs.verdicts import beyond_ld

MOST_SNPS_NAMED = 3
FEW_SAMPLES = 30
INFLATED = 1.1
# With fewer tests lambda is noise, and candidate genes are not expected to be null.
FEWEST_TESTS_FOR_LAMBDA = 1000
VERSIONS = {"D": "dominant", "R": "recessive"}
PAIR_COLUMNS = ["index_a", "index_b", "model", "not_estimable_bits", "pooled_q", "ld_model_p"]


def findings(results: Results) -> list[str]:
    pairs = results.table("pairs", [*PAIR_COLUMNS, "within_group_p"])
    pairs["beyond_ld"] = beyond_ld(pairs["ld_model_p"], len(pairs))
    return [
        *_selection(results),
        *signal_findings(results),
        *_inflation(results),
        *_pairs(results, pairs),
        *_one_version_snps(results, pairs),
        *_pooling(results, pairs),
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


def _pairs(results: Results, pairs: pd.DataFrame) -> list[str]:
    summary, selected = results.summary("pair_summary"), results.count("selected")
    if not summary["pairs"]:
        if selected > 1:
            return ["No two selected SNPs are neighbours, so there was no pair to search."]
        return [
            f"With {'only one' if selected else 'no'} SNP selected, there was no pair to search."
        ]
    associated = summary["associated"]
    how_many = "all" if associated == summary["pairs"] > 1 else number(associated, "none")
    text = (
        f"Of {counted(summary['pairs'], 'pair')} of neighbouring SNPs, {how_many} "
        f"{'are' if associated > 1 else 'is'} associated in all samples together, at a false "
        f"discovery rate of {ALPHA:.0%}."
    )
    lacking = pairs[(pairs["pooled_q"] < ALPHA) & (pairs["model"] > 0)]
    if len(lacking):
        ordinary = len(lacking) - int(lacking["beyond_ld"].sum())
        text += (
            f" For {number(len(lacking))} of those the selected model lacks an edge. Allowing for "
            f"the number of pairs, ordinary LD or chance can explain {number(ordinary, 'none')} "
            "of them."
        )
    elif associated:
        text += " No edge is missing between associated SNPs."
    return [text]


def _one_version_snps(results: Results, pairs: pd.DataFrame) -> list[str]:
    """SNPs with no edge at one of their two vertices, in any pair that was searched."""
    found = []
    for silent in VERSIONS:
        ends = pd.concat([_ends(pairs, side, silent) for side in (0, 1)])
        by_snp = ends.groupby("snp").agg(
            {"quiet": "all", "linked": "any", "unusual": "sum", "q": "min"}
        )
        for snp, row in by_snp[by_snp["quiet"] & by_snp["linked"]].iterrows():
            found.append((-row["unusual"], row["q"], snp, silent))
    found.sort()
    texts = [_describe(results, pairs, *it[2:]) for it in found[:MOST_SNPS_NAMED]]
    if rest := found[MOST_SNPS_NAMED:]:
        ordinary = number(sum(not unusual for unusual, *_ in rest), "none")
        texts.append(
            f"Association was detected for one version alone in {counted(len(rest), 'more SNP')}; "
            f"ordinary LD or chance can explain {ordinary} of them."
        )
    return texts


def _ends(pairs: pd.DataFrame, side: int, vertex: str) -> pd.DataFrame:
    """Each pair as its first or second SNP sees it."""
    own = sum(1 << bit for bit, edge in enumerate(EDGES) if edge[side] == vertex)
    others = sum(1 << bit for bit, edge in enumerate(EDGES) if edge[side] != vertex)
    absent = pairs["model"] | pairs["not_estimable_bits"]
    # A vertex whose genotype nobody has was not tested, so it is no finding that it has no edge.
    tested = pairs["model"] & own > 0
    linked = tested & (absent & others != others) & (pairs["pooled_q"] < ALPHA)
    return pd.DataFrame(
        {
            "snp": pairs[["index_a", "index_b"][side]],
            "other": pairs[["index_b", "index_a"][side]],
            "quiet": absent & own == own,
            "linked": linked,
            "unusual": linked & pairs["beyond_ld"],
            "q": pairs["pooled_q"].where(linked),
        }
    )


def _describe(results: Results, pairs: pd.DataFrame, index: int, silent: str) -> str:
    own = pairs[(pairs["index_a"] == index) | (pairs["index_b"] == index)]
    ends = pd.concat([_ends(own, side, silent) for side in (0, 1)])
    ends = ends[(ends["snp"] == index) & ends["linked"]].sort_values("other")
    snps = results.rows("selected", np.r_[index, ends["other"]])
    snp, neighbours = snps.iloc[0], snps["snp"].tolist()[1:]
    _, common, rare = genotype_labels(snp["wild"], snp["mutant"])
    genotype, samples = {"D": common, "R": rare}, int(snp["n_mm"])
    (active,) = set(VERSIONS) - {silent}
    text = (
        f"{snp['snp']}'s {VERSIONS[active]} version ({genotype[active]} against the rest) is "
        f"associated with its neighbour{'s' * (len(neighbours) > 1)} {listed(neighbours)}, and no "
        f"association was detected for its {VERSIONS[silent]} version ({genotype[silent]} against "
        f"the rest). That rests on {counted(samples, f'{rare} sample')}"
    )
    text += ", so it is weak evidence." if samples < FEW_SAMPLES else "."
    return text if ends["unusual"].any() else text + " Ordinary LD or chance could give the same."


def _pooling(results: Results, pairs: pd.DataFrame) -> list[str]:
    within = pairs["within_group_p"][pairs["pooled_q"] < ALPHA]
    tested, kept = int(within.notna().sum()), int((within < ALPHA).sum())
    if not len(within):
        return []
    if not tested:
        why = "No group has both SNPs of a pair varying"
        why = why if results.trait.group_names else "No phenotype.groups were given"
        return [f"{why}, so it was not checked whether these associations come from pooling."]
    kind = results.trait.groups_name
    kind = "" if "group" in kind.lower() else f"{kind} "
    groups = f"within the {kind}groups ({listed(results.trait.group_names)})"
    figure = f"{kept:,} of {tested:,} {'keeps' if kept == 1 else 'keep'} p < {ALPHA} there"
    if kept > tested / 2:
        return [
            f"{'The' if kept == tested else 'Most'} pair associations remain {groups}: {figure}."
        ]
    share = "All" if kept == 0 else "Nearly all" if kept <= 0.1 * tested else "Many"
    return [
        f"{share} pair associations are gone {groups}: {figure}. Pooling groups that differ "
        "at both SNPs is enough to give them."
    ]
