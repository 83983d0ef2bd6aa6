"""Vectors of float64 whose lanes each hold the bits of four int16, for dot products with four times the terms."""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from ..jit.vectors import call_llvm, lanewise


def _integers(bits: int, count: int) -> Any:
    return ir.VectorType(ir.IntType(bits), count)


def _add_neighbours(builder: Any, value: Any) -> Any:
    """Lanes 0 + 1, 2 + 3, and so on."""
    count = value.type.count
    orders = (_integers(32, count // 2)(list(range(first, count, 2))) for first in (0, 1))
    return builder.add(*(builder.shuffle_vector(value, value, order) for order in orders))


@intrinsic
def push_rounded(_: Any, packed: Any, x: Any) -> Any:
    """`packed` with its oldest integers pushed out by the nearest integers to x, which must fit in int16."""

    def emit(builder: Any, old: Any, new: Any) -> Any:
        whole = _integers(64, 8)
        rounded = builder.zext(builder.fptosi(call_llvm(builder, "rint", new), _integers(16, 8)), whole)
        return builder.bitcast(
            builder.or_(builder.shl(builder.bitcast(old, whole), whole([16] * 8)), rounded), old.type
        )

    return lanewise(emit, packed, x)


@intrinsic
def add_products(_: Any, sums: Any, a: Any, b: Any) -> Any:
    """`sums`, two int32 in each lane, with the lane's four products added. On x86 this is one or two instructions."""

    def emit(builder: Any, total: Any, *factors: Any) -> Any:
        widened = (builder.sext(builder.bitcast(factor, _integers(16, 32)), _integers(32, 32)) for factor in factors)
        products = _add_neighbours(builder, builder.mul(*widened))
        return builder.bitcast(builder.add(builder.bitcast(total, products.type), products), total.type)

    return lanewise(emit, sums, a, b)


@intrinsic
def total(_: Any, sums: Any, others: Any) -> Any:
    """Two vectors of sums added up lane by lane, as an ordinary vector."""

    def emit(builder: Any, *values: Any) -> Any:
        both = builder.add(*(builder.bitcast(value, _integers(32, 16)) for value in values))
        return builder.sitofp(_add_neighbours(builder, both), values[0].type)

    return lanewise(emit, sums, others)
