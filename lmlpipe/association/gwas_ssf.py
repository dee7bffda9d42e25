"""The additive results in the GWAS Catalog's summary statistics format, GWAS-SSF v1.1."""

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lmlpipe import __version__
from lmlpipe.association.wald import has_stand_in, wald_test
from lmlpipe.errors import InputError
from lmlpipe.samples.trait import Trait

MISSING = "#NA"
LAST_CHROMOSOME = 25
# The Catalog's validator refuses a -log10 p of 0. This is the same p in double precision.
P_OF_ONE = 1e-17
SEQUENCE = "[ACGT]+"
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


def ssf_rows(batch: pa.RecordBatch, numbers: Mapping[str, int]) -> tuple[pa.Table, Counter[str]]:
    """From rows of `association.parquet`, and how many the standard cannot hold, by reason.

    `numbers` has the number of each chromosome that has one.
    """
    rows, test = batch.to_pandas(), wald_test(batch, "additive")
    if (rows["wild"] + rows["mutant"]).isin(["AB", "BA"]).any():
        raise InputError(
            "selection.gwas_ssf: the format needs real alleles, not A and B. "
            "Give the columns ref and alt in genotypes.map."
        )
    columns = (
        rows["chromosome"].astype(str).map(numbers).fillna(0).astype(int),
        rows["position"],
        rows["mutant"],
        rows["wild"],
        test.beta.astype(np.float32),
        test.se.astype(np.float32),
        rows["maf"],
        test.neg_log10_p.clip(min=P_OF_ONE),
        rows["snp"].where(rows["snp"].str.fullmatch("rs[0-9]+"), MISSING),
        rows["n_additive"],
        rows["snp"],
        rows["test_additive"].astype(str).mask(has_stand_in(batch, "additive"), "stand-in"),
    )
    table = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
    alleles = [table[name].str.fullmatch(SEQUENCE) for name in ("effect_allele", "other_allele")]
    needs = {
        "no chromosome from 1 to 25": table["chromosome"].between(1, LAST_CHROMOSOME),
        "no position": table["base_pair_location"] > 0,
        "an allele that is not a sequence of bases": alleles[0] & alleles[1],
        "no finite effect": np.isfinite(table.select_dtypes("number")).all(axis=1),
    }
    held, left_out = np.ones(len(table), dtype=bool), Counter[str]()
    for reason, met in needs.items():
        left_out[reason] = int((held & ~met.to_numpy(bool)).sum())
        held &= met.to_numpy(bool)
    return pa.Table.from_pandas(table[held], preserve_index=False), +left_out


def ssf_metadata(
    trait: Trait, assembly: str | None, file_name: str, md5: str, is_sorted: bool
) -> dict[str, Any]:
    """What the study knows of the metadata file's fields."""
    samples = {"sample_size": len(trait.phenotype.values)}
    if counts := trait.phenotype.counts():
        controls, cases = counts
        samples |= {"case_control_study": True, "case_count": cases, "control_count": controls}
    return {
        "data_file_name": file_name,
        "date_metadata_last_modified": datetime.now(UTC).date(),
        "file_type": "GWAS-SSF v1.1",
        "data_file_md5sum": md5,
        "genome_assembly": assembly or "unknown",
        "coordinate_system": "1-based",
        "trait_description": [trait.name],
        "samples": [samples],
        "adjusted_covariates": [covariate.name for covariate in trait.covariates],
        "analysis_software": f"lmlpipe {__version__}",
        "is_harmonised": False,
        "is_sorted": is_sorted,
    }
