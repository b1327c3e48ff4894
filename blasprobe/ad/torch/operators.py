"""Native calls as a PyTorch operator, which a compiled graph can hold. It has no derivatives."""

from __future__ import annotations

import ast
import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from blasprobe.ad import errors, native
from blasprobe.ad.frameworks import (
    DTYPE_NAMES,
    Array,
    Call,
    Layout,
    Slot,
    call_of,
    function_record,
    operation_of,
)
from blasprobe.ad.torch import threads

_QUIET = native.IGNORE_PHASE | native.QUIET_TIES
_NAN = _QUIET | native.GO_ON | native.FILL_NAN

# Where PyTorch raises an error, the function that does. Elsewhere a failure gives NaN.
_RAISING: dict[str, Callable[..., Any]] = {
    "chol": lambda operation, a: torch.linalg.cholesky(a, upper=operation["uplo"] == "U"),
    "solve": lambda _, a, b: torch.linalg.solve(a, b),
    "inv": lambda _, a: torch.linalg.inv(a),
    "heevd": lambda operation, a: torch.linalg.eigh(a, operation["uplo"]),
    "gesdd": lambda _, a: torch.linalg.svd(a, False),
    "pinv": lambda _, a, rcond: torch.linalg.pinv(a),
    "lstsq": lambda _, a, b, rcond: torch.linalg.pinv(a),
    "hefun": lambda *_: None,
    **dict.fromkeys(("eig", "geev", "cgeev"), lambda *_: None),
}


def run(call: Call, arrays: Sequence[Array], raises: bool = False) -> tuple[Array, ...]:
    return tuple(_OPERATOR(_text(call), raises, arrays))


@functools.lru_cache(4096)
def _text(call: Call) -> str:
    return repr(dataclasses.astuple(call))


@functools.lru_cache(4096)
def _parsed(text: str) -> Call:
    operation, *rest = ast.literal_eval(text)
    return call_of(operation_of(*operation), *rest)


def _fake(text: str, raises: bool, tensors: Sequence[Array]) -> Any:
    call = _parsed(text)
    stack = call.stack_shape(x.shape for x in tensors)
    results = []
    for layout in call.results:
        x = tensors[0].new_empty(stack + layout.shape[::-1], dtype=getattr(torch, layout.dtype))
        results.append(x.mT if len(layout.shape) == 2 else x)
    return results


def _real(text: str, raises: bool, tensors: Sequence[Array]) -> Any:
    call = _parsed(text)
    operation = call.operation
    # Unlike numpy(), this does not mark a tensor's memory as never to be resized.
    arrays = [np.from_dlpack(x.detach()) for x in tensors]
    stack = call.stack_shape(x.shape for x in arrays)
    if operation.symmetrizes and call.mode == "jvp":
        arrays[-1] = _hermitian_part(arrays[-1])
    operands: list[Any] = []
    results: list[Any] = [None] * len(call.results)
    for slot in _operands(call):
        if not isinstance(slot, Slot):
            operands.append(slot)
            continue
        array = None if slot.source is None else arrays[slot.source]
        if slot.is_written:
            array = _new(slot.layout, stack, array, slot.zeroed)
        if slot.result is not None:
            results[slot.result] = array
        operands.append(array[..., None] if slot.layout.is_boxed and array is not None else array)

    threads.follow()
    dtype = np.dtype(DTYPE_NAMES[operation.precision])
    raises = raises and operation.family in _RAISING
    try:
        native.bind(operation.family, dtype, call.mode, _QUIET if raises else _NAN)(*operands)
    except (errors.LinAlgError, errors.UndefinedDerivative) as error:
        _RAISING[operation.family](operation, *tensors)  # in PyTorch's own words
        if operation.family == "heevd" and not np.isfinite(arrays[0]).all():  # it lets NaN through
            return _real(text, False, tensors)
        raise torch.linalg.LinAlgError(error.finding.message) from None
    if operation.symmetrizes and call.mode == "vjp":
        _symmetrize(results[0])
    return list(map(torch.from_numpy, results))


@functools.lru_cache(4096)
def _operands(call: Call) -> list[Any]:
    """Each is a slot or a constant."""
    names = (operand.name for operand in call.operation.rule.operands(call.mode))
    found = (call.slots.get(name) or call.operation[name] for name in names)
    return [function_record(*x) if isinstance(x, tuple) else x for x in found]


def _new(layout: Layout, stack: tuple[int, ...], source: Any, zeroed: bool) -> Any:
    array = (np.zeros if zeroed else np.empty)(stack + layout.shape[::-1], layout.dtype)
    if len(layout.shape) == 2:
        array = array.swapaxes(-1, -2)
    if source is not None:
        if math.prod(layout.shape) < 4096 or source.strides[-2] <= source.strides[-1]:
            array[...] = source
        else:
            transpose = native.bind("transpose", array.dtype, "primal")
            transpose(*layout.shape[::-1], source.swapaxes(-1, -2), array)
    return array


def _hermitian_part(a: Any) -> Any:
    return (a + a.swapaxes(-1, -2).conj()) / 2


def _symmetrize(a: Any) -> None:
    """In place, and in tiles that stay in the cache."""
    n, tile = a.shape[-1], 128
    for i in range(0, n, tile):
        for j in range(0, i + 1, tile):
            lower, upper = a[..., i : i + tile, j : j + tile], a[..., j : j + tile, i : i + tile]
            lower += upper.swapaxes(-1, -2).conj()
            lower *= 0.5
            upper[...] = lower.swapaxes(-1, -2).conj()


_LIBRARY = torch.library.Library("blasprobe", "DEF")
_LIBRARY.define("call(str call, bool raises, Tensor[] arrays) -> Tensor[]")
_LIBRARY.impl("call", _real, "CPU")
torch.library.register_fake("blasprobe::call", _fake, lib=_LIBRARY)
_OPERATOR = torch.ops.blasprobe.call.default
