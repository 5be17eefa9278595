"""An eight-lane float32 SIMD type for Numba kernels, emitted as portable LLVM IR.

Each intrinsic is called without its `builder` argument: `load(array, index)`. Arrays are indexed as if flattened.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from firth_trainer.numba_utils.jit import inlined

LANES = 8
FLOATS_PER_CACHE_LINE = 16

Float8 = Any  # These values exist only inside compiled code.

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


register_model(_VectorType)(_VectorModel)
_float8 = _VectorType("lanes")


def _define_intrinsic(return_type: Any, *argument_types: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Return a decorator that turns `emit(builder, *values)` into a Numba intrinsic.

    Args:
        return_type: The Numba type of the result.
        argument_types: The Numba type of each argument. `None` is a C-contiguous array, passed as its data pointer.
    """

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = []
            for value, actual, expected in zip(
                cgutils.unpack_tuple(builder, arguments[0]), signature.args[0], argument_types, strict=True
            ):
                if expected is None:
                    values.append(context.make_array(actual)(context, builder, value).data)
                else:
                    values.append(context.cast(builder, value, actual, expected))
            result = emit(builder, *values)
            return context.get_dummy_value() if return_type is types.void else result

        def typer(typing_context: Any, *actual: Any) -> Any:
            return return_type(types.StarArgTuple.from_types(actual)), generate

        typer.__name__ = emit.__name__
        defined: Callable[..., Any] = intrinsic(typer)
        return defined

    return define


def _call_llvm(builder: Any, name: str, return_type: Any, *values: Any) -> Any:
    signature = ir.FunctionType(return_type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _get_address(builder: Any, data: Any, index: Any, pointee: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, indices: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(_INTS, list(indices)))


@_define_intrinsic(_float8, None, types.intp)
def load(builder: Any, data: Any, index: Any) -> Any:
    """Load eight floats starting at `index`, without a bounds check."""
    return builder.load(_get_address(builder, data, index, _VECTOR), align=4)


@_define_intrinsic(types.void, None, types.intp, _float8)
def store(builder: Any, data: Any, index: Any, value: Any) -> None:
    """Store eight floats starting at `index`, without a bounds check."""
    builder.store(value, _get_address(builder, data, index, _VECTOR), align=4)


@_define_intrinsic(types.float32, None, types.intp)
def load_scalar(builder: Any, data: Any, index: Any) -> Any:
    """Load the float at `index`, without a bounds check."""
    return builder.load(builder.gep(data, [index]))


@_define_intrinsic(types.void, None, types.intp)
def prefetch(builder: Any, data: Any, index: Any) -> None:
    """Prefetch the cache line that contains `index` for writing. An out-of-bounds index is safe."""
    for_writing, locality, is_data = _INT(1), _INT(3), _INT(1)
    address = _get_address(builder, data, index, ir.IntType(8))
    _call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_writing, locality, is_data)


@_define_intrinsic(_float8, types.float32)
def splat(builder: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane."""
    first = builder.insert_element(ir.Constant(_VECTOR, None), value, _INT(0))
    return _shuffle(builder, first, first, [0] * LANES)


@_define_intrinsic(types.float32, _float8, types.int32)
def extract_lane(builder: Any, value: Any, index: Any) -> Any:
    """Return lane `index` of `value`."""
    return builder.extract_element(value, index)


@_define_intrinsic(_float8, types.UniTuple(_float8, LANES))
def sum_each(builder: Any, vectors: Any) -> Any:
    """Return a vector whose lane i is the sum of `vectors[i]`. It costs about as much as two horizontal sums."""
    level = cgutils.unpack_tuple(builder, vectors)
    neighbours = ([0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15])
    halves = ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15])
    for masks in (neighbours, neighbours, halves):
        level = [
            builder.fadd(*(_shuffle(builder, first, second, mask) for mask in masks))
            for first, second in zip(level[::2], level[1::2], strict=True)
        ]
    return level[0]


@_define_intrinsic(_float8, _float8, _float8, _float8, _float8)
def select_less(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Return `then if left < right else otherwise` for each lane. A comparison with NaN is false."""
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


@_define_intrinsic(_float8, _float8)
def absolute(builder: Any, value: Any) -> Any:
    """Return the absolute value of each lane."""
    return _call_llvm(builder, "llvm.fabs.v8f32", _VECTOR, value)


@_define_intrinsic(_float8, _float8)
def floor(builder: Any, value: Any) -> Any:
    """Round each lane down to an integer."""
    return _call_llvm(builder, "llvm.floor.v8f32", _VECTOR, value)


@_define_intrinsic(_float8, _float8)
def exp2_int(builder: Any, exponent: Any) -> Any:
    """Return 2 ** exponent for integers from -126 to 127, by setting the float's exponent bits."""
    biased = builder.add(builder.fptosi(exponent, _INTS), ir.Constant(_INTS, [127] * LANES))
    return builder.bitcast(builder.shl(biased, ir.Constant(_INTS, [23] * LANES)), _VECTOR)


@inlined
def broadcast(values: NDArray[np.float32], index: int) -> Float8:
    """Return a vector with `values[index]` in every lane."""
    return splat(load_scalar(values, index))


@inlined
def sum_lanes(values: Float8) -> float:
    """Return the sum of the eight lanes."""
    zero = splat(0.0)
    return extract_lane(sum_each((values, zero, zero, zero, zero, zero, zero, zero)), 0)  # type: ignore[no-any-return]


def _define_operator(operation: Callable[..., Any], instruction: str) -> None:
    type_callable(operation)(lambda _: lambda left, right: _float8 if left == right == _float8 else None)
    # "contract" lets a * b + c become one fused multiply-add.
    lower_builtin(operation, _VectorType, _VectorType)(
        lambda _context, builder, _signature, values: getattr(builder, instruction)(*values, flags=["contract"])
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
