"""Two formats that are written with libdeflate, in a third of their usual libraries' time."""

import struct

import deflate
import numpy as np
from numpy.typing import NDArray

BGZF_BLOCK = 0xFF00
BGZF_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
BGZF_END = BGZF_HEADER + bytes.fromhex("1b0003000000000000000000")
INCHES_A_METRE = 1 / 0.0254


def bgzf_blocks(data: bytes) -> bytes:
    """A file is any number of these, and then `BGZF_END`."""
    parts: list[bytes | bytearray] = []
    for start in range(0, len(data), BGZF_BLOCK):
        plain = data[start : start + BGZF_BLOCK]
        # Digits hardly compress, so a higher level than 1 only costs time.
        packed = deflate.deflate_compress(plain, 1)
        tail = struct.pack("<II", deflate.crc32(plain), len(plain))
        size = len(BGZF_HEADER) + 2 + len(packed) + len(tail)
        parts += [BGZF_HEADER, struct.pack("<H", size - 1), packed, tail]
    return b"".join(parts)


def png(pixels: NDArray[np.uint8], dots_per_inch: int) -> bytes:
    """Of (height, width, 4) red, green, blue and opacity."""
    height, width, _ = pixels.shape
    # Each line begins with the number of its filter; a drawing's flat colours need none.
    lines = np.zeros((height, 1 + 4 * width), np.uint8)
    lines[:, 1:] = pixels.reshape(height, -1)
    per_metre = round(dots_per_inch * INCHES_A_METRE)
    chunks = (
        b"IHDR" + struct.pack(">II5B", width, height, 8, 6, 0, 0, 0),
        b"pHYs" + struct.pack(">IIB", per_metre, per_metre, 1),
        b"IDAT" + deflate.zlib_compress(lines.data, 2),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(it) - 4) + it + struct.pack(">I", deflate.crc32(it)) for it in chunks
    )
