"""Which calls are ours, and which stay JAX's."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from blasprobe.ad.frameworks.host import Array
from blasprobe.ad.frameworks.stand_ins import require, require_matrices
from blasprobe.ad.runtime.native import PRECISION_OF

# Beyond these orders JAX's own function is as fast, and as exact: see benchmarks/frameworks.py.
# The length of a stack plays no part, since `vmap` may add one after the choice is made.
ORDERS = {
    "cho_solve": range(32, sys.maxsize),
    "solve_triangular": range(32, sys.maxsize),
    "solve": range(129),
    "det": range(257),
    "slogdet": range(257),
    "eigvals": range(33),
    "expm": range(65),
}


@contextlib.contextmanager
def everywhere() -> Iterator[None]:
    """Takes over at every order, for what is traced meanwhile: for tests, and to find ORDERS."""
    usual = ORDERS.copy()
    ORDERS.clear()
    try:
        yield
    finally:
        ORDERS.update(usual)


def require_order(function: str, a: Array) -> None:
    """Declines a matrix for which JAX's own function serves. Its order is its longer side."""
    require(function not in ORDERS or max(a.shape[-2:]) in ORDERS[function])


def is_tiny_stack(shape: tuple[int, ...]) -> bool:
    """Whether the runtime decomposes it faster, by the stages of LAPACK's driver alone."""
    *stack, rows, columns = shape
    return rows == columns and 2 <= rows <= 8 and math.prod(stack) >= 64


def is_plain(x: Any) -> bool:
    """Whether an array has a fixed shape and no mesh. Our primitives have rules for no other."""
    is_fixed = all(isinstance(length, int) for length in x.shape)
    return is_fixed and jax.typeof(x).sharding.mesh.empty and jax.sharding.get_abstract_mesh().empty


def is_bound_for_cpu() -> bool:
    """Whether what is being traced will run on the CPU, unless its arguments lie elsewhere."""
    device = jax.config.jax_default_device or jax.default_backend()
    return bool(getattr(device, "platform", device) == "cpu")


def promoted(*arrays: Any) -> list[Array]:
    """The arrays in their common type. It declines unless that is one of the four of BLAS."""
    require(all(isinstance(x, jax.Array | np.ndarray) and is_plain(x) for x in arrays))
    dtype = np.dtype(jnp.result_type(*arrays))
    if dtype.kind in "biu":
        dtype = np.dtype(jnp.result_type(float) if dtype.itemsize == 8 else "float32")
    require(dtype in PRECISION_OF)
    return [jnp.astype(x, dtype) for x in arrays]


def served_matrices(function: str, a: Any, square: bool = True) -> Array:
    """A matrix or a stack of them, promoted. It declines anything else."""
    (a,) = promoted(a)
    require_matrices(a, square=square)
    require_order(function, a)
    return a
