"""What every module that stands in for a framework's has in common."""

from __future__ import annotations

from types import ModuleType
from typing import Any


class Declined(Exception):
    """The framework's own function serves this call, or says what is wrong with it."""


def require(condition: Any) -> None:
    if not condition:
        raise Declined


def require_matrices(*arrays: Any, square: bool = False) -> None:
    """Each is a matrix or a stack of them, and the stacks broadcast. The first may be square."""
    require(all(a.ndim >= 2 and 0 not in a.shape for a in arrays))
    require(not square or arrays[0].shape[-1] == arrays[0].shape[-2])
    for lengths in zip(*(tuple(a.shape)[-3::-1] for a in arrays), strict=False):
        require(1 in lengths or lengths[0] == lengths[-1])


def require_system(a: Any, b: Any, square: bool = True) -> None:
    require_matrices(a, b, square=square)
    require(a.shape[-2] == b.shape[-2])


def complete(namespace: dict[str, Any], original: ModuleType) -> None:
    """Gives a stand-in each public name of the original that it has not taken over."""
    names = [name for name in dir(original) if not name.startswith("_")]
    namespace.update({name: getattr(original, name) for name in names if name not in namespace})
    namespace["__all__"] = sorted({*names, "hermitian_function"})
