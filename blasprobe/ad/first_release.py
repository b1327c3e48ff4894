"""What native/stacks.cpp does, but slowly, for a runtime that release 0.1.0 built without it."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from blasprobe.ad_runtime import Mode, Operand, Rule


def call(
    function: Callable[..., int],
    rule: Rule,
    mode: Mode,
    transposed: bool,
    report: Callable[[int, int], None],
    *given: Any,
) -> None:
    pairs = list(zip(rule.operands(mode), given, strict=True))
    arrays = {
        operand: np.swapaxes(x, -1, -2) if transposed and operand.argument.kind == "matrix" else x
        for operand, x in pairs
        if isinstance(x, np.ndarray | np.generic)
    }
    stacks = {o: x.shape[: x.ndim - len(o.argument.shape)] for o, x in arrays.items()}
    whole = np.broadcast_shapes(*stacks.values())
    for position, index in enumerate(np.ndindex(whole)):
        parts = {}
        for operand, stack in stacks.items():
            own = zip(index[len(whole) - len(stack) :], stack, strict=True)
            parts[operand] = np.asarray(arrays[operand])[(*(i % n for i, n in own), ...)]
        staged = {o: _staged(o, mode, part) for o, part in parts.items()}
        words = [word for o, x in pairs for word in _words(o, staged.get(o, x))]
        shared = 0  # a vjp's last argument; the others ignore it
        status = function(*map(ctypes.c_int64, (*words, shared)))
        for operand, part in parts.items():
            if staged[operand] is not part and operand.writable and not _is_used_up(operand, mode):
                part[...] = staged[operand] + part if _is_sum(operand, mode) else staged[operand]
        if status:
            report(status, position if whole else -1)


def _is_sum(operand: Operand, mode: Mode) -> bool:
    return mode == "vjp" and operand.writable and operand.argument.intent == "in"


def _is_used_up(operand: Operand, mode: Mode) -> bool:
    return operand.writable and operand.argument.intent == ("out" if mode == "vjp" else "consumed")


def _staged(operand: Operand, mode: Mode, part: Any) -> Any:
    if part.flags.f_contiguous and part.flags.aligned and not _is_used_up(operand, mode):
        return part
    return np.zeros_like(part, order="F") if _is_sum(operand, mode) else np.array(part, order="F")


def _words(operand: Operand, x: Any) -> list[int]:
    kind = operand.argument.kind
    if kind in ("flag", "size"):
        return [ord(x) if kind == "flag" else x]
    if kind == "function":
        return [ctypes.addressof(x)]
    stride = max(len(x), 1) if kind == "matrix" and x is not None else 1
    return [0 if x is None else x.ctypes.data, stride][: 2 if operand.stride else 1]
