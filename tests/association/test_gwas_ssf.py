import numpy as np
import pandas as pd
import pyarrow as pa

from lmlpipe.association.gwas_ssf import ssf_rows
from lmlpipe.genotypes.chromosomes import chromosome_numbers


def test_records_that_the_standard_cannot_hold_are_left_out_and_counted():
    sites = [
        *(("1", 5, "GT", 0.1), ("X", 5, "G", 0.1), ("scaffold1", 5, "G", 0.1), ("0", 5, "G", 0.1)),
        *(("1", 5, allele, 0.1) for allele in ("*", "I", "<CN0>")),
        *(("1", 0, "G", 0.1), ("1", 5, "G", np.inf)),
    ]
    rows = pd.DataFrame(sites, columns=["chromosome", "position", "mutant", "beta_additive"])
    rows = rows.assign(snp="rs1", wild="C", se_additive=1.0, maf=0.2, n_additive=9)
    rows = rows.assign(test_additive="F", neg_log10_p_additive=0.0)
    batch = pa.RecordBatch.from_pandas(rows)
    table, left_out = ssf_rows(batch, chromosome_numbers(set(rows.chromosome), 22))
    assert table["chromosome"].to_pylist() == [1, 23]
    assert all(value > 0 and 10**-value == 1 for value in table["neg_log_10_p_value"].to_pylist())
    assert list(left_out.values()) == [2, 1, 3, 1]
