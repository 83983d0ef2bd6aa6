"""Vectors whose lanes each hold the bits of four small integers, for dot products with four times the terms.

A lane of float64 holds four int16, and a lane of float32 four bytes.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils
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


@intrinsic
def add_byte_products(_: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """`sums`, an int32 in each lane of float32, with the products of the lane's four pairs of bytes added.

    That is one instruction with AVX-512 VNNI. Elsewhere the bytes are widened to int16, and the result is the same.
    """

    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        words = _integers(32, 16)
        total, left, right = (builder.bitcast(value, words) for value in values)
        if "+avx512vnni" in context.codegen().magic_tuple()[2].split(","):
            signature = ir.FunctionType(words, [words] * 3)  # the older one, which newer versions of LLVM upgrade
            function = cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.avx512.vpdpbusd.512")
            return builder.bitcast(builder.call(function, [total, left, right]), values[0].type)
        halves = _integers(16, 32)
        left, right, eight = builder.bitcast(left, halves), builder.bitcast(right, halves), halves([8] * 32)
        for a, b in ((builder.shl(left, eight), builder.shl(right, eight)), (left, right)):
            factors = (builder.sext(x, _integers(32, 32)) for x in (builder.lshr(a, eight), builder.ashr(b, eight)))
            total = builder.add(total, _add_neighbours(builder, builder.mul(*factors)))
        return builder.bitcast(total, values[0].type)

    return sums(sums, unsigned, signed), code


@intrinsic
def byte_total(_: Any, sums: Any) -> Any:
    """The sums of `add_byte_products` as an ordinary vector."""
    return lanewise(lambda builder, value: builder.sitofp(builder.bitcast(value, _integers(32, 16)), value.type), sums)
