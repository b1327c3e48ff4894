"""Native calls as a PyTorch operator, which a graph can hold. Its kernels are in kernels.cpp."""

from __future__ import annotations

import ast
import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch._C import DispatchKey, DispatchKeySet, _dispatch_keys, _dispatch_tls_local_include_set

from blasprobe.ad.frameworks.host import Array
from blasprobe.ad.runtime.operation import NativeCall, call_of, operation_of
from blasprobe.ad.torch import plans
from blasprobe.ad.torch.bindings import fields_of

_USUAL = ("CPU", "AutogradCPU", "AutocastCPU", "ADInplaceOrView", "BackendSelect")
_UNUSUAL = ~functools.reduce(
    DispatchKeySet.__or__,
    (DispatchKeySet(getattr(DispatchKey, name)) for name in (*_USUAL, "Conjugate", "Negative")),
).raw_repr()


def has_values(*arrays: Array) -> bool:
    """Whether the tensors can be looked at: no transformation or compiler is at work."""
    keys = _dispatch_tls_local_include_set().raw_repr()
    for x in arrays:
        keys |= _dispatch_keys(x).raw_repr()
    return not keys & _UNUSUAL


def run(call: NativeCall, arrays: Sequence[Array], raises: bool = False) -> tuple[Array, ...]:
    """The call's results. A value is differentiable, and a linear map is not."""
    if call.mode == "jvp" and call.operation.symmetrizes:
        arrays = (*arrays[:-1], (arrays[-1] + arrays[-1].mH) / 2)
    return tuple(_OPERATOR(text_of(call), raises, arrays))


@functools.lru_cache(4096)
def text_of(call: NativeCall) -> str:
    return repr((fields_of(call.operation), *fields_of(call)[1:]))


@functools.lru_cache(4096)
def parsed(text: str) -> NativeCall:
    operation, *rest = ast.literal_eval(text)
    return call_of(operation_of(*operation), *rest)


def _fake(text: str, raises: bool, tensors: Sequence[Array]) -> Any:
    call = parsed(text)
    stack = call.stack_shape(x.shape for x in tensors)
    return [
        tensors[0].new_empty_strided(
            *plans.column_major(stack, port.shape), dtype=plans.dtype_of(port)
        )
        for port in call.results
    ]


LIBRARY = torch.library.Library("blasprobe", "DEF")
LIBRARY.define("call(str call, bool raises, Tensor[] arrays) -> Tensor[]")
torch.library.register_fake("blasprobe::call", _fake, lib=LIBRARY)
_OPERATOR = torch.ops.blasprobe.call.default
