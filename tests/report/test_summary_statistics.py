import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lmlpipe.report.study import summary_statistics


def association(tails):
    count = len(tails)
    columns = {"snp": [f"rs{at}" for at in range(count)], "chromosome": "1", "position": 7}
    columns |= {"wild": "A", "mutant": "G", "n": 10, "maf": 0.25, "neg_log10_p": tails}
    frame = pd.DataFrame(columns | {"neg_log10_p_additive": 2.0, "beta_additive": -0.5})
    return pa.table({name: pa.array(values.tolist()) for name, values in frame.items()})


def test_p_is_plain_however_small_and_the_same_for_any_threads(tmp_path, monkeypatch):
    monkeypatch.setattr(summary_statistics, "ROWS_AT_ONCE", 3)
    tails = [0, 2.2e-5, 7.3, np.nan, 36.9, 37.1, 45, 1000.5]
    pq.write_table(association(tails), tmp_path / "all.parquet")
    for threads in (1, 3):
        path = tmp_path / f"{threads}.tsv.gz"
        summary_statistics.write_summary_statistics(tmp_path / "all.parquet", path, threads)
    assert path.read_bytes() == (tmp_path / "1.tsv.gz").read_bytes()
    written = pd.read_csv(path, sep="\t", dtype={"p": str})
    read = [np.nan if pd.isna(p) else -float(Decimal(p).log10()) for p in written["p"]]
    assert read == pytest.approx(tails, abs=1e-6, nan_ok=True)
    assert set(written["p_additive"]) == {0.01} and set(written["beta_additive"]) == {-0.5}
    assert gzip.decompress(path.read_bytes()).count(b"\n") == len(tails) + 1
