"""Transposing a matrix in squares of vectors, which is many times quicker than element by element."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from . import vectors as v
from .compiler import subroutine


@intrinsic
def _transpose_square(_: Any, source: Any, at: Any, stride: Any, target: Any, to: Any, step: Any) -> Any:
    """Copy as many vectors as one has lanes, `stride` elements apart, to their transposes, `step` apart."""
    vector = v.Vector(source.dtype)
    count, half = vector.lanes, vector.lanes // 2

    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def address(kind: Any, place: Any, i: int) -> Any:
            array, first, spacing = place
            offset = builder.add(first, builder.mul(spacing, spacing.type(i)))
            data = context.make_array(kind)(context, builder, array).data
            return builder.bitcast(builder.gep(data, [offset], inbounds=True), vector.llvm.as_pointer())

        rows = [builder.load(address(source, values[:3], i), align=1) for i in range(count)]
        orders = [[start + i // 2 + i % 2 * count for i in range(count)] for start in (0, half)]
        masks = [ir.VectorType(ir.IntType(32), count)(order) for order in orders]
        for _ in range(half.bit_length()):  # each perfect shuffle rotates the bits of an element's index by one
            rows = [builder.shuffle_vector(rows[i], rows[i + half], mask) for i in range(half) for mask in masks]
        for i, row in enumerate(rows):
            builder.store(row, address(target, values[3:], i), align=1)
        return context.get_dummy_value()

    signature = types.none(source, types.intp, types.intp, target, types.intp, types.intp)
    return (signature, code) if source.dtype == target.dtype else None


@subroutine
def transpose(source: np.ndarray, at: int, shape: tuple[int, int], target: np.ndarray, to: int, step: int) -> None:
    """Copy the matrix of `shape` that starts `at` elements into `source` to its transpose, with rows `step` apart.

    Both arrays are C-ordered and of one float type. The matrix has at least as many rows and columns as a vector has
    lanes; the last squares overlap the ones before.
    """
    (n_rows, n_columns), lanes = shape, v.lanes(source)
    for first_row in range(0, n_rows, lanes):
        row = min(first_row, n_rows - lanes)
        for first_column in range(0, n_columns, lanes):
            column = min(first_column, n_columns - lanes)
            _transpose_square(source, at + row * n_columns + column, n_columns, target, to + column * step + row, step)
