"""Which calls are ours, and which stay PyTorch's."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor

from blasprobe.ad.frameworks import Declined, require

Function = Callable[..., Any]

_TYPES = (torch.Tensor, torch.nn.Parameter, FakeTensor, FunctionalTensor)
_DTYPES = (torch.float32, torch.float64, torch.complex64, torch.complex128)
SMALLEST_ORDER: dict[str, int] = {}
_PAIRS: dict[str, tuple[Function, Function]] = {}


def choose(name: str, /, *args: Any, **kwargs: Any) -> Any:
    ours, original = _PAIRS[name]
    if kwargs.get("out") is None:
        try:
            return ours(*args, **kwargs)
        except Declined:
            pass
        except TypeError as error:
            # PyTorch has overloads and other names for its arguments, and explains a wrong one.
            if error.__traceback__ and error.__traceback__.tb_next:
                raise
    return original(*args, **kwargs)


def stands_in_for(original: Function) -> Callable[[Function], Function]:
    """For a function with the same signature, which may raise `Declined`."""

    def decorate(ours: Function) -> Function:
        name = ours.__name__
        _PAIRS[name] = ours, original

        @functools.wraps(ours)
        def stand_in(*args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling():
                import blasprobe.ad.torch.compiling  # noqa: F401
            return choose(name, *args, **kwargs)

        stand_in.__doc__ = original.__doc__
        return stand_in

    return decorate


def require_served(*tensors: Any) -> None:
    """Ordinary tensors on the CPU, in one of the four types of BLAS."""
    for x in tensors:
        require(type(x) in _TYPES and x.is_cpu and x.layout is torch.strided and not x.is_nested)
        require(x.dtype in _DTYPES and x.dtype is tensors[0].dtype)
