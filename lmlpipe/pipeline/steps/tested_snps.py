"""Find the SNPs that a user names among those that were tested."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lmlpipe.errors import InputError, examples
from lmlpipe.io.arrow import text_array
from lmlpipe.pipeline.steps.job import Job


def tested_snps(job: Job, names: Sequence[str], setting: str) -> pd.DataFrame:
    """The alleles and the location of each name, from the job's `association` and `locations`."""
    tested = pq.read_table(job.input("association"), columns=["snp", "wild", "mutant"])
    rows = pc.index_in(text_array(names), tested["snp"]).to_pylist()
    if absent := [name for name, row in zip(names, rows, strict=True) if row is None]:
        raise InputError(
            f"{setting}: {examples(absent)} is not among the SNPs tested. Check the spelling, "
            "and look in excluded.tsv for a reason."
        )
    locations = np.load(job.input("locations"), mmap_mode="r")[rows]
    return tested.take(rows).to_pandas().join(pd.DataFrame(locations))
