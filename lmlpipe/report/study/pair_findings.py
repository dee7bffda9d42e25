"""The summary's and the methods' sentences on the pairs. They only read the result tables."""

from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.genotypes.labels import COUNT_COLUMNS, genotype_labels
from lmlpipe.lml.criterion import ALPHA
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.wording import counted, listed, number, quoted
from lmlpipe.snp_graphs.pairs.highlights import RANKING_COLUMNS, best_first
from lmlpipe.snp_graphs.pairs.verdicts import FEWEST_SAMPLES, EdgeStatus, Verdict, edge_status

MOST_NAMED = 3
MOST_PAIRS_FOR_AN_EXAMPLE = 10_000
PHENOTYPE_GUARDS = (
    "The departure had to hold without the adjustment for the phenotype too",
    " and, where the pair differed between cases and controls, in the controls alone",
)
CROSSBRED = (
    "The samples have more heterozygotes than random mating gives, as when sires and dams are of "
    "different breeds or are few"
)
VERSIONS = {"D": "dominant", "R": "recessive"}
# Why a pooled partial model is no finding.
EXPLANATIONS = {
    Verdict.CONFOUNDED: "the covariates leave too little variation to tell it from pooling",
    Verdict.POOLED_ONLY: "it is not detected after adjustment, so pooling can explain it",
    Verdict.INBRED: "there are too few heterozygotes to tell the two versions apart",
    Verdict.ORDINARY_LD: "ordinary LD can explain it",
    Verdict.CHANCE: "among so many pairs, ordinary LD and chance can explain it",
    Verdict.NOT_PARTIAL: "no edge can be singled out as missing after adjustment",
    Verdict.FROM_PHENOTYPE: "ordinary LD can explain it unless the phenotype is adjusted for",
    Verdict.SAMPLING: "the controls do not confirm it, so sampling can explain it",
    Verdict.ASSAY: "a null allele or failing calls can explain it",
    Verdict.IMPUTATION: "errors of imputation can explain it",
    Verdict.FEW_SAMPLES: "too few samples are behind it",
}


def pair_findings(results: Results) -> list[str]:
    summary, selected = results.summary("pair_summary"), results.count("selected")
    if not summary["pairs"]:
        if selected > 1:
            return ["No two selected SNPs share a window, so there was no pair to search."]
        return [
            f"With {'only one' if selected else 'no'} SNP selected, there was no pair to search."
            + " Set union.flank to pair it with the SNPs beside it."
            * (selected and not results.trait.absent)
        ]
    pairs, pooled, adjusted = (summary[it] for it in ("pairs", "associated", "adjusted_associated"))

    def share(count: int) -> str:
        return "all" if count == pairs > 1 else number(count, "none")

    after = (
        f" in all samples together, and {share(adjusted)} after adjustment for "
        f"{given_text(results, summary['given'])}"
    )
    count = pooled if summary["given"] else adjusted
    counts = (
        f"Of {counted(pairs, 'pair')} of SNPs{_span(results)}, {share(count)} "
        f"{'are' if count > 1 else 'is'} associated{after * bool(summary['given'])} (false "
        f"discovery rate {ALPHA:.0%})."
    )
    if summary["given"] and (pooled_only := summary["verdicts"].get(Verdict.POOLED_ONLY)):
        counts += (
            f" Pooling samples that differ at both SNPs is enough to explain {share(pooled_only)}."
        )
    if ordinary := sum(
        summary["verdicts"].get(it, 0) for it in (Verdict.ORDINARY_LD, Verdict.CHANCE)
    ):
        counts += f" Ordinary LD can explain {share(ordinary)}."
    if assay := summary["verdicts"].get(Verdict.ASSAY):
        counts += f" A null allele or failing calls can explain {share(assay)}."
    if imputed := summary["verdicts"].get(Verdict.IMPUTATION):
        counts += f" Errors of imputation can explain {share(imputed)}."
    if summary["findings"]:
        return [counts, _findings(results, summary["findings"])]
    none = "There is no finding: no pair shows a partial association."
    if summary["crossbred"]:
        none += f" {CROSSBRED}, so only a gross departure from ordinary LD could have counted."
    # In a whole genome, the clearest of the models that chance makes is no news.
    described = summary["clearest"] and pairs <= MOST_PAIRS_FOR_AN_EXAMPLE
    return [counts, none + (_clearest(results, summary["clearest"]) if described else "")]


def pair_methods(results: Results) -> list[str]:
    summary, union = results.summary("pair_summary"), results.config["union"]
    if not summary["pairs"]:
        return []
    flank = f", or of a signal's lead with one of the {union['flank']} tested SNPs on each side"
    has_flank = bool(union["flank"]) and not results.trait.absent
    near = f" and at most {union['max_distance']:,} bp apart" if union["max_distance"] else ""
    sentences = [
        f"For {counted(summary['pairs'], 'pair')} within a window of {union['window']} "
        f"consecutive {'selected ' * (not results.trait.absent)}SNPs{flank * has_flank}{near}, the "
        "16 log-mean linear expanded-graph models (Roverato 2013) were fitted by maximum "
        "likelihood, with nothing added to empty cells, and the one of lowest BIC among those "
        f"with p ≥ {ALPHA} was chosen.",
        f"The search was repeated given {given_text(results, summary['given'])}, by score tests on "
        "the residuals of a multinomial logit of each SNP, with a correction for sparse tables.",
    ]
    if max(summary["inflation"].values()) > 1:
        factors = listed([f"{factor:.2f}" for factor in summary["inflation"].values()])
        sentences.append(
            "To allow for relatives, the variances of the additive, mixed and dominance scores "
            f"were multiplied by {factors} on average."
        )
    if (linked := summary["linked_inflation"]) > 1:
        why = CROSSBRED if summary["crossbred"] else "Siblings share whole pairs of haplotypes"
        sentences.append(
            f"{why}, so the variances in the test of linearity were multiplied by at least "
            f"{linked:.2f}."
        )
    return [
        *sentences,
        "A pair was called a partial association if it was associated after adjustment (false "
        f"discovery rate {ALPHA:.0%}; Benjamini and Hochberg 1995), its adjusted model lacked an "
        "edge, and the linearity of each SNP's mean allele count in the other's, which ordinary LD "
        f"implies, was rejected at {ALPHA} after Bonferroni's correction, on genotypes of at "
        f"least {FEWEST_SAMPLES} samples. Pairs were set aside where a null allele, uneven call "
        "rates or errors of imputation could explain the departure.",
        *(
            []
            if results.trait.absent
            else ["".join(PHENOTYPE_GUARDS[: 1 + bool(results.trait.levels)]) + "."]
        ),
        *_bootstraps(summary),
    ]


