"""A user's own rules, and the check that they are right."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from blasprobe.ad import transforms
from blasprobe.ad.errors import GradientMismatch, bad_shape, unsupported
from blasprobe.ad.tape import Array, Slot
from blasprobe.ad.tracer import HANDLERS, Function, Tracer, record, tape_of, value_of
from blasprobe.ad.trees import map_leaves, paired_leaves


def custom_rule(
    function: Function,
    *,
    vjp: Function,
    jvp: Function | None = None,
    updates: int | None = None,
    register: bool = False,
) -> Function:
    """`function`, differentiated by the given rules. It and they see plain arrays.

    vjp(cotangent, result, *args) returns the cotangent of each argument, with None for zero.
    jvp(tangents, result, *args) returns the result's tangent; a constant's tangent is zero.
    With `updates`, the function changes that argument in place, and returns a constant or nothing.
    The rules then get its new value as `result`, and its old value in `args`.
    With `register`, a ufunc or a NumPy function takes the rules also when it is called directly.
    """
    name = getattr(function, "__name__", "a function")

    def traced(*args: Any, **kwargs: Any) -> Any:
        slots = [arg.slot if type(arg) is Tracer else None for arg in args]
        tape = tape_of(slots)
        if tape is None:
            return function(*args, **kwargs)
        values = [_read_only(x.value) if type(x) is Tracer else tape.hold(x) for x in args]
        if updates is None:
            returned, result = None, function(*values, **kwargs)
        else:
            if slots[updates] is None:
                raise unsupported(f"{name} into a constant", "make it active: 0 * x + constant")
            changed = list(values)
            result = changed[updates] = np.array(values[updates])
            returned = function(*changed, **kwargs)
        result = _one_array(name, result)
        if result.dtype.kind not in "fc":
            return result

        def push() -> Array:
            if jvp is None:
                raise unsupported(f"{name} in forward mode", "give custom_rule a jvp")
            pairs = zip(values, slots, strict=True)
            tangents = tuple(_read_only(d.tangent) if d else np.zeros_like(x) for x, d in pairs)
            return _shaped(name, jvp(tangents, _read_only(result), *values, **kwargs), result.shape)

        def pull(out: Slot) -> None:
            terms = vjp(_read_only(out.total), _read_only(result), *values, **kwargs)
            terms = terms if isinstance(terms, tuple) else (terms,)
            if len(terms) != len(slots):
                raise bad_shape(f"the vjp of {name} gave {len(terms)} results for {len(slots)}")
            for slot, term in zip(slots, terms, strict=True):
                if slot and term is not None:
                    slot.add(_shaped(name, term, slot.shape), owned=False)

        new = record(result, push, pull, *slots)
        if updates is None:
            return new
        args[updates].become(new)
        return returned

    if register:
        HANDLERS[function] = traced
    return functools.wraps(function)(traced)


def _read_only(value: Array) -> Array:
    """Other steps may still need it, so a change that was not declared must fail."""
    if type(value) is not np.ndarray:
        return value
    view = value.view()
    view.flags.writeable = False
    return view


def _one_array(name: str, result: Any) -> Array:
    if not isinstance(result, np.ndarray | np.generic | int | float | complex):
        fix = "return one array, or name the argument that it changes with updates="
        raise unsupported(f"{name}, which returned {type(result).__name__}", fix)
    return np.asarray(result)[()]


def _shaped(name: str, derivative: Any, shape: tuple[int, ...]) -> Array:
    """A rule's answer, which may be broadcast as an elementwise function's operands are."""
    array = np.asarray(derivative)
    sizes = zip(reversed(shape), reversed(array.shape), strict=False)
    if array.ndim < len(shape) or any(wanted not in (1, found) for wanted, found in sizes):
        raise bad_shape(f"a rule of {name} gave shape {array.shape} for a value of shape {shape}")
    return array


def check_grads(
    fun: Function,
    args: Sequence[Any],
    modes: Sequence[str] = ("fwd", "rev"),
    rtol: float | None = None,
) -> None:
    """Raise GradientMismatch unless derivatives at `args` agree with finite differences.

    Each argument is checked by itself along a random direction. `rtol` suits the precision.
    """
    if not modes or not set(modes) <= {"fwd", "rev"}:
        raise bad_shape(f"check_grads: modes is {modes!r}", "use ('fwd',), ('rev',) or both")
    for position, arg in enumerate(args):

        def partial(x: Any, at: int = position) -> Any:
            return fun(*map_leaves(np.array, args[:at]), x, *map_leaves(np.array, args[at + 1 :]))

        _check_one(partial, arg, modes, rtol, f"argument {position}")


def _check_one(fun: Function, x: Any, modes: Sequence[str], rtol: float | None, name: str) -> None:
    generator = np.random.default_rng(0)

    def random_like(leaf: Any) -> Array:
        value = np.asarray(leaf)
        noise = generator.standard_normal((2, *value.shape))
        return (noise[0] + 1j * noise[1] if value.dtype.kind == "c" else noise[0])[()]

    def moved(step: float) -> Any:
        leaves = iter(np.asarray(leaf + step * d, np.result_type(leaf)) for leaf, d in pairs)
        return map_leaves(value_of, fun(map_leaves(lambda _: next(leaves), x)))

    direction = map_leaves(lambda leaf: random_like(leaf) * (_mean_size(leaf) or 1), x)
    pairs = paired_leaves(x, direction)
    result, pullback = transforms.vjp(fun, x)
    seed = map_leaves(random_like, result)
    leaves = [leaf for leaf, _ in pairs + paired_leaves(result, result)]
    epsilon = max(float(np.finfo(np.result_type(leaf, 1.0)).eps) for leaf in leaves)
    step = epsilon ** (1 / 3)
    ahead, behind = _terms(seed, moved(step)), _terms(seed, moved(-step))
    slopes = (ahead - behind) / (2 * step)
    rounding = 10 * epsilon * np.sqrt(np.square(ahead).sum()) / step
    allowed = (rtol or 30 * epsilon**0.5) * np.sqrt(np.square(slopes).sum()) + rounding
    for mode in modes:
        if mode == "fwd":
            found = _terms(seed, transforms.jvp(fun, (x,), (direction,))[1]).sum()
        else:
            found = _terms(direction, pullback(seed)[0]).sum()
        if not abs(found - slopes.sum()) <= allowed:
            raise GradientMismatch(
                "ad-gradient-mismatch",
                f"the {mode} derivative by {name} is {found:.8g} along a random direction, "
                f"and finite differences give {slopes.sum():.8g}",
                fix="correct the rule; for complex values, vjp multiplies by the conjugate slope",
            )


def _mean_size(leaf: Any) -> float:
    return float(np.abs(leaf).sum() / max(np.size(leaf), 1))


def _terms(first: Any, second: Any) -> Array:
    """Those of the real inner product of two trees."""
    products = (np.conjugate(a) * b for a, b in paired_leaves(first, second))
    return np.concatenate([np.zeros(0), *(np.ravel(product).real for product in products)])
