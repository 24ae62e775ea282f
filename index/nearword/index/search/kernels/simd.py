"""The inner loops over sign bits, as LLVM vector instructions that numba would not find itself."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from nearword.index.search.signs import BLOCK

PLANES = 4

_BYTE, _SHORT, _INT, _LONG = map(ir.IntType, (8, 16, 32, 64))
_FLOAT = ir.FloatType()
_X86_LOOKUPS = (
    ("+avx512bw", 64, "llvm.x86.avx512.pshuf.b.512"),
    ("+avx2", 32, "llvm.x86.avx2.pshuf.b"),
)


def _start(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(data, cgutils.voidptr_t)


def _load(builder: Any, start: Any, number: Any, kind: Any) -> Any:
    """Item `number` of an array of this kind of value, which need not be aligned."""
    return builder.load(builder.gep(builder.bitcast(start, kind.as_pointer()), [number]), align=1)


def _pick(builder: Any, lanes: Any, first: Any, second: Any = None) -> Any:
    """These lanes of a vector, or of two vectors laid end to end."""
    order = ir.VectorType(_INT, len(lanes))(list(lanes))
    return builder.shuffle_vector(first, first if second is None else second, order)


def _repeat(builder: Any, value: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _INT(0))
    return _pick(builder, [0] * count, single)


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    kind = ir.FunctionType(arguments[0].type, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _look_up(context: Any, builder: Any, table: Any, indices: Any) -> Any:
    """Replace each index of a block by that entry of a table of 16 bytes."""
    features = context.codegen().magic_tuple()[2].split(",")
    _, width, name = next((row for row in _X86_LOOKUPS if row[0] in features), ("", 16, ""))
    parts = []
    for start in range(0, BLOCK, width):
        part = found = _pick(builder, range(start, start + width), indices)
        if name:
            found = _call(builder, name, _pick(builder, [*range(16)] * (width // 16), table), part)
        else:  # LLVM turns this into one instruction where the CPU has one
            for lane in map(_INT, range(width)):
                entry = builder.extract_element(table, builder.extract_element(part, lane))
                found = builder.insert_element(found, entry, lane)
        parts.append(found)
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [_pick(builder, range(2 * a.type.count), a, b) for a, b in pairs]
    return parts[0]


def _emit_disagreement(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    line, planes = (_start(context, builder, signature.args[at], arguments[at]) for at in (0, 1))
    counts = ir.VectorType(_LONG, PLANES)
    sums = cgutils.alloca_once_value(builder, counts(None))
    with cgutils.for_range(builder, arguments[2]) as loop:
        word = _repeat(builder, _load(builder, line, loop.index, _LONG), PLANES)
        differing = builder.xor(word, _load(builder, planes, loop.index, counts))
        found = _call(builder, f"llvm.ctpop.v{PLANES}i64", differing)
        builder.store(builder.add(builder.load(sums), found), sums)
    weighted, total = builder.shl(builder.load(sums), counts(list(range(PLANES)))), _LONG(0)
    for plane in range(PLANES):
        total = builder.add(total, builder.extract_element(weighted, _INT(plane)))
    return total


disagreement: Any = intrinsic(
    lambda _, line, planes, words: (numba.int64(line, planes, numba.int64), _emit_disagreement)
)
"""How many of a line's bits differ from those of each plane p, times 2^p, added up."""


def _emit_near_rows(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    block, tables = (_start(context, builder, signature.args[at], arguments[at]) for at in (0, 1))
    columns, (scale, shift, most) = arguments[2], arguments[3:]
    octets, shorts, floats = (ir.VectorType(kind, BLOCK) for kind in (_BYTE, _SHORT, _FLOAT))
    sums = cgutils.alloca_once_value(builder, shorts(None))
    with cgutils.for_range(builder, columns) as loop:
        column = _load(builder, block, loop.index, octets)
        pair = _load(builder, tables, loop.index, ir.VectorType(_BYTE, 32))
        halves = builder.and_(column, octets(15)), builder.lshr(column, octets(4))
        low, high = (
            _look_up(context, builder, _pick(builder, range(at, at + 16), pair), half)
            for at, half in zip((0, 16), halves, strict=True)
        )
        found = builder.zext(builder.add(low, high), shorts)
        builder.store(builder.add(builder.load(sums), found), sums)
    factors = builder.gep(block, [builder.mul(columns, _LONG(BLOCK))])
    gains, own_terms = (_load(builder, factors, _LONG(at), floats) for at in (0, 1))
    scale, shift, most = (_repeat(builder, value, BLOCK) for value in (scale, shift, most))
    products = builder.fadd(builder.fmul(builder.uitofp(builder.load(sums), floats), scale), shift)
    distances = builder.fsub(own_terms, builder.fmul(gains, products))
    return builder.bitcast(builder.fcmp_ordered("<=", distances, most), _LONG)


near_rows: Any = intrinsic(
    lambda _, block, tables, columns, scale, shift, most: (
        numba.uint64(block, tables, numba.int64, *[numba.float32] * 3),
        _emit_near_rows,
    )
)
"""A bit for each row of a block whose own term - gain × (sum × scale + shift) is at most `most`.

Each half of each byte of a row's signs picks an entry from a table of its own; sum is their total.
"""

lowest_bit: Any = intrinsic(
    lambda _, mask: (
        numba.int64(numba.uint64),
        lambda context, builder, signature, arguments: builder.cttz(*arguments, cgutils.true_bit),
    )
)
