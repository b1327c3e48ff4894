"""Calling an operation on a framework's arrays."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from blasprobe.ad.frameworks.calls import PRECISION_OF, Operation, input_name, operation_of
from blasprobe.ad_runtime import RULE_OF

Array = Any


@functools.cache
def _precision(dtype: Any) -> str:
    return PRECISION_OF[str(dtype).rpartition(".")[2]]


def is_complex(x: Array) -> bool:
    return _precision(x.dtype) in "cz"


def adjoint(x: Array) -> Array:
    return x.mT.conj()


@functools.cache
def _input_shapes(family: str) -> tuple[tuple[str, ...], ...]:
    arguments = filter(input_name, RULE_OF[family].arguments)
    return tuple(() if argument.is_single else argument.shape for argument in arguments)


@dataclass(frozen=True)
class Host:
    """The little that JAX and PyTorch spell differently."""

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
        ranks = [x.ndim - len(core) for x, core in zip(inputs, cores, strict=True)]
        shared: tuple[int, ...] = ()
        if rank := max(ranks):
            inputs = tuple(
                x[(None,) * (rank - own)] if own < rank else x
                for x, own in zip(inputs, ranks, strict=True)
            )
            shared = _axes_of_rhs_alone(cores, inputs, rank)
        if shared:  # one factorization then serves them all, and gets one adjoint
            stack = inputs[1].shape[:rank]
            inputs = (inputs[0], self._into_columns(inputs[1], shared), *inputs[2:])
        for x, core in zip(inputs, cores, strict=True):
            for name, length in zip(core[::-1], reversed(x.shape), strict=False):
                flags[name] = int(length)
        precision = _precision(inputs[0].dtype)
        operation = operation_of(family, precision, tuple(sorted(flags.items())), symmetrizes)
        outputs = dict(zip(operation.outputs, self.bind(operation, *inputs), strict=True))
        if shared:
            name = "x" if "x" in outputs else "b_out"
            outputs[name] = self._out_of_columns(outputs[name], shared, stack)
        return outputs

    def again(self, operation: Operation, *inputs: Array) -> list[Array]:
        """The same operation on other stacks. An output may keep a length of 1 that it shares."""
        values = dict(operation.values)
        outputs = self(operation.family, *inputs, symmetrizes=operation.symmetrizes, **values)
        return list(outputs.values())

    def _into_columns(self, b: Array, axes: tuple[int, ...]) -> Array:
        stack = [1 if axis in axes else n for axis, n in enumerate(b.shape[:-2])]
        columns = b.shape[-1] * math.prod(b.shape[axis] for axis in axes)
        moved = self.xp.moveaxis(b, axes, tuple(range(-len(axes), 0)))
        return moved.reshape(*stack, b.shape[-2], columns)

    def _out_of_columns(self, x: Array, axes: tuple[int, ...], stack: tuple[int, ...]) -> Array:
        others = [n for axis, n in enumerate(x.shape[:-1]) if axis not in axes]
        split = x.reshape(*others, -1, *(stack[axis] for axis in axes))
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
