"""The stand-in for `jax.numpy.linalg`. The names that are not defined here are JAX's own."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from blasprobe.ad.frameworks import functions
from blasprobe.ad.frameworks.host import Array, adjoint
from blasprobe.ad.frameworks.stand_ins import complete, require
from blasprobe.ad.jax.choice import served_matrices
from blasprobe.ad.jax.primitives import HOST
from blasprobe.ad.jax.stand_ins import on_our_rules, stands_in_for

cholesky = on_our_rules(jnp.linalg.cholesky)
det = on_our_rules(jnp.linalg.det)
eig = on_our_rules(jnp.linalg.eig, takes_ties=True)
eigh = on_our_rules(jnp.linalg.eigh, takes_ties=True)
eigvals = on_our_rules(jnp.linalg.eigvals)
eigvalsh = on_our_rules(jnp.linalg.eigvalsh)
inv = on_our_rules(jnp.linalg.inv)
qr = on_our_rules(jnp.linalg.qr)
slogdet = on_our_rules(jnp.linalg.slogdet)
solve = on_our_rules(jnp.linalg.solve)
svd = on_our_rules(jnp.linalg.svd, takes_ties=True)
svdvals = on_our_rules(jnp.linalg.svdvals)
_lstsq = on_our_rules(jnp.linalg.lstsq)


def lstsq(a: Any, b: Any, rcond: Any = None, *, numpy_resid: bool = False) -> Any:
    """A least-squares solution, as from `jax.numpy.linalg.lstsq`."""
    x, residuals, rank, s = _lstsq(a, b, rcond)
    if numpy_resid and (rank < a.shape[1] or a.shape[0] <= a.shape[1]):
        residuals = jnp.asarray([])
    return x, residuals, rank, s


# JAX's has a custom derivative, which no primitive's rule can reach.
@stands_in_for(jnp.linalg.pinv)
def pinv(a: Any, rtol: Any = None, hermitian: bool = False, *, rcond: Any = None) -> Array:
    require(rtol is None or rcond is None)
    a = served_matrices("pinv", a, square=hermitian)
    a = (a + adjoint(a)) / 2 if hermitian else a
    usual = 10 * max(a.shape[-2:]) * jnp.finfo(a.dtype).eps
    cutoff = next(value for value in (rtol, rcond, usual) if value is not None)
    return functions.pinv(HOST, a, jnp.maximum(jnp.asarray(cutoff, a.real.dtype), 0))


def hermitian_function(a: Any, function: str | float, UPLO: str = "L") -> Array:
    """V function(w) V^H, for a Hermitian matrix V diag(w) V^H. Its derivatives are exact at ties.

    `function` is "exp", "log", "sqrt" or an exponent. Only the triangle `UPLO` is read.
    """
    a = jnp.asarray(a)
    functions.check_hermitian_function(a, function, UPLO)
    return _hermitian_function(a, function, UPLO)


def _through_eigh(a: Array, function: str | float, uplo: str) -> Array:
    half = jnp.tril(a) + jnp.tril(a, -1) if uplo == "L" else jnp.triu(a) + jnp.triu(a, 1)
    w, v = jnp.linalg.eigh(half)  # which symmetrizes
    return functions.from_eigenvalues(HOST, w, v, function)


@stands_in_for(_through_eigh)
def _hermitian_function(a: Array, function: str | float, uplo: str) -> Array:
    return functions.hermitian_function(
        HOST, served_matrices("hermitian_function", a), function, uplo == "L"
    )


complete(globals(), jnp.linalg)
