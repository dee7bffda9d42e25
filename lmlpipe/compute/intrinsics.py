"""Instructions for kernels that numba would not choose by itself."""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# A row of `add_lines` fills a cache line.
ROW_BYTES = 64
# Names the variables that hold a function's `scratch`; no name in Python has a space.
TO_FREE = "to free"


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

        rows = cgutils.unpack_tuple(builder, arguments[5]) if several else arguments[5:]
        places = [*(address(4, row) for row in rows), address(2, arguments[3])]
        total = reduce(add, [builder.load(place, align=4) for place in places])
        builder.store(total, address(0, arguments[1]), align=4)

    last = types.UniTuple(types.intp, len(j)) if several else types.intp
    return types.void(out, types.intp, one, types.intp, other, last), generate


def _define_scratch(_typing: Any, shape: Any, dtype: Any = None) -> Any:
    several = isinstance(shape, types.BaseTuple)
    kind = types.Array(getattr(dtype, "dtype", types.float64), len(shape) if several else 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sizes = cgutils.unpack_tuple(builder, arguments[0]) if several else arguments[:1]
        item = context.get_data_type(kind.dtype)
        strides = [cgutils.intp_t(context.get_abi_sizeof(item))]
        for size in reversed(sizes):
            strides.insert(0, builder.mul(size, strides[0]))
        line, pointer = cgutils.intp_t(ROW_BYTES), cgutils.voidptr_t
        held = cgutils.alloca_once(builder, pointer, name=TO_FREE)
        _call(builder, "free", ir.VoidType(), builder.load(held))
        memory = _call(builder, "calloc", pointer, builder.add(strides[0], line), line.type(1))
        builder.store(memory, held)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, memory)):
            context.call_conv.return_user_exc(builder, MemoryError)
        skipped = builder.urem(builder.neg(builder.ptrtoint(memory, line.type)), line)
        data = builder.bitcast(builder.gep(memory, [skipped]), item.as_pointer())
        array = context.make_array(kind)(context, builder)
        context.populate_array(
            array, data=data, shape=sizes, strides=strides[1:], itemsize=strides[-1], meminfo=None
        )
        return array._getvalue()

    sizes = types.UniTuple(types.intp, len(shape)) if several else types.intp
    return kind(sizes, dtype or types.none), generate


def free_scratch(module: ir.Module) -> None:
    """Have each function free its `scratch` wherever it returns."""
    for function in list(module.functions):
        first = function.blocks[0].instructions if function.blocks else []
        held = [it for it in first if it.name.startswith(TO_FREE)]
        for block in function.blocks:
            if isinstance(block.terminator, ir.Ret):
                (builder := ir.IRBuilder()).position_before(block.terminator)
                for variable in held:
                    _call(builder, "free", ir.VoidType(), builder.load(variable))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [it.type for it in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


# scratch(shape, dtype=np.float64) is an array of zeros that starts on a cache line. It lasts until
# its function returns, or comes to the same call again.
scratch: Any = intrinsic(_define_scratch)
# The number of set bits of a word.
popcount: Any = intrinsic(_define_popcount)
# out[at] = one[i] + other[j], where j may be a tuple of rows that are all added. The arrays are
# contiguous and of one type, with rows of `ROW_BYTES`; numba does not vectorise so short a loop.
add_lines: Any = intrinsic(_define_add)
