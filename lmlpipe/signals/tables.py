"""The columns of this package's tables; docs/signals.md says what they mean."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from lmlpipe.lml.three_by_three.search import EDGES

Columns = Mapping[str, str]

TEXT, WHOLE, REAL, FLAG = "str", "int64", "float64", "bool"

# The tables call the first of these as the trait does, such as `odds_ratio`.
EFFECT = ["effect", "ci_lower", "ci_upper"]
CONDITIONAL_EFFECT = ["conditional_effect", "conditional_ci_lower", "conditional_ci_upper"]
LOCI = {
    "locus": WHOLE,
    "chromosome": TEXT,
    **dict.fromkeys(["start", "end", "hits", "snps"], WHOLE),
    "snp": TEXT,
    "neg_log10_p": REAL,
    "signals": WHOLE,
    "merged": TEXT,
}
_SIGNAL = {
    **dict.fromkeys(["locus", "signal"], WHOLE),
    **dict.fromkeys(["snp", "chromosome"], TEXT),
    "position": WHOLE,
    **dict.fromkeys(["wild", "mutant"], TEXT),
    "n": WHOLE,
    **dict.fromkeys(["neg_log10_p", "marginal_neg_log10_p", "additive_neg_log10_p"], REAL),
    "probability": REAL,
    "credible_set": TEXT,
    "credible_set_size": WHOLE,
    "mode": TEXT,
    **dict.fromkeys(["probability_additive", "probability_dominant"], REAL),
    **dict.fromkeys(["probability_recessive", "probability_overdominant"], REAL),
    **dict.fromkeys(CONDITIONAL_EFFECT, REAL),
}
LEADS = _SIGNAL | {"row": WHOLE}
SIGNALS = _SIGNAL | {"gene": TEXT, "gene_distance": REAL}
LOCUS_SNPS = {
    "locus": WHOLE,
    "snp": TEXT,
    "position": WHOLE,
    **dict.fromkeys(["neg_log10_p", "r2"], REAL),
    "signal": WHOLE,
    "probability": REAL,
    "is_lead": FLAG,
    **dict.fromkeys(["withheld", "peak", "joined"], TEXT),
}
LOCUS_GENES = {"locus": WHOLE, "gene": TEXT, "start": WHOLE, "end": WHOLE, "strand": TEXT}
EDGE_COLUMNS = {f"{it}_{edge}": REAL for it in ("neg_log10_p", "effect", "se") for edge in EDGES}
INTERACTIONS = {
    **dict.fromkeys(["a", "b", "kind"], TEXT),
    **dict.fromkeys(["n", "df"], WHOLE),
    **dict.fromkeys(["neg_log10_p", "robust_neg_log10_p", "corrected_p"], REAL),
    "finding": FLAG,
    "edges": TEXT,
    **EDGE_COLUMNS,
    "same_locus": FLAG,
    **dict.fromkeys(["test", "model", "contrast"], TEXT),
    **dict.fromkeys(["effect", "se"], REAL),
}
GROUP_EFFECTS = {
    **dict.fromkeys(["snp", "variable", "group", "model"], TEXT),
    "n": WHOLE,
    **dict.fromkeys(EFFECT, REAL),
    "heterogeneity_df": WHOLE,
    **dict.fromkeys(["heterogeneity_neg_log10_p", "heterogeneity_robust_neg_log10_p"], REAL),
}
JOINT_EFFECTS = {
    **dict.fromkeys(["snp", "variable", "group", "model", "genotype"], TEXT),
    "n": WHOLE,
    **dict.fromkeys(["mean", *EFFECT], REAL),
}
DIRECT_TIES = {
    **dict.fromkeys(["variable", "kind", "copies"], TEXT),
    **dict.fromkeys(["n", "df"], WHOLE),
    **dict.fromkeys(["neg_log10_p", "alone_neg_log10_p", "needed_neg_log10_p"], REAL),
    "verdict": TEXT,
}


def genetic_model_columns(effect: str) -> Columns:
    trait = {"mean": REAL, "se": REAL}
    if effect != "beta":
        trait = {"level": TEXT, "controls": WHOLE, "controls_share": REAL}
        trait |= {"cases": WHOLE, "cases_share": REAL}
    figures = [effect, "ci_lower", "ci_upper", "neg_log10_p", "aic"]
    names = dict.fromkeys(["snp", "model", "genotype"], TEXT)
    return names | {"n": WHOLE} | trait | dict.fromkeys(figures, REAL)


def table(rows: Sequence[Mapping[str, Any]] | pd.DataFrame, columns: Columns) -> pd.DataFrame:
    """Just these columns, with their types even if there is no row. A figure left out is NaN."""
    return pd.DataFrame(rows, columns=list(columns)).astype(columns).reset_index(drop=True)
