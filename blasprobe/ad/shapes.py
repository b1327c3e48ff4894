"""Indexing, and the functions that only move, select or convert elements."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from blasprobe.ad.errors import bad_shape, unsupported
from blasprobe.ad.tape import Array, Slot
from blasprobe.ad.tracer import HANDLERS, Function, Tracer, handles, record, split, value_of

Linear = Callable[[Array], Array]

_BASIC = (int, np.integer, slice, type(None), type(...))


def _linear(a: Tracer, forward: Linear, backward: Linear) -> Tracer:
    """`backward` is the transpose of `forward`, and returns its operand's memory or its own."""
    dx = a.slot
    result: Tracer = record(
        forward(a.value),
        lambda: forward(dx.tangent),
        lambda out: dx.add(backward(out.total), out.owned),
        dx,
    )
    return _note_if_view(result, a)


def _note_if_view(result: Tracer, source: Tracer) -> Tracer:
    base = result.value.base
    value = source.value
    if base is not None and (base is value or np.may_share_memory(base, value)):
        result.is_view = True
        if source.views is None:
            source.views = []
        source.views.append(result)
    return result


def _own_index(index: Any) -> tuple[Any, bool]:
    """An index that the caller can no longer change, and whether it may repeat an element."""
    parts = index if type(index) is tuple else (index,)
    if all(isinstance(part, _BASIC) for part in parts):
        return index, False
    parts = tuple(part if isinstance(part, _BASIC) else _index_array(part) for part in parts)
    return parts, any(type(part) is np.ndarray and part.dtype != bool for part in parts)


def _index_array(part: Any) -> Array:
    array = np.array(value_of(part))
    return array if array.size or array.dtype == bool else array.astype(np.intp)


@handles(operator.getitem)
def getitem(a: Tracer, index: Any) -> Any:
    dx = a.slot
    index, repeats = (index, False) if type(index) is int else _own_index(index)

    def pull(out: Slot) -> None:
        if repeats:
            np.add.at(dx.buffer(), index, out.total)
        else:
            dx.buffer()[index] += out.total

    result = record(a.value[index], lambda: dx.tangent[index], pull, dx)
    if type(result.value) is np.ndarray and _note_if_view(result, a).is_view:
        result.part_of = weakref.ref(a), index
    return result


@handles(operator.setitem)
def _with_item(a: Tracer, index: Any, new: Any) -> Any:
    y, dy = split(new)
    dx = a.slot
    index, repeats = _own_index(index)
    if repeats:
        chosen = np.arange(a.size).reshape(a.shape)[index]
        if np.unique(chosen).size < chosen.size:
            raise unsupported("an assignment that repeats an index", "assign each element once")

    def replaced(whole: Array, part: Array) -> Array:
        whole = np.array(whole)
        whole[index] = part
        return whole

    def pull(out: Slot) -> None:
        adjoint = out.buffer()
        if dy:
            part = np.array(adjoint[index])
            dy.add(part.reshape((1,) * (len(dy.shape) - part.ndim) + part.shape))
        adjoint[index] = 0
        dx.add(adjoint)

    def push() -> Array:
        return replaced(dx.tangent, dy.tangent if dy else 0)

    return record(replaced(a.value, y), push, pull, dx, dy)


def _origin(a: Tracer, transposed: bool, conjugated: bool) -> tuple[Slot, bool, bool]:
    """Lets `@` see that its operands are one matrix."""
    slot, was_transposed, was_conjugated = a.origin or (a.slot, False, False)
    return slot, was_transposed != transposed, was_conjugated != conjugated


@handles(np.transpose)
def transpose(a: Tracer, axes: Sequence[int] | None = None) -> Any:
    if axes is None or (a.ndim == 2 and tuple(axes) == (1, 0)):
        result = _linear(a, _reversed_axes, _reversed_axes)
        result.origin = _origin(a, transposed=True, conjugated=False)
        return result
    back = np.argsort([axis % max(a.ndim, 1) for axis in axes])
    return _linear(a, lambda x: x.transpose(axes), lambda x: x.transpose(back))


_reversed_axes = operator.attrgetter("T")


def _as_transposition(function: Any) -> Function:
    def handler(a: Tracer, *args: Any, **kwargs: Any) -> Any:
        numbered = np.broadcast_to(0, range(a.ndim))  # each axis as long as its own number
        return transpose(a, function(numbered, *args, **kwargs).shape)

    return handler


@handles(np.reshape)
def reshape(a: Tracer, shape: Any, order: Any = "C") -> Any:
    if order not in ("C", "F"):
        raise unsupported(f"reshaping in order {order}", "name the order: C or F")
    before = a.shape
    return _linear(
        a, lambda x: x.reshape(shape, order=order), lambda x: x.reshape(before, order=order)
    )


@handles(np.ravel)
def ravel(a: Tracer, order: Any = "C") -> Any:
    return reshape(a, -1, order)


def _as_reshaping(function: Any) -> Function:
    return lambda a, *args, **kwargs: reshape(a, function(a.value, *args, **kwargs).shape)


