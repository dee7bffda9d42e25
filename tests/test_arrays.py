import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from lmlpipe.io.arrow import text_array, to_arrow, to_numpy


@pytest.mark.parametrize("dtype", [bool, np.int32, np.int64, float])
@pytest.mark.parametrize("length", [0, 1, 19])
def test_conversions_agree_with_pyarrows(dtype, length):
    values = np.random.default_rng(length).integers(0, 3, 2 * length).astype(dtype)[::2]
    assert to_arrow(values).equals(pa.array(values))
    pieces = pa.chunked_array([pa.array(values)[3:], pa.array(values)])
    assert to_numpy(pieces).tolist() == pieces.to_pylist()


@pytest.mark.parametrize("texts", [[], [""], ["Köln", None, "", "007"]])
def test_text(texts):
    assert text_array(texts).equals(pa.array(texts, pa.string()))


def test_pandas_stays_unloaded():
    code = (
        "import sys, numpy; from lmlpipe.io.arrow import *; text('a'); "
        "to_numpy(to_arrow(numpy.ones(2, bool))); sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
