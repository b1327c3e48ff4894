"""Elementwise functions. An adjoint is multiplied by the conjugate of the derivative."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from blasprobe.ad.errors import unsupported
from blasprobe.ad.runtime.native import PRECISION_OF, bind
from blasprobe.ad.tracing.dispatch import CONSTANT, HANDLERS, handles, name_of, named
from blasprobe.ad.tracing.operands import operand, split, split_factors
from blasprobe.ad.tracing.tape import Array, Slot
from blasprobe.ad.tracing.tracer import Function, Tracer, holds_tracer, record, value_of

_CONJUGABLE = (np.generic, np.ndarray, complex)
_LARGE = 1 << 16


def _conj(x: Array) -> Array:
    return x.conjugate() if isinstance(x, _CONJUGABLE) else x


def _tangent(slot: Slot | None) -> Array:
    return 0 if slot is None else slot.tangent


def _push_sum(dx: Slot | None, dy: Slot | None) -> Array:
    return _tangent(dx) + _tangent(dy)


def _pull_sum(out: Slot, dx: Slot | None, dy: Slot | None) -> None:
    owned = out.owned and not (dx and dy)
    if dx:
        dx.add(out.total, owned)
    if dy:
        dy.add(out.total, owned)


@handles(np.add)
def add(a: Any, b: Any) -> Any:
    x, dx = (a.value, a.slot) if type(a) is Tracer else split(a)
    y, dy = (b.value, b.slot) if type(b) is Tracer else split(b)
    return record(x + y, _push_sum, _pull_sum, dx, dy, saved=(dx, dy))


def _push_difference(dx: Slot | None, dy: Slot | None) -> Array:
    return _tangent(dx) - _tangent(dy)


def _pull_difference(out: Slot, dx: Slot | None, dy: Slot | None) -> None:
    if dy:
        dy.add(-out.total)
    if dx:
        dx.add(out.total, out.owned)


@handles(np.subtract)
def subtract(a: Any, b: Any) -> Any:
    x, dx = split(a)
    y, dy = split(b)
    return record(x - y, _push_difference, _pull_difference, dx, dy, saved=(dx, dy))


def _weighted_sum(slot: Slot, weights: Array, adjoint: Array) -> Array:
    """conj(weights) adjoint, which `slot.add` will sum. For a scalar that is a dot product."""
    is_dot = not slot.shape and type(weights) is np.ndarray and weights.shape == adjoint.shape
    if is_dot and weights.dtype is adjoint.dtype and weights.dtype in PRECISION_OF:
        order = "F" if weights.flags.f_contiguous else "C"
        result = np.empty((), weights.dtype)
        dotc = bind("dotc", weights.dtype, "primal")
        dotc(weights.size, weights.ravel(order), adjoint.ravel(order), result)
        return result[()]
    return _conj(weights) * adjoint


def _scale_into(slot: Slot, factor: Array, out: Slot) -> None:
    """Adds a multiple of the adjoint of `out` to `slot`. This last use may overwrite it."""
    if out.owned and out.shape:
        slot.add(np.multiply(out.total, factor, out.total))
    else:
        slot.add(out.total * factor)


def _push_product(x: Array, dx: Slot | None, y: Array, dy: Slot | None) -> Array:
    return (dx.tangent * y if dx else 0) + (x * dy.tangent if dy else 0)


def _pull_product(out: Slot, x: Array, dx: Slot | None, y: Array, dy: Slot | None) -> None:
    if dy and (dx or not dy.shape):
        dy.add(_weighted_sum(dy, x, out.total))
    elif dy:
        _scale_into(dy, _conj(x), out)
    if dx and not dx.shape:
        dx.add(_weighted_sum(dx, y, out.total))
    elif dx:
        _scale_into(dx, _conj(y), out)


def _scaled_constant(scalar: Any, constant: Array, is_first: bool) -> Any:
    """The product, if it can stand for a copy of the large constant; else None.

    That saves a pass over it. In a loop, one copy takes less memory than every product.
    """
    if type(scalar) is not Tracer or constant.dtype.char not in "dD" or not constant.flags.forc:
        return None
    x, dx = scalar.value, scalar.slot
    if dx.shape or dx.tape.forward or not 1e-3 < abs(x) < 1e3 or not dx.tape.meets_first(constant):
        return None
    product = x * constant if is_first else constant * x

    def pull(out: Slot) -> None:
        dx.add(_weighted_sum(dx, product, out.total) / _conj(x))

    return record(product, lambda: dx.tangent * constant, pull, dx)


@handles(np.multiply)
def multiply(a: Any, b: Any) -> Any:
    constant = b if type(a) is Tracer else a
    if type(constant) is np.ndarray and constant.size >= _LARGE:
        product = _scaled_constant(a if constant is b else b, constant, constant is b)
        if product is not None:
            return product
    x, dx, y, dy = split_factors(a, b)
    saved = (x if dy else None, dx, y if dx else None, dy)  # only what is read
    return record(x * y, _push_product, _pull_product, dx, dy, saved=saved)


def _quotient(x: Array, y: Array) -> Array:
    """x / y. NumPy divides complex numbers by a real one through its reciprocal, for each anew."""
    is_double = type(y) in (np.float64, float) and type(x) is np.ndarray and x.dtype.char == "D"
    return x * (1 / y) if is_double and 1e-300 < abs(y) < 1e300 else x / y


@handles(np.divide)
def divide(a: Any, b: Any) -> Any:
    x, dx = split(a)
    y, dy = split(b)
    result = _quotient(x, y)
    quotient = result if dy else 0
    y = dx.tape.hold(y) if dx and not dy else y

    def pull(out: Slot) -> None:
        # In the divisor's own type it could be too coarse, or raise at zero.
        reciprocal = _conj(1 / y if type(y) is np.float64 else np.divide(1, y, dtype=out.dtype))
        if dy:
            dy.add(_weighted_sum(dy, quotient, out.total) * -reciprocal)
        if dx:
            _scale_into(dx, reciprocal, out)

    return record(result, lambda: (_tangent(dx) - quotient * _tangent(dy)) / y, pull, dx, dy)


def by_slopes(function: Any, *slopes: Callable[..., Array], real_only: bool = False) -> Function:
    """The rule for a function, from its derivative by each operand.

    A slope's parameters name what it reads, and the tape keeps no more: the result `r`, and the
    operands `x` and `y`.
    """
    reads = [slope.__code__.co_varnames[: slope.__code__.co_argcount] for slope in slopes]
    picks = [["rxy".index(name) for name in names] for names in reads]

    def handler(a: Any, b: Any = None, /) -> Any:
        if len(slopes) == 2:
            x, dx, y, dy = split_factors(a, b)
            result = function(x, y)
        else:
            (x, dx), y, dy = split(a), None, None
            result = function(x)
        if real_only and np.iscomplexobj(result):
            raise unsupported(f"{name_of(function)} of complex numbers", "pass real numbers")
        known = (result, x, y)
        active = [
            (slot, slope, [known[at] for at in pick])
            for slot, slope, pick in zip((dx, dy), slopes, picks, strict=False)
            if slot
        ]

        def push() -> Array:
            return sum(slope(*values) * slot.tangent for slot, slope, values in active)

        def pull(out: Slot) -> None:
            for slot, slope, values in active[:-1]:
                slot.add(_conj(slope(*values)) * out.total)
            slot, slope, values = active[-1]
            _scale_into(slot, _conj(slope(*values)), out)

        return record(result, push, pull, dx, dy)

    return handler


def _ratio(numerator: Array, denominator: Array) -> Array:
    """A quotient that is zero where both terms are: the smallest subgradient of a norm."""
    return numerator / (denominator + (denominator == 0))


_LOG2 = float(np.log(2))
_LOG10 = float(np.log(10))
_SLOPES: dict[Any, tuple[Callable[..., Array], ...]] = {
    np.negative: (lambda: -1,),
    np.square: (lambda x: 2 * x,),
    np.sqrt: (lambda r: 0.5 / r,),
    np.cbrt: (lambda r: 1 / (3 * r * r),),
    np.reciprocal: (lambda r: -r * r,),
    np.exp: (lambda r: r,),
    np.exp2: (lambda r: r * _LOG2,),
    np.expm1: (lambda x: np.exp(x),),
    np.log: (lambda x: 1 / x,),
    np.log2: (lambda x: 1 / (x * _LOG2),),
    np.log10: (lambda x: 1 / (x * _LOG10),),
    np.log1p: (lambda x: 1 / (1 + x),),
    np.sin: (lambda x: np.cos(x),),
    np.cos: (lambda x: -np.sin(x),),
    np.tan: (lambda r: 1 + r * r,),
    np.arcsin: (lambda x: 1 / np.sqrt(1 - x * x),),
    np.arccos: (lambda x: -1 / np.sqrt(1 - x * x),),
    np.arctan: (lambda x: 1 / (1 + x * x),),
    np.sinh: (lambda x: np.cosh(x),),
    np.cosh: (lambda x: np.sinh(x),),
    np.tanh: (lambda r: 1 - r * r,),
    np.arcsinh: (lambda r: 1 / np.cosh(r),),
    np.arccosh: (lambda r: 1 / np.sinh(r),),
    np.arctanh: (lambda x: 1 / (1 - x * x),),
}
_REAL_SLOPES: dict[Any, tuple[Callable[..., Array], ...]] = {
    np.sign: (lambda: 0,),
    np.hypot: (lambda r, x: _ratio(x, r), lambda r, y: _ratio(y, r)),
    np.arctan2: (lambda x, y: y / (x * x + y * y), lambda x, y: -x / (x * x + y * y)),
    np.logaddexp: (lambda r, x: np.exp(x - r), lambda r, y: np.exp(y - r)),
    np.logaddexp2: (lambda r, x: np.exp2(x - r), lambda r, y: np.exp2(y - r)),
    np.remainder: (lambda: 1, lambda x, y: -np.floor_divide(x, y)),
    np.fmod: (lambda: 1, lambda r, x, y: np.rint((r - x) / y)),
    np.copysign: (lambda r, x: np.sign(x) * np.sign(r), lambda: 0),
    np.deg2rad: (lambda: np.pi / 180,),
    np.radians: (lambda: np.pi / 180,),
    np.rad2deg: (lambda: 180 / np.pi,),
    np.degrees: (lambda: 180 / np.pi,),
    **dict.fromkeys(
        (np.maximum, np.minimum, np.fmax, np.fmin),  # equal operands share the derivative
        (lambda r, x, y: (r == x) - 0.5 * (x == y), lambda r, x, y: (r == y) - 0.5 * (x == y)),
    ),
}
HANDLERS.update({f: by_slopes(f, *slopes) for f, slopes in _SLOPES.items()})
HANDLERS.update({f: by_slopes(f, *slopes, real_only=True) for f, slopes in _REAL_SLOPES.items()})


_power = by_slopes(
    np.power,
    lambda x, y: y * np.power(x, y - 1 + (y == 0)),
    lambda r, x: r * np.log(x + (x == 0), dtype=r.dtype),
)


@handles(np.power)
def power(a: Any, b: Any) -> Any:
    return HANDLERS[np.square](a) if type(b) is int and b == 2 else _power(a, b)


@handles(np.float_power)
def float_power(a: Any, b: Any) -> Any:
    a = operand(a)
    return power(a.astype(np.result_type(a.dtype, np.float64)), b)


@handles(np.divmod)
def quotient_and_remainder(a: Any, b: Any) -> Any:
    return np.floor_divide(a, b), np.remainder(a, b)


@handles(np.sinc)
def sinc(x: Any) -> Any:
    is_small = abs(x) < 1e-2  # where the quotient's slope would be lost to rounding
    far = np.pi * np.where(is_small, 1, x)
    near = (np.pi * np.where(is_small, x, 0)) ** 2
    return np.where(is_small, 1 - near / 6 * (1 - near / 20 * (1 - near / 42)), np.sin(far) / far)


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
def angle(z: Any, deg: bool = False) -> Any:
    radians = np.arctan2(z.imag, z.real)
    return np.degrees(radians) if deg else radians


@handles(np.where)
def where(condition: Any, *choices: Any) -> Any:
    chosen = np.array(value_of(condition), dtype=bool)
    if not choices:
        return chosen.nonzero()
    (x, dx), (y, dy) = map(split, choices)

    def pull(out: Slot) -> None:
        if dx:
            dx.add(np.where(chosen, out.total, 0))
        if dy:
            dy.add(np.where(chosen, 0, out.total))

    result = np.where(chosen, x, y)
    return record(result, lambda: np.where(chosen, _tangent(dx), _tangent(dy)), pull, dx, dy)


@handles(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    raised = a if low is None else HANDLERS[np.maximum](a, low)
    return raised if high is None else HANDLERS[np.minimum](raised, high)


@handles(np.nan_to_num)
def nan_to_num(x: Tracer, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    replaced = np.nan_to_num(x.value, nan=nan, posinf=posinf, neginf=neginf)
    if x.dtype.kind == "c":
        raise unsupported("numpy.nan_to_num of complex numbers", "apply it to each part")
    return where(np.isfinite(x.value), x, replaced)


@handles(np.real_if_close, shares=True)
def real_if_close(a: Any, tol: float = 100) -> Any:
    a = a if isinstance(a, np.ndarray) else a[...]
    return a if np.iscomplexobj(np.real_if_close(a.value, tol)) else a.real


def _on_values(function: Any) -> Function:
    inherits_layout = isinstance(function, np.ufunc) or function.__name__.endswith("_like")
    look = Tracer.model if inherits_layout else Tracer.peek

    def plain(x: Any) -> Any:
        x = operand(x) if holds_tracer(x) else x
        return look(x) if type(x) is Tracer else x

    def handler(*args: Any, **kwargs: Any) -> Any:
        if function in (np.round, np.around) and len(args) > 2:
            raise unsupported("numpy.round with out by position", "write out=")
        return function(*map(plain, args), **{name: plain(x) for name, x in kwargs.items()})

    return handler


_CONSTANT = """less less_equal greater greater_equal equal not_equal isfinite isinf isnan isposinf
    isneginf signbit logical_and logical_or logical_not logical_xor floor ceil rint trunc round
    around floor_divide argmax argmin nanargmax nanargmin argsort argpartition argwhere nonzero
    flatnonzero count_nonzero searchsorted digitize all any allclose isclose array_equal shape ndim
    size isreal iscomplex iscomplexobj isrealobj result_type common_type zeros_like ones_like
    empty_like tril_indices_from triu_indices_from diag_indices_from array2string array_str
    array_repr"""
CONSTANT.update(named(np, _CONSTANT), [np.linalg.matrix_rank])
HANDLERS.update({function: _on_values(function) for function in CONSTANT})
handles(np.full_like)(lambda a, *args, **kwargs: np.full_like(a.model(), *args, **kwargs))
