"""The additive results in the GWAS Catalog's summary statistics format, GWAS-SSF v1.1."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lmlpipe import __version__
from lmlpipe.errors import InputError
from lmlpipe.stats.tails import chi_squared_tail

MISSING = "#NA"
COLUMNS = (
    "chromosome",
    "base_pair_location",
    "effect_allele",
    "other_allele",
    "beta",
    "standard_error",
    "effect_allele_frequency",
    "neg_log_10_p_value",
    "rsid",
    "n",
    "snp",
    "test",
)


def ssf_rows(rows: pd.DataFrame, autosomes: int) -> pa.Table:
    """From rows of `association.parquet`; those with no position or no effect cannot be given."""
    beta = rows["beta_additive"] if "beta_additive" in rows else np.log(rows["odds_ratio_additive"])
    if (rows["wild"] + rows["mutant"]).isin(["AB", "BA"]).any():
        raise InputError(
            "selection.gwas_ssf: the format needs real alleles, not A and B. "
            "Give the columns ref and alt in genotypes.map."
        )
    # Fisher's test of the whole 2x3 table is no test of beta.
    fisher = rows["test_additive"] == "Fisher"
    wald = chi_squared_tail(
        np.square(beta / rows["se_additive"]).to_numpy(float), np.ones(len(rows), np.int64)
    )
    columns = (
        rows["chromosome"].replace(["X", "XY"], str(autosomes + 1)),
        rows["position"],
        rows["mutant"],
        rows["wild"],
        beta,
        rows["se_additive"],
        rows["maf"],
        rows["neg_log10_p_additive"].mask(fisher, wald),
        rows["snp"].where(rows["snp"].str.fullmatch("rs[0-9]+"), MISSING),
        rows["n"],
        rows["snp"],
        rows["test_additive"].mask(fisher, "Wald"),
    )
    table = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
    return pa.Table.from_pandas(table[rows["position"] > 0].dropna(), preserve_index=False)


def ssf_metadata(
    cohort: Mapping[str, Any], assembly: str | None, file_name: str, md5: str, is_sorted: bool
) -> dict[str, Any]:
    """What the study knows of the metadata file's fields."""
    phenotype = cohort["phenotype"]
    samples = {"sample_size": cohort["samples_analysed"]}
    if phenotype["type"] == "categorical":
        controls, cases = phenotype["counts"]
        samples |= {"case_control_study": True, "case_count": cases, "control_count": controls}
    return {
        "data_file_name": file_name,
        "file_type": "GWAS-SSF v1.1",
        "data_file_md5sum": md5,
        "genome_assembly": assembly or "unknown",
        "coordinate_system": "1-based",
        "trait_description": [phenotype["column"]],
        "samples": [samples],
        "adjusted_covariates": [covariate["name"] for covariate in cohort["covariates"]],
        "analysis_software": f"lmlpipe {__version__}",
        "is_harmonised": False,
        "is_sorted": is_sorted,
    }
