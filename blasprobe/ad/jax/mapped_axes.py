"""Under `vmap`, keeps each result's mapped axis where JAX's own function has it.

JAX assumes, and does not check, that a function and its custom derivative agree on that axis. If
our rule serves one of the two and moves the axis, the result comes out transposed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from blasprobe.ad.frameworks.host import Array

Arrays = Sequence[Array]
Axes = Sequence[int | None]
Function = Callable[..., Array]

# It takes a result and then its operands, and returns the result.
_aligned = Primitive("blasprobe_aligned")


def aligned(results: Arrays, theirs: Callable[..., Arrays], operands: Arrays) -> Arrays:
    """The results, which `vmap` lays out like those of `theirs(*operands)`. That is never run."""

    def one(at: int) -> Array:
        return _aligned.bind(results[at], *operands, theirs=lambda *items: theirs(*items)[at])

    # Bound together, an unused result would stay in the program, and might not be transposable.
    return [one(at) for at in range(len(results))]


def _result(result: Any, *operands: Any, theirs: Function) -> Any:
    return result


def _jvp(arrays: Arrays, seeds: Arrays, *, theirs: Function) -> tuple[Array, Array]:
    return _aligned.bind(*arrays, theirs=theirs), seeds[0]


def _transpose(cotangent: Array, result: Array, *operands: Array, theirs: Function) -> Arrays:
    return [cotangent if ad.is_undefined_primal(result) else None] + [None] * len(operands)


def _axis_of_result(function: Function, operands: Arrays, axes: Axes) -> int | None:
    found: list[int | None] = []

    def watched(*items: Array) -> None:
        found.append(getattr(function(*items), "batch_dim", None))

    jax.eval_shape(jax.vmap(watched, axes), *operands)
    return found[0]


def _batch(arrays: Arrays, axes: Axes, *, theirs: Function) -> tuple[Array, int | None]:
    (result, *operands), place, of_operands = arrays, axes[0], tuple(axes[1:])
    wanted = _axis_of_result(theirs, operands, of_operands)
    if place is not None and wanted is not None:
        result, place = jnp.moveaxis(result, place, wanted), wanted
    return _aligned.bind(result, *operands, theirs=jax.vmap(theirs, of_operands, wanted)), place


_aligned.def_impl(_result)
_aligned.def_abstract_eval(_result)
mlir.register_lowering(_aligned, lambda _, result, *operands, theirs: [result])
ad.primitive_jvps[_aligned] = _jvp
ad.primitive_transposes[_aligned] = _transpose
batching.primitive_batchers[_aligned] = _batch
