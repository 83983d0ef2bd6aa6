"""Explicit SIMD for kernels: 64-byte vectors of float32 (16 lanes) or float64 (8 lanes).

The vectors are LLVM's portable ones, which it splits for AVX2 and NEON. A kernel is written once for both precisions:

    from . import vectors as v

    total = v.splat(values, 0)                          # every lane 0, in the precision of `values`
    for start in range(0, values.size, v.lanes(values)):
        x = v.load(values, start)                       # offsets count elements of a C-contiguous array
        total = v.select(x > 0, v.fma(x, x, total), total)
    return v.lane_sum(total)

`+ - * /` and comparisons work between vectors, or a vector and a number. A comparison gives a mask; masks combine
with `&` and `|`. Nothing checks bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

VECTOR_BYTES = 64
_INT32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = VECTOR_BYTES * 8 // dtype.bitwidth
        self.llvm = ir.VectorType(ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType(), self.lanes)
        super().__init__(f"Vector({dtype})")


class Mask(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.llvm = ir.VectorType(ir.IntType(1), lanes)
        super().__init__(f"Mask({lanes})")


@register_model(Vector)
@register_model(Mask)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, kind.llvm)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """`value` itself if it is a vector, else that number in every lane."""
    if isinstance(kind, Vector):
        return value
    scalar = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(vector.llvm(ir.Undefined), scalar, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, vector.lanes)(None))


def _common(*kinds: Any) -> Vector | None:
    """The vector type of a mix of like vectors and numbers."""
    others = {kind for kind in kinds if not isinstance(kind, types.Number)}
    only = others.pop() if len(others) == 1 else None
    return only if isinstance(only, Vector) else None


def call_llvm(builder: Any, name: str, *arguments: Any) -> Any:
    """Call the LLVM intrinsic `name`, overloaded on its first argument's vector type."""
    kind = arguments[0].type
    full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    signature = ir.FunctionType(kind, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), arguments)


def lanewise(emit: Callable[..., Any], *kinds: Any) -> Any:
    """Signature and code for `emit(builder, *vectors)`, with numbers among the arguments broadcast."""
    vector = _common(*kinds)
    if vector is None:
        return None

    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return emit(builder, *(_as_vector(context, builder, *pair, vector) for pair in zip(values, kinds, strict=True)))

    return vector(*kinds), code


def _define_operator(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    @type_callable(function)
    def typing(_: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            vector = _common(left, right)
            return Mask(vector.lanes) if vector and compares else vector

        return result

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    @lower_builtin(function, types.Number, Vector)
    def lowering(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return lanewise(emit, *signature.args)[1](context, builder, signature, values)


def _define_mask_operator(function: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda left, right: left if isinstance(left, Mask) and left == right else None)
    lower_builtin(function, Mask, Mask)(lambda _context, builder, _signature, values: emit(builder, *values))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(symbol, left, right)


for _name, _emit in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), getattr(ir.IRBuilder, _emit))
    _define_operator(getattr(operator, f"i{_name}"), getattr(ir.IRBuilder, _emit))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define_operator(getattr(operator, _name), _comparison(_symbol), compares=True)
_define_mask_operator(operator.and_, ir.IRBuilder.and_)
_define_mask_operator(operator.or_, ir.IRBuilder.or_)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, pointee: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset], inbounds=True), pointee.as_pointer())


def _convert(builder: Any, value: Any, target: Any) -> Any:
    """Convert each lane between float32, float64 and the signed integers."""
    if value.type == target:
        return value
    if isinstance(target.element, ir.IntType):
        return builder.fptosi(value, target)
    if isinstance(value.type.element, ir.IntType):
        return builder.sitofp(value, target)
    return builder.fpext(value, target) if target.element == ir.DoubleType() else builder.fptrunc(value, target)


def _load(array: Any, vector: Vector) -> Callable[..., Any]:
    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), vector.lanes)
        address = _address(context, builder, array, values[0], values[1], stored)
        return _convert(builder, builder.load(address, align=1), vector.llvm)

    return code


