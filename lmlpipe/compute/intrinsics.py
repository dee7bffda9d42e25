"""Instructions for kernels that numba would not choose by itself."""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import unpack_tuple
from numba.extending import intrinsic

# A row of `add_lines` fills a cache line.
ROW_BYTES = 64


def _define_popcount(_typing: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return word(word), generate


def _define_add(_typing: Any, out: Any, at: Any, one: Any, i: Any, other: Any, j: Any) -> Any:
    several = isinstance(j, types.UniTuple)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        line = ir.VectorType(context.get_data_type(out.dtype), 8 * ROW_BYTES // out.dtype.bitwidth)
        add = builder.fadd if isinstance(out.dtype, types.Float) else builder.add

        def address(place: int, row: Any) -> Any:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            return builder.gep(builder.bitcast(array.data, line.as_pointer()), [row])

        rows = unpack_tuple(builder, arguments[5]) if several else arguments[5:]
        places = [*(address(4, row) for row in rows), address(2, arguments[3])]
        total = reduce(add, [builder.load(place, align=4) for place in places])
        builder.store(total, address(0, arguments[1]), align=4)

    last = types.UniTuple(types.intp, len(j)) if several else types.intp
    return types.void(out, types.intp, one, types.intp, other, last), generate


# The number of set bits of a word.
popcount: Any = intrinsic(_define_popcount)
# out[at] = one[i] + other[j], where j may be a tuple of rows that are all added. The arrays are
# contiguous and of one type, with rows of `ROW_BYTES`; numba does not vectorise so short a loop.
add_lines: Any = intrinsic(_define_add)
