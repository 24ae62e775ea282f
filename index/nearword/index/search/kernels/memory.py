"""Instructions that numba has no function for."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from nearword.index.arrays import Array
from nearword.index.search.codes import CACHE_LINE
from nearword.index.search.kernels.compiling import inlined


def _emit_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    address = builder.gep(builder.bitcast(start, cgutils.voidptr_t), [arguments[1]])
    word = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(prefetch, [address, word(0), word(3), word(1)])  # to read, keep close, as data


_prefetch_byte: Any = intrinsic(
    lambda _, array, offset: (numba.void(array, numba.int64), _emit_prefetch)
)


@inlined
def prefetch(table: Array, row: Any) -> None:
    """Ask the CPU to start loading a row. Unlike a read, this is harmless at any address."""
    size = table.strides[0]
    _prefetch_byte(table, row * size + size - 1)  # a row need not start on a cache line
    if size > CACHE_LINE:
        for line in range((size + CACHE_LINE - 1) // CACHE_LINE):
            _prefetch_byte(table, row * size + line * CACHE_LINE)


def _emit_own_term(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    code = context.make_array(signature.args[0])(context, builder, arguments[0])
    last = builder.gep(code.data, [builder.sub(code.nitems, code.nitems.type(4))])
    return builder.load(builder.bitcast(last, ir.FloatType().as_pointer()), align=1)


# The float32 in the last four bytes of a code.
own_term: Any = intrinsic(lambda _, code: (numba.float32(code), _emit_own_term))