@intrinsic
def lanes(_: Any, like: Any) -> Any:
    """How many lanes a vector has in the precision of `like`, an array or a vector. A compile-time constant."""
    return types.intp(like), lambda context, *_: context.get_constant(types.intp, Vector(like.dtype).lanes)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The vector that starts `offset` elements into a float array."""
    vector = Vector(array.dtype)
    return vector(array, types.intp), _load(array, vector)


@intrinsic
def load_as(_: Any, array: Any, offset: Any, like: Any) -> Any:
    """Like `load`, from an array of signed integers or of floats, converted to the precision of `like`."""
    vector = Vector(like.dtype)
    return vector(array, types.intp, like), _load(array, vector)


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write a vector `offset` elements into an array, converted to the array's type."""

    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), value.lanes)
        address = _address(context, builder, array, values[0], values[1], stored)
        builder.store(_convert(builder, values[2], stored), address, align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, value), code


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start fetching the cache line `offset` elements into an array. An offset past the end does no harm."""

    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], ir.IntType(8))
        signature = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(2), _INT32(1)])
        return context.get_dummy_value()

    return types.none(array, types.intp), code


@intrinsic
def splat(_: Any, like: Any, number: Any) -> Any:
    """`number` in every lane, in the precision of `like`, an array or a vector."""
    vector = Vector(like.dtype)
    return vector(like, number), lambda context, builder, _, values: _as_vector(
        context, builder, values[1], number, vector
    )


@intrinsic
def lane_numbers(_: Any, like: Any) -> Any:
    """0, 1, 2, … across the lanes, in the precision of `like`."""
    vector = Vector(like.dtype)
    return vector(like), lambda *_: vector.llvm([float(lane) for lane in range(vector.lanes)])


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    """One lane's value."""
    return vector.dtype(vector, types.intp), lambda _context, builder, _, values: builder.extract_element(*values)


def _fma(builder: Any, *values: Any) -> Any:
    return call_llvm(builder, "fmuladd", *values)


def _minimum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _maximum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c, fused where the processor can."""
    return lanewise(_fma, a, b, c)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    return lanewise(_minimum, a, b)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return lanewise(_maximum, a, b)


@intrinsic
def absolute(_: Any, x: Any) -> Any:
    return lanewise(lambda builder, value: call_llvm(builder, "fabs", value), x)


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    return lanewise(lambda builder, value: call_llvm(builder, "sqrt", value), x)


@intrinsic
def broadcast(_: Any, array: Any, offset: Any) -> Any:
    """The element `offset` places into a float array, in every lane."""
    vector = Vector(array.dtype)

    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        element = builder.load(_address(context, builder, array, values[0], values[1], vector.llvm.element))
        return _as_vector(context, builder, element, array.dtype, vector)

    return vector(array, types.intp), code


@intrinsic
def exact_power(_: Any, x: Any, exponent: Any) -> Any:
    """The C library's pow, lane by lane: slower than exp and log, but it keeps ties."""
    return lanewise(lambda builder, *values: call_llvm(builder, "pow", *values), x, exponent)


