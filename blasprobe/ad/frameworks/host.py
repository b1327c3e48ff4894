"""The framework that hosts a call, and how an operation is applied to its arrays."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from blasprobe.ad.runtime.native import PRECISION_OF
from blasprobe.ad.runtime.operation import Operation, checked_ties, input_name, operation_of
from blasprobe.ad_runtime import RULE_OF

Array = Any

# What the second derivatives read besides what the first ones do.
_ALSO_SAVED = {
    **dict.fromkeys(("solve", "hefun", "logm", "sqrtm", "lstsq"), ("a",)),
    "slogdet": ("a", "sign"),
    "pinv": ("a", "x"),
}


@functools.cache
def _precision(dtype: Any) -> str:
    return PRECISION_OF[np.dtype(str(dtype).rpartition(".")[2])]


def is_complex(x: Array) -> bool:
    return _precision(x.dtype) in "cz"


def adjoint(x: Array) -> Array:
    return x.mT.conj()


@functools.cache
def _input_shapes(family: str) -> tuple[tuple[str, ...], ...]:
    arguments = filter(input_name, RULE_OF[family].arguments)
    return tuple(() if argument.is_single else argument.shape for argument in arguments)


def _stack_rank(x: Array, core: tuple[str, ...]) -> int:
    return int(x.ndim) - len(core)


@functools.lru_cache(4096)
def operation_for(
    family: str, dtype: Any, *sizes: int, symmetrizes: bool = False, **flags: Any
) -> Operation:
    """The operation for inputs of these `sizes`. Each input is a matrix or a number."""
    names = (name for core in _input_shapes(family) for name in core)
    checked_ties(flags.get("ties"))
    values = tuple(sorted((flags | dict(zip(names, sizes, strict=True))).items()))
    return operation_of(family, _precision(dtype), values, symmetrizes, _ALSO_SAVED.get(family, ()))


@dataclass(frozen=True)
class Framework:
    """JAX or PyTorch: the few functions that the two spell differently."""

    xp: ModuleType
    bind: Callable[..., Any]  # (operation, *inputs) -> its outputs, differentiable
    constant: Callable[[Array], Array]
    cast: Callable[[Array, Any], Array]
    is_row_major: Callable[[Array], bool]
    # (cheap, full, x): the two agree, and `cheap` serves unless a derivative is taken
    values_only: Callable[..., Array]
    # For formulas, which must be transposable without a formula. A failure gives NaN.
    solve: Callable[[Array, Array], Array]
    solve_triangular: Callable[..., Array]  # (a, b, lower, unit=False)
    frechet: Callable[..., Array] = lambda derivative, a, da: derivative(a, da)

    def __call__(
        self, family: str, *inputs: Array, symmetrizes: bool = False, **flags: Any
    ) -> dict[str, Array]:
        """An operation's outputs, by name. Leading axes are broadcast."""
        cores = _input_shapes(family)
        if len(inputs) > 1 and (rank := max(map(_stack_rank, inputs, cores))):
            ranks = zip(inputs, map(_stack_rank, inputs, cores), strict=True)
            inputs = tuple(x[(None,) * (rank - own)] if own < rank else x for x, own in ranks)
            # One factorization then serves them all, and gets one adjoint.
            if shared := _axes_of_rhs_alone(cores, inputs, rank):
                a, b, *others = inputs
                columns = self._into_columns(b, shared)
                outputs = self(family, a, columns, *others, symmetrizes=symmetrizes, **flags)
                name = "x" if "x" in outputs else "b_out"
                outputs[name] = self._out_of_columns(outputs[name], shared, b.shape[:rank])
                return outputs
        sizes = [
            int(n) for x, core in zip(inputs, cores, strict=True) if core for n in x.shape[-2:]
        ]
        operation = operation_for(family, inputs[0].dtype, *sizes, symmetrizes=symmetrizes, **flags)
        return dict(zip(operation.outputs, self.bind(operation, *inputs), strict=True))

    def stacked(self, arrays: Sequence[Array], axes: Sequence[int | None]) -> list[Array]:
        """The arrays under `vmap`, each with its mapped axis first, or else an axis of one."""
        pairs = zip(arrays, axes, strict=True)
        return [x[None] if at is None else self.xp.moveaxis(x, (at,), (0,)) for x, at in pairs]

    def mapped(
        self, operation: Operation, inputs: Sequence[Array], axes: Sequence[int | None]
    ) -> tuple[tuple[Array, ...], tuple[int | None, ...]]:
        """The operation's rule for `vmap`: its outputs, and the mapped axis of each that varies."""
        length = next(x.shape[at] for x, at in zip(inputs, axes, strict=True) if at is not None)
        flags = dict(operation.values, symmetrizes=operation.symmetrizes)
        outputs = self(operation.family, *self.stacked(inputs, axes), **flags).values()
        return (
            tuple(x if x.shape[0] == length else x[0] for x in outputs),
            tuple(0 if x.shape[0] == length else None for x in outputs),
        )

    def _into_columns(self, b: Array, axes: tuple[int, ...]) -> Array:
        stack = [1 if axis in axes else n for axis, n in enumerate(b.shape[:-2])]
        columns = b.shape[-1] * math.prod(b.shape[axis] for axis in axes)
        moved = self.xp.moveaxis(b, axes, tuple(range(-len(axes), 0)))
        return moved.reshape(*stack, b.shape[-2], columns)

    def _out_of_columns(self, x: Array, axes: tuple[int, ...], stack: tuple[int, ...]) -> Array:
        others = [n for axis, n in enumerate(x.shape[:-1]) if axis not in axes]
        lengths = [stack[axis] for axis in axes]
        split = x.reshape(*others, x.shape[-1] // math.prod(lengths), *lengths)
        return self.xp.moveaxis(split, tuple(range(-len(axes), 0)), axes)


def _axes_of_rhs_alone(
    cores: tuple[tuple[str, ...], ...], inputs: tuple[Array, ...], rank: int
) -> tuple[int, ...]:
    """The leading axes along which only a system's right-hand side varies."""
    if len(cores) < 2 or "nrhs" not in cores[1]:
        return ()
    matrix, rhs, *others = inputs
    varying = (axis for axis in range(rank) if rhs.shape[axis] > 1)
    return tuple(axis for axis in varying if all(x.shape[axis] == 1 for x in (matrix, *others)))
