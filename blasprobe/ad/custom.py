"""A user's own rules."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from blasprobe.ad.errors import bad_shape, unsupported
from blasprobe.ad.tape import Array, Slot
from blasprobe.ad.tracer import HANDLERS, Function, Tracer, record, tape_of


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
            returned = None
            result = function(*values, **kwargs)
        else:
            if slots[updates] is None:
                raise unsupported(f"{name} into a constant", "make it active: 0 * x + constant")
            changed = list(values)
            result = np.array(values[updates])
            changed[updates] = result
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