HANDLERS.update({f: _as_transposition(f) for f in (np.swapaxes, np.moveaxis)})
HANDLERS.update(
    {f: _as_reshaping(f) for f in (np.squeeze, np.expand_dims, np.atleast_1d, np.atleast_2d)}
)


@handles(np.broadcast_to)
def broadcast_to(array: Tracer, shape: Any) -> Any:
    return _linear(array, lambda x: np.broadcast_to(x, shape), lambda x: x)


@handles(np.copy, np.positive)
def copy(a: Tracer, order: str = "K") -> Tracer:
    same = Tracer(a.value, a.slot)  # no value is ever changed, so they can share it
    same.origin = a.origin
    return same


@handles(np.ndarray.astype)
def astype(a: Tracer, dtype: Any) -> Any:
    if np.dtype(dtype) == a.dtype:
        return copy(a)
    if np.dtype(dtype).kind not in "fc":
        return a.value.astype(dtype)
    dx = a.slot
    return record(a.value.astype(dtype), lambda: dx.tangent, lambda out: dx.add(out.total), dx)


@handles(np.conjugate)
def conjugate(a: Tracer) -> Any:
    if a.dtype.kind != "c":
        return copy(a)
    result = _linear(a, np.conjugate, np.conjugate)
    result.origin = _origin(a, transposed=False, conjugated=True)
    return result


@handles(np.real)
def real(val: Tracer) -> Any:
    return _linear(val, np.real, lambda x: x) if val.dtype.kind == "c" else val


@handles(np.imag)
def imag(val: Tracer) -> Any:
    return _linear(val, np.imag, lambda x: 1j * x) if val.dtype.kind == "c" else val.value.imag


def _masking(function: Any) -> Function:
    def handler(m: Tracer, k: int = 0) -> Any:
        return _linear(m, lambda x: function(x, k), lambda x: function(x, k))

    return handler


HANDLERS.update({f: _masking(f) for f in (np.tril, np.triu)})


@handles(np.flip)
def flip(m: Tracer, axis: Any = None) -> Any:
    return _linear(m, lambda x: np.flip(x, axis), lambda x: np.flip(x, axis))


@handles(np.diagonal)
def diagonal(a: Tracer, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    dx = a.slot

    def pull(out: Slot) -> None:
        entries = np.diagonal(dx.buffer(), offset, axis1, axis2)
        entries.flags.writeable = True
        entries += out.total

    def select(x: Array) -> Array:
        return np.diagonal(x, offset, axis1, axis2)

    return _note_if_view(record(select(a.value), lambda: select(dx.tangent), pull, dx), a)


@handles(np.diag)
def diag(v: Tracer, k: int = 0) -> Any:
    if v.ndim == 2:
        return diagonal(v, k)
    return _linear(v, lambda x: np.diag(x, k), lambda x: np.diagonal(x, k).copy())


@handles(np.concatenate)
def concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Any:
    if axis is None:
        return concatenate([np.ravel(array) for array in arrays])
    values, slots = zip(*map(split, arrays), strict=True)
    try:
        joined = np.concatenate(values, axis)
    except ValueError as error:
        raise bad_shape(f"concatenate: {error}") from None
    ends = np.cumsum([value.shape[axis] for value in values[:-1]], dtype=int)

    def push() -> Array:
        pairs = zip(values, slots, strict=True)
        return np.concatenate([d.tangent if d else np.zeros_like(x) for x, d in pairs], axis)

    def pull(out: Slot) -> None:
        for slot, part in zip(slots, np.split(out.total, ends, axis), strict=True):
            if slot:
                slot.add(part, out.owned)

    return record(joined, push, pull, *slots)


@handles(np.stack)
def stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    return concatenate([np.expand_dims(array, axis) for array in arrays], axis)


@handles(np.vstack)
def vstack(tup: Sequence[Any]) -> Any:
    return concatenate([np.atleast_2d(array) for array in tup])


@handles(np.hstack)
def hstack(tup: Sequence[Any]) -> Any:
    arrays = [np.atleast_1d(array) for array in tup]
    return concatenate(arrays, 0 if arrays[0].ndim == 1 else 1)


def over_stacks(function: Function, *matrices: Any) -> Any:
    """Applies a function of matrices to each set in broadcast stacks of them."""
    try:
        outer = np.broadcast_shapes(*(matrix.shape[:-2] for matrix in matrices))
    except ValueError:
        shapes = " and ".join(str(matrix.shape) for matrix in matrices)
        raise bad_shape(f"stacks of matrices with shapes {shapes} do not broadcast") from None
    if 0 in outer:
        raise unsupported("an empty stack of matrices", "treat the empty case apart")
    stacks = [np.broadcast_to(matrix, outer + matrix.shape[-2:]) for matrix in matrices]
    results = [function(*(each[index] for each in stacks)) for index in np.ndindex(outer)]

    def gathered(parts: Sequence[Any]) -> Any:
        return stack(parts).reshape(outer + parts[0].shape)

    if isinstance(results[0], tuple):
        return type(results[0])(*map(gathered, zip(*results, strict=True)))
    return gathered(results)
