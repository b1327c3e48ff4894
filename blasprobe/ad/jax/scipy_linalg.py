"""The stand-in for `jax.scipy.linalg`. The names that are not defined here are JAX's own."""

from __future__ import annotations

from typing import Any

import jax.scipy.linalg as _original

from blasprobe.ad.frameworks.host import Array
from blasprobe.ad.frameworks.stand_ins import complete
from blasprobe.ad.jax.linalg import hermitian_function as hermitian_function
from blasprobe.ad.jax.stand_ins import on_our_rules

cholesky = on_our_rules(_original.cholesky)
det = on_our_rules(_original.det)
eigh = on_our_rules(_original.eigh, takes_ties=True)
expm = on_our_rules(_original.expm)
inv = on_our_rules(_original.inv)
qr = on_our_rules(_original.qr)
solve = on_our_rules(_original.solve)
solve_triangular = on_our_rules(_original.solve_triangular)
svd = on_our_rules(_original.svd, takes_ties=True)
_cho_solve = on_our_rules(lambda c, b, lower: _original.cho_solve((c, lower), b))


def cho_factor(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, bool]:
    """A Cholesky factor for `cho_solve`, as from `jax.scipy.linalg.cho_factor`."""
    return cholesky(a, lower), lower


def cho_solve(
    c_and_lower: tuple[Any, bool], b: Any, overwrite_b: bool = False, check_finite: bool = True
) -> Array:
    """The solution by a Cholesky factor, as from `jax.scipy.linalg.cho_solve`."""
    c, lower = c_and_lower
    return _cho_solve(c, b, lower)


complete(globals(), _original)
