"""Our BGZF and PNG, as other libraries read them."""

import gzip
import io

import numpy as np
import pysam
import pytest
from PIL import Image

from lmlpipe.io.deflated import BGZF_BLOCK, BGZF_END, bgzf_blocks, png


@pytest.mark.parametrize("size", [0, 1, BGZF_BLOCK, 3 * BGZF_BLOCK + 1])
def test_bgzf_holds_even_bytes_that_do_not_compress(tmp_path, size):
    data = np.random.default_rng(size).bytes(size)
    (path := tmp_path / "file.gz").write_bytes(bgzf_blocks(data) + BGZF_END)
    assert gzip.decompress(path.read_bytes()) == data
    with pysam.BGZFile(str(path), "rb") as file:
        assert file.read() == data


def test_a_png_keeps_its_pixels_and_resolution():
    pixels = np.random.default_rng(1).integers(256, size=(7, 5, 4), dtype=np.uint8)
    image = Image.open(io.BytesIO(png(pixels, 300)))
    assert np.array_equal(image, pixels)
    assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