@intrinsic
def select(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the lanes where `mask` is set and `otherwise` in the rest. One of the two may be a number."""
    vector = _common(chosen, otherwise)
    if vector is None:
        return None

    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = _as_vector(context, builder, values[1], chosen, vector)
        return builder.select(values[0], first, _as_vector(context, builder, values[2], otherwise, vector))

    return vector(mask, chosen, otherwise), code


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer whose bit i is lane i, so 0 means that no lane is set."""

    def code(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64(mask), code


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a non-zero integer. `word &= word - 1` then clears it."""
    return types.int64(types.int64), lambda _context, builder, _, values: builder.cttz(values[0], cgutils.true_bit)


def _reduction(combine: Callable[..., Any], vector: Vector) -> Any:
    """Fold the lanes by halves, an order that is the same on every processor."""

    def code(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        value, width = values[0], vector.lanes // 2
        while width:
            halves = (ir.VectorType(_INT32, width)(list(range(start, start + width))) for start in (0, width))
            value = combine(builder, *(builder.shuffle_vector(value, value, half) for half in halves))
            width //= 2
        return builder.extract_element(value, _INT32(0))

    return vector.dtype(vector), code


@intrinsic
def lane_sum(_: Any, vector: Any) -> Any:
    return _reduction(ir.IRBuilder.fadd, vector)


@intrinsic
def lane_min(_: Any, vector: Any) -> Any:
    return _reduction(_minimum, vector)


@intrinsic
def lane_max(_: Any, vector: Any) -> Any:
    return _reduction(_maximum, vector)


def _filled(kind: Any, number: float) -> Any:
    return kind([number] * kind.count)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Horner's rule, with the coefficients from the constant term up."""
    total = _filled(x.type, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = _fma(builder, total, x, _filled(x.type, coefficient))
    return total


def _float_format(x: Any) -> tuple[Any, Any]:
    """NumPy's description of x's lanes, and the integer vector type of the same size."""
    info = np.finfo(np.float32 if x.type.element == ir.FloatType() else np.float64)
    return info, ir.VectorType(ir.IntType(info.bits), x.type.count)


def _exp(builder: Any, x: Any) -> Any:
    """exp(x) = 2ⁿ · exp(r), with n the integer nearest to x / ln 2 and a Taylor series in the remainder r."""
    info, integers = _float_format(x)
    lowest = _filled(x.type, (info.minexp + 2) * math.log(2))
    bounded = _minimum(builder, _maximum(builder, x, lowest), _filled(x.type, (info.maxexp - 1) * math.log(2)))
    # Adding 1.5 · 2^mantissa rounds to an integer and leaves it in the low bits.
    shift = _filled(x.type, 1.5 * 2.0**info.nmant + info.maxexp - 1)
    shifted = _fma(builder, bounded, _filled(x.type, 1 / math.log(2)), shift)
    n = builder.fsub(shifted, shift)
    # ln 2 in two parts, the first short enough that n times it is exact.
    remainder = _fma(builder, n, _filled(x.type, -0.693359375), bounded)
    remainder = _fma(builder, n, _filled(x.type, 2.121944400546905827679e-4), remainder)
    series = _polynomial(builder, remainder, [1 / math.factorial(i) for i in range(7 if info.bits == 32 else 13)])
    power = builder.shl(builder.bitcast(shifted, integers), _filled(integers, info.nmant))
    result = builder.fmul(series, builder.bitcast(power, x.type))
    return builder.select(builder.fcmp_ordered("<", x, lowest), _filled(x.type, 0.0), result)


def _log(builder: Any, x: Any) -> Any:
    """ln x = n ln 2 + 2 artanh(s), for x = 2ⁿ · m with m in [√½, √2) and s = (m − 1) / (m + 1)."""
    info, integers = _float_format(x)
    root_half = int(info.dtype.type(math.sqrt(0.5)).view(f"int{info.bits}"))
    raw, mantissa_bits = builder.bitcast(x, integers), _filled(integers, info.nmant)
    n = builder.ashr(builder.sub(raw, _filled(integers, root_half)), mantissa_bits)
    m = builder.bitcast(builder.sub(raw, builder.shl(n, mantissa_bits)), x.type)
    s = builder.fdiv(builder.fsub(m, _filled(x.type, 1.0)), builder.fadd(m, _filled(x.type, 1.0)))
    series = _polynomial(builder, builder.fmul(s, s), [2 / (2 * i + 1) for i in range(5 if info.bits == 32 else 11)])
    return _fma(builder, builder.sitofp(n, x.type), _filled(x.type, math.log(2)), builder.fmul(s, series))


@intrinsic
def exp(_: Any, x: Any) -> Any:
    """exp to a few units in the last place. It gives 0 rather than a subnormal, and stays finite."""
    return lanewise(_exp, x)


@intrinsic
def log(_: Any, x: Any) -> Any:
    """The natural logarithm of positive normal numbers. Zero gives a large negative number, not −∞."""
    return lanewise(_log, x)
