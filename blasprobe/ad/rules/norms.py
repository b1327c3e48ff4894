"""Norms and condition numbers. Where one has a kink, it gets its smallest subgradient."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from blasprobe.ad.errors import bad_shape
from blasprobe.ad.rules.reductions import by_gradient, count
from blasprobe.ad.runtime.native import bind
from blasprobe.ad.tracing.dispatch import handles, named
from blasprobe.ad.tracing.operands import axes_of, in_blas_type
from blasprobe.ad.tracing.tape import Array, Slot
from blasprobe.ad.tracing.tracer import Tracer, record

_REAL_TYPES = {"f": np.float32, "F": np.float32, "d": np.float64, "D": np.float64}
_LONG = 4096


def _length(x: Array) -> Array:
    result = np.empty((), _REAL_TYPES[x.dtype.char])
    if len(x) >= _LONG:  # a dot product is several times as fast, if the squares are in range
        square, limits = np.empty((), x.dtype), np.finfo(x.dtype)
        bind("dotc", x.dtype, "primal")(len(x), x, x, square)
        if len(x) * float(limits.tiny) / float(limits.eps) < square.real < limits.max:
            return np.sqrt(square.real, result)
    bind("nrm2", x.dtype, "primal")(len(x), x, result)
    return result


def _euclidean(a: Tracer) -> Any:
    a = in_blas_type(a)
    dx = a.slot
    order: Any = "F" if a.value.flags.fnc else "C"
    x = a.value.reshape(-1, order=order)
    result = _length(x)

    def push() -> Array:
        slope = np.empty_like(result)
        bind("nrm2", x.dtype, "jvp")(len(x), x, dx.tangent.reshape(-1, order=order), result, slope)
        return slope

    def pull(out: Slot) -> None:
        adjoint = dx.buffer() if len(dx.shape) == 1 else np.zeros(len(x), x.dtype)
        bind("nrm2", x.dtype, "vjp")(len(x), x, adjoint, result, out.total)
        if len(dx.shape) != 1:
            dx.add(adjoint.reshape(dx.shape, order=order))

    return record(result[()], push, pull, dx)


_euclidean_along = by_gradient(np.linalg.norm, lambda x, norm, _: x / (norm + (norm == 0)))


@handles(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord is None and axis is None and not keepdims:
        return _euclidean(x)
    axes = axes_of(axis, x.ndim)
    if len(set(axes)) != len(axes) or (len(axes) not in (1, 2) and (ord, axis) != (None, None)):
        raise bad_shape(f"norm: order {ord} needs one axis or two, not {axes}")
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2), ("f", 2)):
        if len(axes) < x.ndim:
            return _euclidean_along(x, axis, keepdims=keepdims)
        result = _euclidean(x)
    elif not count(x, axes) or (ord == 0 and len(axes) == 1):
        result = np.linalg.norm(x.value, ord, axis)
    elif len(axes) == 1:
        result = _vector_norm(x, ord, axes[0])
    else:
        result = _matrix_norm(np.moveaxis(x, axes, (-2, -1)), ord)
    return np.expand_dims(result, axes) if keepdims else result


def _vector_norm(x: Any, order: Any, axis: int) -> Any:
    if isinstance(order, str):
        raise bad_shape(f"norm: a vector has no norm of order {order}", "give a number")
    if order in (np.inf, -np.inf):
        return (np.max if order > 0 else np.min)(abs(x), axis)
    order = float(order)

    def gradient(sizes: Array, norms: Array, _: Any) -> Array:
        is_kink = (sizes == 0) | (norms == 0)
        return ~is_kink * ((sizes + is_kink) / (norms + is_kink)) ** (order - 1)

    return by_gradient(functools.partial(np.linalg.norm, ord=order), gradient)(abs(x), axis)


def _matrix_norm(a: Any, order: Any) -> Any:
    if order in ("nuc", 2, -2):
        values: Any = abs(np.linalg.svd(a, compute_uv=False))  # which has no slope at zero
        return (np.sum if order == "nuc" else np.max if order > 0 else np.min)(values, -1)
    if order not in (1, -1, np.inf, -np.inf):
        raise bad_shape(f"norm: a matrix has no norm of order {order}", "see numpy.linalg.norm")
    return (np.max if order > 0 else np.min)(abs(a).sum(-2 if abs(order) == 1 else -1), -1)


@handles(*named(np.linalg, "matrix_norm"))
def matrix_norm(x: Any, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)


@handles(*named(np.linalg, "vector_norm"))
def vector_norm(x: Any, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    axes = axes_of(axis, x.ndim)
    moved = np.moveaxis(x, axes, range(len(axes)))
    result = norm(moved.reshape(count(x, axes), *moved.shape[len(axes) :]), ord, 0)
    return np.expand_dims(result, axes) if keepdims else result


@handles(np.linalg.cond)
def cond(x: Any, p: Any = None) -> Any:
    if x.ndim < 2 or 0 in x.shape[-2:]:
        raise bad_shape(f"cond needs a matrix with entries, not an array of shape {x.shape}")
    if p not in (None, 2, -2):
        return matrix_norm(x, ord=p) * matrix_norm(np.linalg.inv(x), ord=p)
    values: Any = np.linalg.svd(x, compute_uv=False)
    largest, smallest = values[..., 0], values[..., -1]
    return smallest / largest if p == -2 else largest / smallest
