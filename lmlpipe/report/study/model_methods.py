"""The methods' sentences on the scan's model and tests, and the heritability."""

from collections.abc import Iterator
from typing import Any

from lmlpipe.limits import TAIL
from lmlpipe.model.description import Adjustment, Reason
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.wording import counted, listed, quoted
from lmlpipe.samples.trait import Trait

REFERENCES = {
    "Barndorff-Nielsen 1986": "Inference on full or partial parameters based on the standardized "
    "signed log likelihood ratio. Biometrika 73, 307-322.",
    "Cox 1972": "Regression models and life-tables. Journal of the Royal Statistical Society B 34, "
    "187-220.",
    "Efron 1977": "The efficiency of Cox's likelihood function for censored data. Journal of the "
    "American Statistical Association 72, 557-565.",
    "Firth 1993": "Bias reduction of maximum likelihood estimates. Biometrika 80, 27-38.",
    "Loh et al. 2015": "Efficient Bayesian mixed-model analysis increases association power in "
    "large cohorts. Nature Genetics 47, 284-290.",
    "Louis 1982": "Finding the observed information matrix when using the EM algorithm. Journal of "
    "the Royal Statistical Society B 44, 226-233.",
    "McCullagh 1980": "Regression models for ordinal data. Journal of the Royal Statistical "
    "Society B 42, 109-142.",
    "Williams 1976": "Improved likelihood ratio tests for complete contingency tables. Biometrika "
    "63, 33-37.",
}
# With fewer tests lambda is noise, and candidate genes are not expected to be null.
FEWEST_TESTS_FOR_LAMBDA = 1000
UNADJUSTED = {
    Reason.REQUESTED: "that was turned off",
    Reason.UNCHECKED: "there were too few SNPs or samples to estimate them",
    Reason.NO_STRUCTURE: "the samples showed no structure and hardly any relatives",
    Reason.TRAIT_IS_ANCESTRY: "the trait was itself ancestry",
}
# Each is said if some test's name has the word.
BY_WORD = {
    "score": f"Score tests gave way to likelihood-ratio tests below p = {TAIL:g}, and for every "
    "SNP that could be selected.",
    "saddlepoint": "Where a score was far from normal, as for a rare genotype, its p-value came "
    "from a saddlepoint approximation (Barndorff-Nielsen 1986).",
    "Fisher": "Fisher's exact test took the tables that had an empty cell.",
    "Firth": "Where a genotype separated cases from controls, the likelihood was penalised (Firth "
    "1993).",
    "mixed likelihood ratio": "Under the mixed model, that ratio was the score statistic scaled as "
    "the likelihood ratio scales that of independent samples.",
    "corrected": "Statistics were divided by a factor that allows for the covariates fitted, and "
    "for sparse levels (Williams 1976).",
}


def effect_words(trait: Trait) -> str:
    if trait.ordered:
        return "odds ratio of a higher level"
    return trait.effect.replace("_", " ") if trait.levels else "difference"


def model_methods(results: Results) -> Iterator[str]:
    trait, scan = results.trait, results.summary("scan")
    null = scan["null_model"]
    yield f"The model was {_family(trait)}."
    yield from _terms(null, trait)
    if null["adjustment"] == Adjustment.MIXED:
        variances = (
            "each SNP had its exact variance"
            if null["exact_variances"]
            else "variance ratios were estimated for allele counts and for dominance (Loh et al. "
            "2015)"
        )
        yield f"The polygenic term was fitted by restricted maximum likelihood, and {variances}."
    if not trait.levels and null["ranked"] == null["rescaled"]:
        yield (
            "The trait's residuals were not normal, so it was tested by its rank-based normal "
            "scores; effects are given in its own units."
            if null["ranked"]
            else "The trait was not transformed."
        )
    if tests := [f"{name} ({count:,})" for name, count in scan["tests"].items() if name != "none"]:
        yield (
            f"By number of SNPs, the {scan['model']} p-values came from these tests: "
            f"{listed(tests, 30)}."
        )
    used = " ".join(scan["tests_in_any_model"])
    yield from (text for word, text in BY_WORD.items() if word in used)
    if "corrected" in used and scan["imputed"]:
        yield "That factor also allowed for any uneven imputation (Louis 1982)."
    yield from heritability_sentences(results)


def _terms(null: dict[str, Any], trait: Trait) -> Iterator[str]:
    mixed, components = null["adjustment"] == Adjustment.MIXED, null["components"]
    source = "markers" if all(it["markers"] for it in null["heritabilities"]) else "pedigree"
    terms = {
        f"the groups of {quoted(trait.groups_name)}": null["groups_adjusted"],
        counted(components, "principal component"): components,
        "genome-wide heterozygosity": null["heterozygosity"],
        f"a random polygenic term with the relationships of the {source}": mixed,
        "a random environment for each family": null["family_environment"],
    }
    if held := [term for term, used in terms.items() if used]:
        yield f"It also held {listed(held)}."
    if not components and not mixed:
        why = UNADJUSTED.get(null["reason"], "no such term was needed")
        yield f"It was not adjusted for ancestry or kinship, since {why}."
    elif null["left_out"]:
        yield "The terms from the markers were computed without the chromosome being tested."
    if null["unequal_variances"]:
        yield "Samples were weighted for residual variances that differed by ancestry or group."
    own = "a baseline hazard" if trait.time else "thresholds"
    if null["strata"] > 1:
        which = f"{null['strata']} {null['strata_are']}"
        yield f"It was stratified by {which}, each with {own} of its own."
    if null["sexes_apart"]:
        yield f"On X, each sex had {own} of its own."
    if null["standardised"]:
        yield "The residuals were divided by their fitted standard deviations before the tests."


def _family(trait: Trait) -> str:
    if trait.time:
        return (
            f"a proportional-hazards regression (Cox 1972) of the time in {quoted(trait.time.name)}"
            ", with Efron's rule for ties (Efron 1977)"
        )
    if trait.ordered:
        order = " < ".join(trait.levels)
        return f"a proportional-odds regression (McCullagh 1980) of the levels {order}"
    kinds = {0: "linear", 2: "logistic"}
    return f"a {kinds.get(len(trait.levels), 'multinomial logistic')} regression"


def heritability_sentences(results: Results) -> Iterator[str]:
    found = [] if results.trait.absent else results.summary("scan")["null_model"]["heritabilities"]
    if not found:
        return
    source = f"{found[0]['markers']:,} markers" if found[0]["markers"] else "the pedigree"
    figures = listed([_figure(it, len(found) > 1) for it in found], 12)
    scale = ", on the observed scale" if results.trait.levels else ""
    yield f"Heritability from {source}, given the covariates{scale}, was {figures}."


def _figure(row: dict[str, Any], named: bool) -> str:
    figure = f"{row['heritability']:.2f} (standard error {row['se']:.2f})"
    return f"{figure} for {quoted(row['outcome'])}" if named else figure
