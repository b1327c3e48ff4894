"""The record of a computation, and the sums that flow back through it."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from blasprobe.ad.errors import Unsupported
from blasprobe.ad.runtime.native import copy_in
from blasprobe.core import Code

# An ndarray, or a NumPy scalar in place of one with no dimensions.
Array = Any

_ALWAYS_COPIED = 4096  # bytes

_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


class _Thread(threading.local):
    tracing = False


this_thread = _Thread()


def snapshot(array: Array) -> Array:
    """A copy in the same order, in which what was broadcast still takes no memory."""
    if 0 not in array.strides:
        return array.copy("K")
    distinct = array[tuple(slice(None if stride else 1) for stride in array.strides)]
    return np.broadcast_to(distinct.copy("K"), array.shape)


def _place_of(array: Array) -> object:
    return array.ctypes.data, array.shape, array.strides, array.dtype


def _is_unchanged(array: Array, copy: Array) -> bool:
    if array.flags.forc:
        return not _memcmp(array.ctypes.data, copy.ctypes.data, array.nbytes)
    return np.array_equal(array, copy)


class Tape:
    """The steps of one call of grad, jvp or vjp."""

    open = True

    def __init__(self, forward: bool) -> None:
        self.forward = forward
        self.recording = not forward
        self.steps: list[tuple[Any, Callable[..., None], tuple[Any, ...]]] = []
        self.close_spectra: dict[bytes, int] = {}  # how many decompositions found each
        self._snapshots: dict[Any, Array] = {}
        self._held_once: WeakValueDictionary[int, Array] = WeakValueDictionary()

    def hold(self, constant: Array) -> Array:
        """A constant as it is now, for the reverse sweep. Only a copy is safe: SciPy, older views
        and `ufunc.at` all write to an array that is flagged read-only."""
        if type(constant) is not np.ndarray or not self.recording:
            return constant
        if constant.nbytes <= _ALWAYS_COPIED:
            return constant.copy("K")
        key = _place_of(constant)
        copy = self._snapshots.get(key)
        if copy is None or not _is_unchanged(constant, copy):
            copy = self._snapshots[key] = snapshot(constant)
            self._held_once[id(copy)] = copy
        else:
            self._held_once.pop(id(copy), None)
        return copy

    def may_use_up(self, held: Array) -> bool:
        """Whether the step that is being pulled is the last to read this copy from `hold`."""
        return id(held) in self._held_once and bool(held.flags.writeable)

    def meets_first(self, constant: Array) -> bool:
        """Whether no step has held this constant, or asked this of it."""
        key = _place_of(constant)
        is_first = key not in self._snapshots
        self._snapshots.setdefault(key, None)
        return is_first

    def hold_arranged(self, constant: Array, axes: Any, shape: Any) -> Array:
        """`hold`, transposed and reshaped. A loop rearranges a large constant only once."""
        held = self.hold(constant)
        if held.nbytes <= _ALWAYS_COPIED or not self.recording:
            return held.transpose(axes).reshape(shape)
        key = (id(held), tuple(axes), shape)
        if key not in self._snapshots:
            self._snapshots[key] = held, held.transpose(axes).reshape(shape)  # keeps the id in use
        return self._snapshots[key][1]

    def close(self) -> None:
        self.open = False
        self._snapshots.clear()

    def sweep(self, keep: bool) -> None:
        """Pull every sum back to the inputs. Unless kept, steps free their values as they go."""
        steps = list(self.steps) if keep else self.steps
        if keep:
            self._held_once.clear()
        while steps:
            slot, pull, saved = steps.pop()
            if slot.total is not None:
                pull(slot, *saved)
                slot.total = None


class Slot:
    """Where an active value's derivative lives. It does not keep the value alive.

    `total` is the adjoint so far. If `owned`, nothing else refers to it, and it may be overwritten.
    """

    total: Array = None
    owned = False
    tangent: Array  # in forward mode; changed in place only with a private value
    origin: tuple[Slot, bool, bool] | None = None  # of what it is a transpose, and a conjugate
    factored: tuple[Slot, bool] | None = None  # of what it is the Cholesky factor, and if lower
    excerpt: Any = None  # which entries it holds of a decomposition with close values

    def __init__(self, tape: Tape, value: Array) -> None:
        self.tape = tape
        self.shape: tuple[int, ...] = value.shape
        self.dtype: np.dtype[Any] = value.dtype

    def add(self, term: Array, owned: bool = True) -> None:
        """Add to the adjoint, undoing broadcasting and promotion."""
        if type(term) is complex:  # as Python's complex times NumPy's double is
            term = np.complex128(term)
        if term.shape != self.shape:
            extra = term.ndim - len(self.shape)
            axes = (*range(extra), *(extra + i for i, n in enumerate(self.shape) if n == 1))
            term = np.add.reduce(term, axes).reshape(self.shape)
            owned = True
        if term.dtype != self.dtype:
            term = term if self.dtype.kind == "c" else term.real
            if term.shape or term.dtype != self.dtype:
                term = term.astype(self.dtype)
                owned = True
        if self.total is None:
            self.total = term
            self.owned = owned
        elif self.owned:
            self.total += term
        elif owned:
            term += self.total
            self.total = term
            self.owned = True
        else:
            self.total = self.total + term
            self.owned = True

    def buffer(self, order: Any = "C") -> Array:
        """The adjoint as an array that a rule may add to or use up. A new one has this order."""
        total = self.total
        if total is None:
            total = np.zeros(self.shape, self.dtype, order)
        elif self.owned and type(total) is np.ndarray:
            return total
        else:
            total = copy_in(order, total)
        self.total = total
        self.owned = True
        return total

    def set_tangent(self, tangent: Array) -> None:
        tangent = np.asarray(tangent)
        if tangent.dtype != self.dtype:
            tangent = (tangent if self.dtype.kind == "c" else tangent.real).astype(self.dtype)
        if tangent.shape != self.shape:
            tangent = np.broadcast_to(tangent, self.shape)
        self.tangent = tangent


class SlotGroup:
    """The slots of one step's several results."""

    def __init__(self, slots: list[Slot]) -> None:
        self.slots = slots

    @property
    def total(self) -> bool | None:
        return any(slot.total is not None for slot in self.slots) or None

    @total.setter
    def total(self, _: None) -> None:
        for slot in self.slots:
            slot.total = None


def nested() -> Unsupported:
    return Unsupported(
        Code.AD_NESTED,
        "grad, jvp and vjp cannot be nested: the rules give first derivatives only",
        fix="for second derivatives, use blasprobe.ad.jax or blasprobe.ad.torch",
    )


def escaped() -> Unsupported:
    return Unsupported(
        Code.AD_STALE_VALUE,
        "this traced value is from a call that has returned",
        fix="return such values with has_aux=True",
    )


def maybe_shared() -> Unsupported:
    return Unsupported(
        Code.AD_STALE_VALUE,
        "an array that may share this one's memory has changed, as after reshape or ravel: "
        "whether NumPy would show the change here depends on their layout",
        fix="write to the array itself, or to its .flat; or call .copy() before reshaping",
    )
