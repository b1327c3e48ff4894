"""Elementwise functions. An adjoint is multiplied by the conjugate of the derivative."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from blasprobe.ad.errors import unsupported
from blasprobe.ad.layout import dotc
from blasprobe.ad.native import rules
from blasprobe.ad.tape import Array, Slot
from blasprobe.ad.tracer import (
    HANDLERS,
    Function,
    Tracer,
    handles,
    record,
    split,
    split_factors,
    value_of,
)

_CONJUGABLE = (np.generic, np.ndarray, complex)


def _conj(x: Array) -> Array:
    return x.conjugate() if isinstance(x, _CONJUGABLE) else x


def _tangent(slot: Slot | None) -> Array:
    return 0 if slot is None else slot.tangent


@handles(np.add)
def add(a: Any, b: Any) -> Any:
    x, dx = split(a)
    y, dy = split(b)

    def pull(out: Slot) -> None:
        owned = out.owned and not (dx and dy)
        if dx:
            dx.add(out.total, owned)
        if dy:
            dy.add(out.total, owned)

    return record(x + y, lambda: _tangent(dx) + _tangent(dy), pull, dx, dy)


@handles(np.subtract)
def subtract(a: Any, b: Any) -> Any:
    x, dx = split(a)
    y, dy = split(b)

    def pull(out: Slot) -> None:
        if dy:
            dy.add(-out.total)
        if dx:
            dx.add(out.total, out.owned)

    return record(x - y, lambda: _tangent(dx) - _tangent(dy), pull, dx, dy)


def _weighted_sum(slot: Slot, weights: Array, adjoint: Array) -> Array:
    """conj(weights) adjoint, which `slot.add` will sum. For a scalar that is a dot product."""
    is_dot = not slot.shape and type(weights) is np.ndarray and weights.shape == adjoint.shape
    if is_dot and weights.dtype is adjoint.dtype and weights.dtype in rules and weights.shape:
        return dotc(weights, adjoint)
    return _conj(weights) * adjoint


def _scale_into(slot: Slot, factor: Array, out: Slot) -> None:
    """The last use of an adjoint may overwrite it."""
    if out.owned and out.shape:
        slot.add(np.multiply(out.total, factor, out.total))
    else:
        slot.add(out.total * factor)


@handles(np.multiply)
def multiply(a: Any, b: Any) -> Any:
    x, dx, y, dy = split_factors(a, b)

    def push() -> Array:
        return (dx.tangent * y if dx else 0) + (x * dy.tangent if dy else 0)

    def pull(out: Slot) -> None:
        if dy and (dx or not dy.shape):
            dy.add(_weighted_sum(dy, x, out.total))
        elif dy:
            _scale_into(dy, _conj(x), out)
        if dx and not dx.shape:
            dx.add(_weighted_sum(dx, y, out.total))
        elif dx:
            _scale_into(dx, _conj(y), out)

    return record(x * y, push, pull, dx, dy)


@handles(np.divide)
def divide(a: Any, b: Any) -> Any:
    x, dx, y, dy = split_factors(a, b)
    quotient = x / y

    def pull(out: Slot) -> None:
        reciprocal = _conj(np.divide(1, y, dtype=out.dtype) if type(y) in _INEXACT_FIRST else 1 / y)
        if dy:
            dy.add(_weighted_sum(dy, quotient, out.total) * -reciprocal)
        if dx:
            _scale_into(dx, reciprocal, out)

    return record(quotient, lambda: (_tangent(dx) - quotient * _tangent(dy)) / y, pull, dx, dy)


# A reciprocal in the divisor's own type could be too coarse, or raise at zero.
_INEXACT_FIRST = (np.ndarray, int, float, complex, np.float32, np.complex64, np.float16)


def _by_slopes(function: Any, *slopes: Callable[..., Array], real_only: bool = False) -> Function:
    """The rule for a function whose derivative by each operand is slope(result, *operands)."""

    def handler(*operands: Any) -> Any:
        if len(operands) == 2:
            x, dx, y, dy = split_factors(*operands)
            values = (x, y)
            slots = (dx, dy)
        else:
            values, slots = zip(*map(split, operands), strict=True)
        result = function(*values)
        if real_only and np.iscomplexobj(result):
            raise unsupported(f"numpy.{function.__name__} of complex numbers")
        active = [(slot, slope) for slot, slope in zip(slots, slopes, strict=True) if slot]

        def push() -> Array:
            return sum(slope(result, *values) * slot.tangent for slot, slope in active)

        def pull(out: Slot) -> None:
            for slot, slope in active:
                slot.add(_conj(slope(result, *values)) * out.total)

        return record(result, push, pull, *slots)

    return handler


def _ratio(numerator: Array, denominator: Array) -> Array:
    """Zero where both are zero: the smallest subgradient of a norm."""
    return numerator / (denominator + (denominator == 0))


_LOG2 = float(np.log(2))
_LOG10 = float(np.log(10))
_SLOPES: dict[Any, tuple[Callable[..., Array], ...]] = {
    np.negative: (lambda r, x: -1,),
    np.square: (lambda r, x: 2 * x,),
    np.sqrt: (lambda r, x: 0.5 / r,),
    np.cbrt: (lambda r, x: 1 / (3 * r * r),),
    np.reciprocal: (lambda r, x: -r * r,),
    np.exp: (lambda r, x: r,),
    np.exp2: (lambda r, x: r * _LOG2,),
    np.expm1: (lambda r, x: np.exp(x),),
    np.log: (lambda r, x: 1 / x,),
    np.log2: (lambda r, x: 1 / (x * _LOG2),),
    np.log10: (lambda r, x: 1 / (x * _LOG10),),
    np.log1p: (lambda r, x: 1 / (1 + x),),
    np.sin: (lambda r, x: np.cos(x),),
    np.cos: (lambda r, x: -np.sin(x),),
    np.tan: (lambda r, x: 1 + r * r,),
    np.arcsin: (lambda r, x: 1 / np.sqrt(1 - x * x),),
    np.arccos: (lambda r, x: -1 / np.sqrt(1 - x * x),),
    np.arctan: (lambda r, x: 1 / (1 + x * x),),
    np.sinh: (lambda r, x: np.cosh(x),),
    np.cosh: (lambda r, x: np.sinh(x),),
    np.tanh: (lambda r, x: 1 - r * r,),
    np.arcsinh: (lambda r, x: 1 / np.cosh(r),),
    np.arccosh: (lambda r, x: 1 / np.sinh(r),),
    np.arctanh: (lambda r, x: 1 / (1 - x * x),),
}
_REAL_SLOPES: dict[Any, tuple[Callable[..., Array], ...]] = {
    np.sign: (lambda r, x: 0,),
    np.hypot: (lambda r, x, y: _ratio(x, r), lambda r, x, y: _ratio(y, r)),
    np.arctan2: (lambda r, y, x: x / (x * x + y * y), lambda r, y, x: -y / (x * x + y * y)),
    np.logaddexp: (lambda r, x, y: np.exp(x - r), lambda r, x, y: np.exp(y - r)),
    **dict.fromkeys(
        (np.maximum, np.minimum),  # equal operands share the derivative
        (lambda r, x, y: (r == x) - 0.5 * (x == y), lambda r, x, y: (r == y) - 0.5 * (x == y)),
    ),
}
HANDLERS.update({f: _by_slopes(f, *slopes) for f, slopes in _SLOPES.items()})
HANDLERS.update({f: _by_slopes(f, *slopes, real_only=True) for f, slopes in _REAL_SLOPES.items()})


_power = _by_slopes(
    np.power,
    lambda r, x, y: y * np.power(x, y - 1 + (y == 0)),
    lambda r, x, y: r * np.log(x + (x == 0), dtype=r.dtype),
)


@handles(np.power)
def power(a: Any, b: Any) -> Any:
    return HANDLERS[np.square](a) if type(b) is int and b == 2 else _power(a, b)


@handles(np.absolute, np.fabs)
def absolute(a: Tracer) -> Any:
    x = a.value
    dx = a.slot
    size = abs(x)

    def direction() -> Array:
        if not size.shape:
            return x / (size or 1)
        return _ratio(x, size) if dx.dtype.kind == "c" else np.sign(x)

    return record(
        size,
        lambda: (_conj(direction()) * dx.tangent).real,
        lambda out: dx.add(direction() * out.total),
        dx,
    )


@handles(np.angle)
def angle(z: Tracer) -> Any:
    return HANDLERS[np.arctan2](z.imag, z.real)


@handles(np.where)
def where(condition: Any, a: Any, b: Any) -> Any:
    chosen = np.array(value_of(condition), dtype=bool)
    x, dx = split(a)
    y, dy = split(b)

    def pull(out: Slot) -> None:
        if dx:
            dx.add(np.where(chosen, out.total, 0))
        if dy:
            dy.add(np.where(chosen, 0, out.total))

    result = np.where(chosen, x, y)
    return record(result, lambda: np.where(chosen, _tangent(dx), _tangent(dy)), pull, dx, dy)


@handles(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    raised = a if a_min is None else np.maximum(a, a_min)
    return raised if a_max is None else np.minimum(raised, a_max)


def _on_values(function: Any) -> Function:
    return lambda *args, **kwargs: function(
        *map(value_of, args), **{name: value_of(x) for name, x in kwargs.items()}
    )


# Their results do not change with a small change in their operands.
_CONSTANT = """less less_equal greater greater_equal equal not_equal isfinite isinf isnan floor ceil
    rint trunc round argmax argmin argsort allclose isclose shape ndim size iscomplexobj isrealobj
    result_type zeros_like ones_like empty_like"""
HANDLERS.update({getattr(np, name): _on_values(getattr(np, name)) for name in _CONSTANT.split()})
