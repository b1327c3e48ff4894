"""A native call as one XLA custom call."""

from __future__ import annotations

import enum
import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from blasprobe.ad.frameworks.host import Array
from blasprobe.ad.jax import handler
from blasprobe.ad.runtime import native
from blasprobe.ad.runtime.operation import NativeCall, Port

# XLA and its LAPACK leave their threads spinning, so in a short call ours would wait for a core.
_LONG_ORDER = 768
_DIRECT = ("chol", "trtrs", "potrs", "solve", "inv", "det", "slogdet")  # these do not iterate


class _Place(enum.IntEnum):
    """Where the handler finds an operand: `enum Place` in handler.c."""

    VALUE = 0
    ARGUMENT = 1
    RESULT = 2
    IN_PLAN = 3


def abstract(port: Port, stack: tuple[int, ...]) -> Any:
    # JAX may have no 64-bit integers, but it has a type of that size, and never reads pivots.
    dtype = "complex64" if port.dtype == np.int64 else port.dtype
    return jax.core.ShapedArray(stack + port.shape, np.dtype(dtype))


def call_natively(*arrays: Array, call: NativeCall) -> list[Array]:
    stack = call.stack_shape(x.shape for x in arrays)
    plan = [call.rule_number, call.framework_options | _threads(call, stack)]
    if 0 in stack:  # its buffers would have no addresses
        return [jnp.zeros_like(abstract(port, stack)) for port in call.results]
    arguments: list[tuple[Array, Port]] = []
    buffers: list[tuple[Array, Port]] = []
    aliases, results = {}, {}
    for operand in call.encoded_operands:
        if isinstance(operand, int):
            plan += [_Place.VALUE, operand, 0]
        elif isinstance(operand, tuple):  # it stands where 3 lengths and strides would
            plan += [_Place.IN_PLAN, 0, 3, *operand, 0]
        elif operand.is_written:
            port, source = operand.port, operand.source
            buffer = abstract(port, stack)
            if source is not None or operand.zeroed:  # XLA copies it only if it is still needed
                start = jnp.zeros((), buffer.dtype) if source is None else arrays[source]
                aliases[len(arguments)] = len(buffers)
                arguments.append((jnp.broadcast_to(start, buffer.shape), port))
            plan += [_Place.RESULT, len(buffers), *_geometry(buffer, port)]
            results[operand.result] = len(buffers)
            buffers.append((buffer, port))
        else:
            assert operand.source is not None
            array = arrays[operand.source]
            plan += [_Place.ARGUMENT, len(arguments), *_geometry(array, operand.port)]
            arguments.append((array, operand.port))
    written = jax.ffi.ffi_call(
        handler.target(),
        [jax.eval_shape(functools.partial(_flipped, port=port), x) for x, port in buffers],
        input_output_aliases=aliases,
    )(*(_flipped(*argument) for argument in arguments), plan=np.array(plan, np.int64))
    places = (results[position] for position in range(len(call.results)))
    return [_flipped(written[place], buffers[place][1]) for place in places]


def _threads(call: NativeCall, stack: tuple[int, ...]) -> int:
    """The option for one thread, or else none, which the handler takes for as many as XLA has."""
    operation, count = call.operation, math.prod(stack)
    shape = next(iter(operation.inputs.values())).shape
    if count == 1:
        columns = operation["nrhs"] if operation.family in ("trtrs", "potrs") else min(shape)
        is_short = math.prod(shape) * columns < _LONG_ORDER**3
    else:
        is_light = max(shape) < 8 and operation.family in _DIRECT
        is_short = is_light and count * math.prod(shape) < _LONG_ORDER**2
    return native.threads(1) if is_short else 0


def _flipped(x: Array, port: Port) -> Array:
    """A column-major matrix as its row-major transpose, and back. XLA cancels two transpositions,
    where it may copy for a layout that it is asked for."""
    return x.mT if len(port.shape) == 2 else x


def _geometry(x: Array, port: Port) -> list[int]:
    """An array's rank, lengths and strides, as the handler reads them."""
    strides, step = [0] * x.ndim, x.dtype.itemsize
    axes = list(range(x.ndim))[::-1]
    for axis in [axes[1], axes[0], *axes[2:]] if len(port.shape) == 2 else axes:
        strides[axis], step = step, step * x.shape[axis]
    more = [1] if port.is_boxed else []
    return [x.ndim + len(more), *x.shape, *more, *strides, *more]
