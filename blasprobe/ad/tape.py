"""The record of a computation, and the sums that flow back through it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from blasprobe.ad.errors import Unsupported
from blasprobe.ad.native import copy_in

# An ndarray, or a NumPy scalar in place of one with no dimensions.
Array = Any

_COPIED_UP_TO = 4096  # bytes


class Tape:
    """One call of grad, jvp or vjp."""

    open = True

    def __init__(self, forward: bool) -> None:
        self.forward = forward
        self.recording = not forward
        self.steps: list[tuple[Any, Callable[[Any], None]]] = []
        self.frozen: list[Array] = []

    def hold(self, constant: Array) -> Array:
        """A constant that the reverse sweep will read, safe from changes until then."""
        if type(constant) is not np.ndarray or not self.recording:
            return constant
        if constant.nbytes <= _COPIED_UP_TO:
            return constant.copy("K")
        for array in (constant.base, constant):
            if isinstance(array, np.ndarray) and array.flags.writeable:
                array.flags.writeable = False
                self.frozen.append(array)
        return constant

    def close(self) -> None:
        self.open = False
        for array in self.frozen:
            with contextlib.suppress(ValueError):  # another thread still holds its base
                array.flags.writeable = True

    def sweep(self, keep: bool) -> None:
        """Pull every sum back to the inputs. Unless kept, steps free their values as they go."""
        steps = list(self.steps) if keep else self.steps
        while steps:
            slot, pull = steps.pop()
            if slot.total is not None:
                pull(slot)
                slot.total = None


class Slot:
    """Where an active value's derivative lives. It does not keep the value alive.

    `total` is the adjoint so far. If `owned`, nothing else refers to it, and it may be overwritten.
    """

    total: Array = None
    owned = False
    tangent: Array  # in forward mode; never changed in place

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
        """The adjoint as a contiguous array that a rule may add to or use up."""
        total = self.total
        if total is None:
            total = np.zeros(self.shape, self.dtype, order)
        elif self.owned and type(total) is np.ndarray and total.flags[order]:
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
        "ad-nested",
        "grad, jvp and vjp cannot be nested: the rules give first derivatives only",
        fix="for a Hessian-vector product, take finite differences of the gradient",
    )


def escaped() -> Unsupported:
    return Unsupported(
        "ad-stale-value",
        "this traced value is from a call that has returned, or views an array that has changed",
        fix="return such values with has_aux=True, and take a view again after an update",
    )
