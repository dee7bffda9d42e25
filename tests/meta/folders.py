"""Output folders made by plain least squares, with none of the product's statistics."""

import json

import numpy as np
import pandas as pd
from scipy import stats

from lmlpipe.meta.cohort import open_cohorts
from lmlpipe.meta.combined import Combined

SCORES = {"dominant": [0, 1, 1], "recessive": [0, 0, 1], "overdominant": [0, 1, 0]}
SCORES |= {"additive": [0, 1, 2]}
MODELS = ["codominant", *SCORES]


def wald(columns, trait):
    """Effects, their covariance and -log10 p, for a residual variance of 1."""
    centred = columns - columns.mean(axis=0)
    covariance = np.linalg.inv(centred.T @ centred)
    beta = covariance @ centred.T @ trait
    return beta, covariance, -stats.chi2.logsf(beta @ centred.T @ trait, len(beta)) / np.log(10)


def scan(copies, trait, alleles=None, **columns):
    """From (SNPs, samples) copies of the second of each SNP's alleles."""
    rows = []
    for at, own in enumerate(copies):
        wild, mutant = alleles[at] if alleles else "AG"
        if own.mean() > 1:
            own, wild, mutant = 2 - own, mutant, wild
        row = {"snp": f"rs{at}", "chromosome": "1", "position": 1000 * (at + 1)}
        row |= {"wild": wild, "mutant": mutant, "n": len(own), "n_additive": len(own)}
        row |= dict(zip(["n_ww", "n_wm", "n_mm"], np.bincount(own, minlength=3), strict=True))
        seen = {name: own == count for count, name in ((1, "wm"), (2, "mm")) if count in own}
        models = {name: {name: np.array(scores)[own]} for name, scores in SCORES.items()}
        for model, terms in {**models, "codominant": seen}.items():
            if np.ptp(design := np.column_stack(list(terms.values())) * 1.0):
                beta, covariance, row[f"neg_log10_p_{model}"] = wald(design, trait)
                for name, effect, variance in zip(terms, beta, np.diag(covariance), strict=True):
                    row |= {f"beta_{name}": effect, f"se_{name}": np.sqrt(variance)}
        if len(seen) == 2:
            row["correlation_wm_mm"] = covariance[0, 1] / row["se_wm"] / row["se_mm"]
        rows.append(row | {"maf": own.mean() / 2, "neg_log10_p": row["neg_log10_p_codominant"]})
    return pd.DataFrame(rows).assign(**{f"test_{it}": "score" for it in MODELS}, **columns)


def folder(path, association, tables=(), **facts):
    path.mkdir()
    association.to_parquet(path / "association.parquet")
    for name, rows in dict(tables).items():
        pd.DataFrame(rows).to_csv(path / f"{name}.tsv", sep="\t", index=False)
    usual = {"trait": "height", "levels": [], "ranked": False, "spread": 1, "digest": path.name}
    usual |= {"samples": int(association["n"].max()), "mapped": True, "assembly": None}
    usual |= {"inflation": 1, "model": "codominant", "threshold": 5e-8, "correction": "none"}
    (path / "cohort.json").write_text(json.dumps(usual | {"distance": 2000} | facts))
    return path


def combine(*folders, **options):
    """The `Combined`, its table by SNP, and the records left out."""
    out = folders[0].parent
    combined = Combined(open_cohorts(folders), out / "all.parquet", out / "sources")
    combined.write(out / "unaligned.tsv", "codominant", **options)
    table = pd.read_parquet(combined.association).set_index("snp")
    return combined, table, pd.read_csv(out / "unaligned.tsv", sep="\t")


def draw(random, frequencies, samples):
    return random.binomial(2, np.array(frequencies)[:, None], (len(frequencies), samples))