def _bootstraps(summary: dict[str, Any]) -> list[str]:
    if not summary["resamples"] or not summary["resampled"]:
        return []
    text = (
        f"The stability of the pooled edges of {counted(summary['resampled'], 'pair')} was judged "
        f"by {summary['resamples']:,} bootstrap resamples each"
    )
    sparse = ", and the fit of sparse tables by a parametric bootstrap"
    return [f"{text}{sparse * bool(summary['sparse_bootstrapped'])}."]


def given_text(results: Results, given: list[str]) -> str:
    """The user's columns are quoted."""
    trait = results.trait
    columns = {trait.name, trait.groups_name, *(it.name for it in trait.covariates)}
    return listed([quoted(name) if name in columns else name for name in given]) or "nothing"


def _span(results: Results) -> str:
    distances = results.table("pairs", ["distance"])["distance"].dropna()
    if not len(distances):
        return " whose distance is unknown"
    ends = dict.fromkeys(map(results.units.distance_text, (distances.min(), distances.max())))
    return f" {' to '.join(ends)} apart"


def _apart(results: Results, pair: Any) -> str:
    return (
        ""
        if pd.isna(pair["distance"])
        else f" ({results.units.distance_text(pair['distance'])} apart)"
    )


def _labels(results: Results, row: int) -> dict[str, str]:
    snp = results.rows("graph_snps", np.array([row])).iloc[0]
    return dict(zip("DR", genotype_labels(snp["wild"], snp["mutant"])[1:], strict=True))


def _edges(results: Results, pair: Any, prefix: str) -> str:
    both = f"{pair['snp_a']} and {pair['snp_b']}{_apart(results, pair)}"
    return f"{both} are {edges_text(results, pair, prefix)}"


def edges_text(results: Results, pair: Any, prefix: str) -> str:
    first, second = _labels(results, pair["row_a"]), _labels(results, pair["row_b"])
    model = pair[f"{prefix}model"], pair[f"{prefix}not_estimable_bits"]
    named = [f"{first[a]} with {second[b]}" for a in "DR" for b in "DR"]
    present, missing = (
        listed([name for bit, name in enumerate(named) if edge_status(*model, bit) == status])
        for status in (EdgeStatus.PRESENT, EdgeStatus.MISSING)
    )
    return (
        f"associated for {present}, and no "
        f"association was detected for {missing} ({pair[f'{prefix}missing_edges']})"
    )


def _findings(results: Results, count: int) -> str:
    keys = results.table("pairs", RANKING_COLUMNS)
    best = best_first({name: keys[name].to_numpy() for name in keys})[: min(count, MOST_NAMED)]
    named = [
        _edges(results, it, "adjusted_") for it in results.rows("pairs", best).to_dict("records")
    ]
    rest = " The others are in pairs.tsv." * (count > MOST_NAMED)
    return (
        f"{counted(count, 'pair').capitalize()} show{'s' * (count == 1)} a partial association, "
        "which the covariates, ordinary LD, null alleles, failing calls and the sampling do not "
        "explain. "
        f"{'. '.join(named)}.{rest}"
    )


def _clearest(results: Results, clearest: dict[str, Any]) -> str:
    pairs = results.rows("pairs", np.array(clearest["pairs"])).to_dict("records")
    reasons = [text for it, text in EXPLANATIONS.items() if it in {p["verdict"] for p in pairs}]
    why = ", or ".join(reasons)
    if clearest["snp"] is None:
        return f" In the clearest pooled partial model, {_edges(results, pairs[0], '')}; but {why}."
    ends = ["ab" if pair["row_a"] == clearest["snp"] else "ba" for pair in pairs]
    others = [
        pair[f"snp_{end[1]}"] + _apart(results, pair) for pair, end in zip(pairs, ends, strict=True)
    ]
    genotypes, silent = _labels(results, clearest["snp"]), clearest["silent"]
    (active,) = set(VERSIONS) - {silent}
    samples = max(
        int(np.reshape([pair[it] for it in COUNT_COLUMNS], (3, 3)).sum(axis=int(end == "ab"))[2])
        for pair, end in zip(pairs, ends, strict=True)
    )
    return (
        f" In the clearest pooled partial model, {pairs[0][f'snp_{ends[0][0]}']}'s "
        f"{VERSIONS[active]} version ({genotypes[active]} against the rest) is associated with "
        f"{listed(others, 4)}, and no association was detected for its {VERSIONS[silent]} version "
        f"({genotypes[silent]} against the rest); but that rests on "
        f"{counted(samples, genotypes['R'] + ' sample')}, and {why}."
    )
