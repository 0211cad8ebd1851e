"""Processor instructions that Numba does not choose by itself. Only kernels can call these.

Numba unrolls a loop of fixed length into single numbers, which is several times slower than
whole vectors. A learned vector is `VECTOR_WIDTH` floats; its length is not checked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

from newsloop.features.layout import VECTOR_WIDTH

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = _intrinsic
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR, _LANES = ir.VectorType(_FLOAT, VECTOR_WIDTH), ir.VectorType(_INT, VECTOR_WIDTH)
_FAST = ("fast",)


def _are_vectors(*kinds: Any) -> bool:
    return all((kind.dtype, kind.ndim, kind.layout) == (types.float32, 1, "C") for kind in kinds)


def _address(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(data, _VECTOR.as_pointer())


def _scaled(builder: Any, address: Any, factor: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), factor, _INT(0))
    everywhere = builder.shuffle_vector(first, first, _LANES(None))
    return builder.fmul(builder.load(address, align=4), everywhere, flags=_FAST)


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments, **options)


@intrinsic
def dot(_typing: Any, one: Any, other: Any) -> Any:
    """The dot product of two learned vectors."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vectors = (builder.load(_address(context, builder, one, a), align=4) for a in arguments)
        name = f"llvm.vector.reduce.fadd.v{VECTOR_WIDTH}f32"
        products = builder.fmul(*vectors, flags=_FAST)
        return _call(builder, name, _FLOAT, _FLOAT(0), products, fastmath=_FAST)

    return (types.float32(one, other), emit) if _are_vectors(one, other) else None


@intrinsic
def blend(_typing: Any, total: Any, _kept: Any, other: Any, _weight: Any) -> Any:
    """total = kept * total + weight * other, for two learned vectors."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        into, added = (_address(context, builder, total, array) for array in arguments[::2])
        terms = _scaled(builder, into, arguments[1]), _scaled(builder, added, arguments[3])
        builder.store(builder.fadd(*terms, flags=_FAST), into, align=4)

    signature = types.none(total, types.float32, other, types.float32)
    return (signature, emit) if _are_vectors(total, other) else None


@intrinsic
def prefetch(_typing: Any, table: Any, _row: Any) -> Any:
    """Start fetching a row of a table from memory, without waiting for it."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        data = context.make_array(table)(context, builder, arguments[0]).data
        row = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        size = context.get_abi_sizeof(context.get_data_type(table.dtype))
        for offset in (*range(0, size, 64), size - 1):
            line = builder.gep(row, [_INT(offset)])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), line, _INT(0), _INT(3), _INT(1))

    return types.none(table, types.intp), emit
