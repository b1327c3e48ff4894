"""A native call on tensors of one geometry, as the words that `run` in kernels.cpp follows.

A plan counts its results and its buffers, describes each buffer, and then lists its steps. It
knows arrays by their slots: first the tensors that it is given, then the buffers, results first.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch

from blasprobe.ad.frameworks.host import Array
from blasprobe.ad.runtime import native
from blasprobe.ad.runtime.operation import NativeCall, Placement, Port, Shape, call_of, operation_of
from blasprobe.ad.torch.bindings import COLUMN, EMPTY, INFO, SAME, TRANSPOSED

_COPY, _ZERO, _RULE, _SYMMETRIZE, _TRANSPOSE = range(5)
_VALUE, _IN_PLAN = -1, -2
_TYPES = (torch.float32, torch.float64, torch.complex64, torch.complex128, torch.int32, torch.int64)
_TRANSPOSES_FASTER = 32  # than PyTorch, from this order


class _Slot(NamedTuple):
    number: int
    shape: Shape
    strides: Shape
    dtype: torch.dtype

    def seen(self, view: str) -> _Slot:
        _, shape, strides, _ = self
        if view == TRANSPOSED:
            shape, strides = ((*x[:-2], x[-1], x[-2]) for x in (shape, strides))
        elif view == COLUMN:
            shape, strides = (*shape, 1), (*strides, shape[-1])
        return self._replace(shape=shape, strides=strides)

    def unseen(self, view: str) -> _Slot:
        if view == COLUMN:
            return self._replace(shape=self.shape[:-1], strides=self.strides[:-1])
        return self.seen(view)


def column_major(stack: Shape, core: Shape) -> tuple[Shape, Shape]:
    steps = list(itertools.accumulate((*core, *stack[::-1]), lambda x, y: x * y, initial=1))
    return stack + core, (*steps[len(core) : -1][::-1], *steps[: len(core)])


def dtype_of(port: Port) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, port.dtype.name)
    return dtype


def plan(
    call: NativeCall,
    tensors: Sequence[Array],
    arguments: Sequence[tuple[int, str]],
    results: Sequence[tuple[int | str, str]],
    by_rows: bool = False,
) -> tuple[int, ...]:
    """`arguments` has the position and view of each array that the call takes. `results` has,
    for each tensor to return, its position among the call's results, INFO or EMPTY, and its view.
    """
    return _Planner(call, tensors, arguments, len(results)).words(results, by_rows)


def _is_long(call: NativeCall) -> bool:
    """A short call gets one of the backend's threads: it ends before PyTorch's stop spinning."""
    if dict(call.operation.values).get("nrhs", 32) < 32 and call.operation.family != "lstsq":
        return False
    order = 160 if call.operation.family in ("det", "slogdet") else 512
    return any(math.prod(port.shape) >= order**2 for port in call.arguments)


class _Planner:
    def __init__(
        self,
        call: NativeCall,
        tensors: Sequence[Array],
        arguments: Sequence[tuple[int, str]],
        results: int,
    ) -> None:
        self.call, self.first = call, len(tensors)
        self.views = [view for _, view in arguments]
        self.given = [
            _Slot(at, tuple(x.shape), x.stride(), x.dtype).seen(view)
            for at, view in arguments
            for x in [tensors[at]]
        ]
        self.stack = self._checked_stack()
        self.buffers: dict[int, _Slot] = {}
        self.spare = itertools.count(self.first + results)
        self.steps: list[int] = []
        threads = torch.get_num_threads() if math.prod(self.stack) > 1 or _is_long(call) else 1
        self.options = native.threads(threads) | native.HOST_TEAM

    def _checked_stack(self) -> Shape:
        """The runtime trusts these, and a hook on saved tensors may have changed one."""
        stacks = []
        for x, port in zip(self.given, self.call.arguments, strict=True):
            depth = len(x.shape) - len(port.shape)
            types = (dtype_of(port), torch.int32) if port.dtype.kind == "i" else (dtype_of(port),)
            if depth < 0 or x.shape[depth:] != port.shape or x.dtype not in types:
                found, wanted = (x.dtype, x.shape), (types[0], port.shape)
                raise RuntimeError(f"blasprobe.ad: {port.name} is {found}, and must be {wanted}")
            stacks.append(x.shape[:depth])
        axes = itertools.zip_longest(*(stack[::-1] for stack in stacks), fillvalue=1)
        return tuple(next((n for n in axis if n != 1), 1) for axis in axes)[::-1]

    def words(self, results: Sequence[tuple[int | str, str]], by_rows: bool) -> tuple[int, ...]:
        call = self.call
        returned = {what: (self.first + at, view) for at, (what, view) in enumerate(results)}
        for at, (what, _) in enumerate(results, self.first):
            if what == INFO:
                self._new(at, self.stack, (), torch.int32)
                self.steps += [_ZERO, at]
            elif what == EMPTY:
                self._new(at, (), (0,), self.given[0].dtype)
        placed = (x for x in enumerate(call.operands) if isinstance(x[1], Placement))
        slots = {at: self._slot(operand, returned) for at, operand in placed}  # type: ignore[arg-type]
        self._rule(call, slots)
        if call.operation.symmetrizes and call.mode == "vjp":
            self.steps += [_SYMMETRIZE, self.first, ord(call.operation.precision)]
            self.steps += [_TRANSPOSE, self.first] if by_rows else []
        words = [len(results), len(self.buffers)]
        for _, x in sorted(self.buffers.items()):
            words += [_TYPES.index(x.dtype), len(x.shape), *x.shape, *x.strides]
        return (*words, *([] if 0 in self.stack else self.steps))

    def _new(
        self, at: int, stack: Shape, core: Shape, dtype: torch.dtype, view: str = SAME
    ) -> _Slot:
        found = _Slot(at, *column_major(stack, core), dtype)
        self.buffers[at] = found.unseen(view)
        return found

    def _slot(self, operand: Placement, returned: Mapping[int | str, tuple[int, str]]) -> _Slot:
        port, dtype = operand.port, dtype_of(operand.port)
        source = None if operand.source is None else self.given[operand.source]
        if source and source.dtype == dtype and not operand.is_written:
            return source
        if operand.result is not None and operand.result in returned:
            at, view = returned[operand.result]
        else:
            at, view = (
                next(self.spare),
                SAME if operand.source is None else self.views[operand.source],
            )
        found = self._new(at, self.stack, port.shape, dtype, view)
        if source:
            self._copy(found, source, port)
        elif operand.zeroed:
            self.steps += [_ZERO, at]
        return found

    def _copy(self, to: _Slot, source: _Slot, port: Port) -> None:
        is_large = len(port.shape) == 2 and min(port.shape) >= _TRANSPOSES_FASTER
        if is_large and source.strides[-1] == 1 and source.strides[-2] >= port.shape[1]:
            sizes = ("m", port.shape[1]), ("n", port.shape[0])
            operation = operation_of("transpose", native.PRECISION_OF[port.dtype], sizes, False)
            self._rule(call_of(operation), {2: source.seen(TRANSPOSED), 3: to})
        else:
            self.steps += [_COPY, to.number, source.number]

    def _rule(self, call: NativeCall, slots: Mapping[int, _Slot]) -> None:
        options = call.framework_options | self.options
        self.steps += [_RULE, call.rule_number, options, len(call.operands)]
        for at, operand in enumerate(call.encoded_operands):
            if isinstance(operand, int):
                self.steps += [_VALUE, operand, 0]
            elif isinstance(operand, tuple):  # a C structure, in the place of lengths and strides
                self.steps += [_IN_PLAN, 0, len(operand), *operand, *operand]
            else:
                x, more = slots[at], [1] if operand.port.is_boxed else []
                strides = (operand.port.dtype.itemsize * n for n in (*x.strides, *more))
                self.steps += [x.number, 0, len(x.shape) + len(more), *x.shape, *more, *strides]
