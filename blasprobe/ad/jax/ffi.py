"""A native call as one XLA custom call."""

from __future__ import annotations

import enum
import struct
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from blasprobe.ad import errors, native
from blasprobe.ad.frameworks import Array, Call, Layout, function_record
from blasprobe.ad.jax import handler


class _Place(enum.IntEnum):
    """As in handler.c."""

    VALUE = 0
    ARGUMENT = 1
    RESULT = 2
    IN_PLAN = 3


def abstract(layout: Layout, stack: tuple[int, ...]) -> Any:
    # JAX may have no 64-bit integers, but it has a type of that size, and never reads pivots.
    dtype = "complex64" if layout.dtype == "int64" else layout.dtype
    return jax.core.ShapedArray(stack + layout.shape, np.dtype(dtype))


def call_natively(*arrays: Array, call: Call) -> list[Array]:
    operation, target = call.operation, handler.target()
    symbol = operation.rule.symbol(operation.precision, call.mode)
    plan = [native.runtime().blasprobe_ad_find_rule(symbol.encode())]
    if plan[0] < 0:
        raise errors.unsupported(f"{operation.family} with this older runtime", "build it again")
    stack = call.stack_shape(x.shape for x in arrays)
    arguments: list[tuple[Array, Layout]] = []
    buffers: list[tuple[Array, Layout]] = []
    aliases, results = {}, {}
    for operand in operation.rule.operands(call.mode):
        slot = call.slots.get(operand.name)
        if slot is None:
            plan += _constant(operation[operand.name])
        elif slot.is_written:
            buffer = abstract(slot.layout, stack)
            if slot.source is not None or slot.zeroed:  # XLA copies it only if it is still needed
                start = jnp.zeros((), buffer.dtype) if slot.source is None else arrays[slot.source]
                aliases[len(arguments)] = len(buffers)
                arguments.append((jnp.broadcast_to(start, buffer.shape), slot.layout))
            plan += [_Place.RESULT, len(buffers), *_geometry(buffer, slot.layout)]
            results[slot.result] = len(buffers)
            buffers.append((buffer, slot.layout))
        elif slot.source is not None:
            plan += [_Place.ARGUMENT, len(arguments), *_geometry(arrays[slot.source], slot.layout)]
            arguments.append((arrays[slot.source], slot.layout))
        else:
            plan += _constant(0)
    written = jax.ffi.ffi_call(
        target,
        [buffer for buffer, _ in buffers],
        input_layouts=[_axis_order(*argument) for argument in arguments],
        output_layouts=[_axis_order(*buffer) for buffer in buffers],
        input_output_aliases=aliases,
    )(*(x for x, _ in arguments), plan=np.array(plan, np.int64))
    return [written[results[position]] for position in range(len(call.results))]


def _constant(value: Any) -> list[int]:
    if isinstance(value, tuple):  # a function: its record stands where 3 lengths and strides would
        return [_Place.IN_PLAN, 0, 3, *struct.unpack("5q", function_record(*value)), 0]
    return [_Place.VALUE, ord(value) if isinstance(value, str) else value, 0]


def _axis_order(x: Array, layout: Layout) -> list[int]:
    """From the slowest to the fastest."""
    axes = list(range(x.ndim))
    return [*axes[:-2], axes[-1], axes[-2]] if len(layout.shape) == 2 else axes


def _geometry(x: Array, layout: Layout) -> list[int]:
    """Its rank, lengths and strides."""
    strides, step = [0] * x.ndim, x.dtype.itemsize
    for axis in reversed(_axis_order(x, layout)):
        strides[axis], step = step, step * x.shape[axis]
    more = [1] * layout.is_boxed
    return [x.ndim + len(more), *x.shape, *more, *strides, *more]
