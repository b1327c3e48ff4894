"""The one place where our rules meet JAX's: what serves each of its primitives and functions.

A rule takes the operands and parameters of JAX's own, and gives the same results, differentiably.
It may raise `Declined`. Both `install` and the stand-in modules read these tables.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg
from jax.lax import linalg as lax

from blasprobe.ad.frameworks import functions
from blasprobe.ad.frameworks.host import Array, Framework
from blasprobe.ad.frameworks.stand_ins import require, require_system
from blasprobe.ad.jax.choice import promoted, require_order, served_matrices
from blasprobe.ad.jax.primitives import HOST, KEEPING_SIGNS

Rule = Callable[..., list[Array]]


@dataclass(frozen=True)
class Caller:
    """On whose behalf a rule is applied."""

    # A stand-in's caller has chosen us. Other code must still run, and agree, without us.
    has_asked: bool
    ties: str | None = None
    reads_vectors: bool = True

    @property
    def host(self) -> Framework:
        return HOST if self.has_asked else KEEPING_SIGNS


def _require_usual(*options: Any) -> None:
    require(all(option is None or getattr(option, "name", "") == "DEFAULT" for option in options))


def _cholesky(caller: Caller, a: Array) -> list[Array]:
    return [functions.cholesky(caller.host, served_matrices("cholesky", a), lower=True)]


def _triangular_solve(
    caller: Caller,
    a: Array,
    b: Array,
    *,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    conjugate_a: bool,
    unit_diagonal: bool,
) -> list[Array]:
    a, b = promoted(a, b)
    columns = b if left_side else b.mT
    require_system(a, columns)
    require_order("solve_triangular", a)
    trans = "T" if transpose_a == left_side else "N"
    columns = columns.conj() if conjugate_a else columns
    x = functions.solve_triangular(caller.host, a, columns, lower, trans, unit_diagonal)
    x = x.conj() if conjugate_a else x
    return [x if left_side else x.mT]


def _eigh(
    caller: Caller, a: Array, *, lower: bool, sort_eigenvalues: bool, **options: Any
) -> list[Array]:
    _require_usual(*options.values())
    a = served_matrices("eigh", a)
    if not caller.reads_vectors:
        return [jnp.zeros_like(a), functions.eigvalsh(caller.host, a, lower)]
    return list(functions.eigh(caller.host, a, lower, ties=caller.ties)[::-1])


def _svd(
    caller: Caller, a: Array, *, full_matrices: bool, compute_uv: bool, **options: Any
) -> list[Array]:
    _require_usual(*options.values())
    a = served_matrices("svd" if compute_uv else "svdvals", a, square=False)
    if not compute_uv:
        return [functions.svdvals(caller.host, a)]
    require(caller.has_asked or not full_matrices or a.shape[-2] == a.shape[-1])
    u, s, vt = functions.svd(caller.host, a, full_matrices, caller.ties)
    return [s, u, vt]


def _qr(
    caller: Caller, a: Array, *, pivoting: bool, full_matrices: bool, **options: Any
) -> list[Array]:
    _require_usual(*options.values())
    require(caller.has_asked)  # ours is no faster, and only louder without full rank
    a = served_matrices("qr", a, square=False)
    require(not pivoting and (not full_matrices or a.shape[-2] <= a.shape[-1]))
    return list(functions.qr(caller.host, a))


def _eig(
    caller: Caller,
    a: Array,
    *,
    compute_left_eigenvectors: bool,
    compute_right_eigenvectors: bool,
    enable_eigvec_derivs: bool = False,
    **options: Any,
) -> list[Array]:
    _require_usual(*options.values())
    require(not compute_left_eigenvectors)
    if not compute_right_eigenvectors:
        return [functions.eigvals(caller.host, served_matrices("eigvals", a))]
    require(caller.has_asked or enable_eigvec_derivs)
    return list(functions.eig(caller.host, served_matrices("eig", a), caller.ties))


PRIMITIVES: dict[Any, Rule] = {
    lax.cholesky_p: _cholesky,
    lax.triangular_solve_p: _triangular_solve,
    lax.eigh_p: _eigh,
    lax.svd_p: _svd,
    lax.qr_p: _qr,
    lax.eig_p: _eig,
}


def _system(function: str, a: Array, b: Array, square: bool = True) -> tuple[Array, Array]:
    """The matrix and the columns of the right-hand side, promoted."""
    a, b = promoted(a, b)
    columns = b[:, None] if b.ndim == 1 else b
    require_system(a, columns, square)
    require_order(function, a)
    return a, columns


def _like(b: Array, x: Array) -> Array:
    return x[..., 0] if b.ndim == 1 else x


def _solve(caller: Caller, a: Array, b: Array) -> list[Array]:
    return [_like(b, functions.solve(caller.host, *_system("solve", a, b)))]


def _cho_solve(caller: Caller, c: Array, b: Array, *, lower: bool) -> list[Array]:
    require(b.ndim == 1 or c.ndim != b.ndim + 1 or c.shape[-1:] != b.shape[-1:])  # JAX warns
    return [_like(b, functions.cholesky_solve(caller.host, *_system("cho_solve", c, b), lower))]


def _inv(caller: Caller, a: Array) -> list[Array]:
    return [functions.inv(caller.host, served_matrices("inv", a))]


def _det(caller: Caller, a: Array) -> list[Array]:
    a = served_matrices("det", a)
    require(a.shape[-1] not in (2, 3))  # JAX writes these out
    return [functions.det(caller.host, a)]


def _slogdet(caller: Caller, a: Array) -> list[Array]:
    a = served_matrices("slogdet", a)
    require(a.shape[-1] > 2)  # JAX writes the others out
    return list(functions.slogdet(caller.host, a))


def _expm(caller: Caller, a: Array) -> list[Array]:
    return [functions.expm(caller.host, served_matrices("expm", a))]


def _lstsq(caller: Caller, a: Array, b: Array, rcond: Array | None = None) -> list[Array]:
    require(a.ndim == 2 and b.ndim <= 2)
    require(caller.has_asked or rcond is None)  # ours has no second derivative if it truncates
    a, columns = _system("lstsq", a, b, square=False)
    eps = jnp.finfo(a.dtype).eps
    rcond = eps * max(a.shape) if rcond is None else jnp.where(rcond < 0, eps, rcond)
    rcond = jnp.asarray(rcond, a.real.dtype) * (1 - eps)  # JAX keeps a value at the cut-off
    x, s = functions.lstsq(caller.host, a, columns, rcond)
    if not caller.has_asked:  # as in JAX's function, a `vmap` over b alone must not map them
        s = functions.svdvals(caller.host, a)
    error = columns - jnp.matmul(a, x, precision="highest")
    return [_like(b, x), (error * error.conj()).real.sum(0), (s > rcond * s[0]).sum(), s]


@dataclass(frozen=True)
class Composite:
    """A function of JAX's that has no primitive of its own, with its static arguments fixed."""

    theirs: Callable[..., Any]
    operands: int
    ours: Rule


def _cho_solve_by(lower: bool) -> Composite:
    ours = functools.partial(_cho_solve, lower=lower)
    return Composite(lambda c, b: jax.scipy.linalg.cho_solve((c, lower), b), 2, ours)


# By the name that the primitive `jit` carries in a call of each.
COMPOSITES = {
    "solve": [Composite(jnp.linalg.solve, 2, _solve)],
    "_cho_solve": [_cho_solve_by(True), _cho_solve_by(False)],
    "inv": [Composite(jnp.linalg.inv, 1, _inv)],
    "det": [Composite(jnp.linalg.det, 1, _det)],
    "slogdet": [Composite(jnp.linalg.slogdet, 1, _slogdet)],
    "expm": [Composite(jax.scipy.linalg.expm, 1, _expm)],
    "_lstsq": [Composite(jnp.linalg.lstsq, count, _lstsq) for count in (2, 3)],
}
