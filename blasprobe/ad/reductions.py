"""Sums, extremes and norms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from blasprobe.ad.errors import bad_shape, unsupported
from blasprobe.ad.layout import flat, in_blas_type, order_of
from blasprobe.ad.native import rules
from blasprobe.ad.tape import Array, Slot
from blasprobe.ad.tracer import HANDLERS, Function, Tracer, handles, record

_REAL_TYPES = {dtype: np.empty(0, dtype).real.dtype for dtype in rules}


def _axes(a: Tracer, axis: Any) -> tuple[int, ...]:
    return tuple(range(a.ndim)) if axis is None else tuple(np.atleast_1d(axis).tolist())


def _restored(reduced: Array, axis: Any, keepdims: bool) -> Array:
    """A reduction's result in a shape that broadcasts against its operand."""
    return reduced if keepdims or axis is None else np.expand_dims(reduced, axis)


@handles(np.sum)
def total(a: Tracer, axis: Any = None, *, keepdims: Any = False) -> Any:
    dx = a.slot

    def reduce(x: Array) -> Array:
        return np.add.reduce(x, axis, keepdims=keepdims)

    def pull(out: Slot) -> None:
        if out.shape:
            spread = np.broadcast_to(_restored(out.total, axis, keepdims), dx.shape)
        else:  # the same, several times faster
            spread = np.ndarray(dx.shape, out.dtype, out.total, 0, (0,) * len(dx.shape))
        dx.add(spread, owned=False)

    return record(reduce(a.value), lambda: reduce(dx.tangent), pull, dx)


def _count(a: Tracer, axis: Any) -> int:
    return math.prod(a.shape[each] for each in _axes(a, axis))


@handles(np.mean)
def mean(a: Tracer, axis: Any = None, *, keepdims: bool = False) -> Any:
    return total(a, axis, keepdims=keepdims) / _count(a, axis)


@handles(np.var)
def var(a: Tracer, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    squares = abs(a - mean(a, axis, keepdims=True)) ** 2
    return total(squares, axis, keepdims=keepdims) / (_count(a, axis) - ddof)


@handles(np.std)
def std(a: Tracer, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    return np.sqrt(var(a, axis, ddof=ddof, keepdims=keepdims))


@handles(np.trace)
def trace(a: Tracer, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return total(a.diagonal(offset, axis1, axis2), -1)


@handles(np.cumsum)
def cumsum(a: Tracer, axis: int | None = None) -> Any:
    if axis is None:
        return cumsum(a.ravel(), 0)
    dx = a.slot

    def pull(out: Slot) -> None:
        dx.add(np.flip(np.cumsum(np.flip(out.total, axis), axis), axis))

    return record(np.cumsum(a.value, axis), lambda: np.cumsum(dx.tangent, axis), pull, dx)


def _by_gradient(function: Function, gradient: Function) -> Function:
    """A reduction whose gradient is gradient(operand, result, axis)."""

    def handler(a: Tracer, axis: Any = None, *, keepdims: bool = False) -> Any:
        x = a.value
        dx = a.slot
        result = function(x, axis=axis, keepdims=keepdims)

        def slopes() -> Array:
            return gradient(x, _restored(result, axis, keepdims), _axes(a, axis))

        return record(
            result,
            lambda: np.sum(np.conjugate(slopes()) * dx.tangent, axis, keepdims=keepdims),
            lambda out: dx.add(slopes() * _restored(out.total, axis, keepdims)),
            dx,
        )

    return handler


def _shared_among_equals(x: Array, extreme: Array, axes: tuple[int, ...]) -> Array:
    reached = x == extreme
    return reached / np.sum(reached, axes, keepdims=True)


def _product_of_others(x: Array, _: Array, axes: tuple[int, ...]) -> Array:
    """Without dividing, so that zeros do no harm."""
    last = range(-len(axes), 0)
    moved = np.moveaxis(x, axes, last)
    rows = moved.reshape(*moved.shape[: x.ndim - len(axes)], math.prod(x.shape[i] for i in axes))
    others = np.ones_like(rows)
    others[..., 1:] = np.cumprod(rows[..., :-1], -1)
    others[..., :-1] *= np.cumprod(rows[..., :0:-1], -1)[..., ::-1]
    return np.conjugate(np.moveaxis(others.reshape(moved.shape), last, axes))


_largest = _by_gradient(np.max, _shared_among_equals)
_smallest = _by_gradient(np.min, _shared_among_equals)
_norm_along = _by_gradient(np.linalg.norm, lambda x, norm, _: x / (norm + (norm == 0)))
HANDLERS.update({np.max: _largest, np.amax: _largest, np.min: _smallest, np.amin: _smallest})
HANDLERS[np.prod] = _by_gradient(np.prod, _product_of_others)


def _euclidean(a: Tracer) -> Any:
    a = in_blas_type(a)
    order = order_of(a.value)
    dx = a.slot
    x = flat(a.value, order)
    native = rules[x.dtype]
    result = np.empty(1, _REAL_TYPES[x.dtype])
    native.nrm2(n=len(x), x=x, result=result)

    def push() -> Array:
        slope = np.empty_like(result)
        native.nrm2_jvp(n=len(x), x=x, dx=flat(dx.tangent, order), result=result, dresult=slope)
        return slope[0]

    def pull(out: Slot) -> None:
        adjoint = flat(dx.buffer(order), order)
        native.nrm2_vjp(n=len(x), x=x, dx=adjoint, result=result, dresult=out.buffer())

    return record(result[0], push, pull, dx)


@handles(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord is None and axis is None and not keepdims:
        return _euclidean(x)
    axes = _axes(x, axis)
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
        if len(axes) < x.ndim:
            return _norm_along(x, axis, keepdims=keepdims)
        result = _euclidean(x)
    elif len(axes) == 1:
        result = _vector_norm(abs(x), ord, axes[0])
    elif len(axes) == 2:
        result = _matrix_norm(np.moveaxis(x, axes, (-2, -1)), ord)
    else:
        raise bad_shape(f"norm: order {ord} needs one axis or two, not {len(axes)}")
    return np.expand_dims(result, axes) if keepdims else result


def _vector_norm(sizes: Tracer, order: Any, axis: int) -> Any:
    if order in (np.inf, -np.inf):
        return (_largest if order > 0 else _smallest)(sizes, axis)
    if isinstance(order, str) or order == 0:
        raise unsupported(f"the vector norm of order {order}")
    powers = total(sizes**order, axis)
    return np.where(powers == 0, 0, (powers + (powers == 0)) ** (1 / order))


def _matrix_norm(a: Any, order: Any) -> Any:
    if order in ("nuc", 2, -2):
        sums: Any = np.linalg.svd(a, compute_uv=False)
        return total(sums, -1) if order == "nuc" else sums[..., 0 if order > 0 else -1]
    if order not in (1, -1, np.inf, -np.inf):
        raise unsupported(f"the matrix norm of order {order}")
    sums = total(abs(a), -2 if abs(order) == 1 else -1)
    return (_largest if order > 0 else _smallest)(sums, -1)
