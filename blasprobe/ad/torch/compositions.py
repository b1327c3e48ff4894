"""The operators that are made of native calls, as their results lack what a derivative reads.

A composer takes an operator's arguments. It declines them, or returns the work that is to be done.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from blasprobe.ad.frameworks import functions
from blasprobe.ad.frameworks.host import Array
from blasprobe.ad.frameworks.stand_ins import require, require_matrices, require_system
from blasprobe.ad.torch import bindings
from blasprobe.ad.torch.autograd import HOST
from blasprobe.ad.torch.operators import has_values

Work = Callable[[], tuple[Array, ...]]


def _determinant(family: str, *names: str) -> Callable[[Array], Work]:
    """Under a transformation, nothing says which view of the matrix the host has factored."""

    def composer(a: Array) -> Work:
        require_matrices(a, square=True)

        def work() -> tuple[Array, ...]:
            found = HOST(family, bindings.seen(a, bindings.factored_view(a)))
            return *map(found.__getitem__, names), found["lu"], found["ipiv"].int()

        return work

    return composer


def solve(a: Array, b: Array, left: bool, check_errors: bool) -> Work:
    """The host's own call gives the factors and the failures."""
    vectors = bindings.is_stack_of_vectors(a, b)
    require(a.dtype is b.dtype and a.ndim >= 2 and b.ndim and (left or not vectors))
    view = bindings.COLUMN if vectors else bindings.SAME if left else bindings.TRANSPOSED
    require_system(a, bindings.seen(b.detach(), view))

    def work() -> tuple[Array, ...]:
        options = {"left": left, "check_errors": check_errors}
        _, *factors = torch._linalg_solve_ex(a.detach(), b.detach(), **options)
        x = functions.solve(HOST, a if left else a.mT, bindings.seen(b, view))
        return bindings.unseen(x, view), *factors

    return work


def cholesky_solve(b: Array, factor: Array, upper: bool) -> Work:
    """One factor then serves all of its right-hand sides in one call."""
    require(b.dtype is factor.dtype)
    require_system(factor, b)
    return lambda: (functions.cholesky_solve(HOST, factor, b, not upper, whole=True),)


def usual_cutoff(a: Array) -> float:
    return float(torch.finfo(a.dtype).eps * int(max(a.shape[-2:])))


def _require_cutoff(a: Array, given: Any) -> None:
    if isinstance(given, torch.Tensor):
        require(not given.is_complex())
        require_matrices(a, given[..., None, None])
    else:
        require(given is None or given >= 0)


def _cutoff(a: Array, given: Any) -> Array:
    real = a.dtype.to_real()
    if isinstance(given, torch.Tensor):
        return given.to(real).clamp(min=0)
    return a.new_full((), usual_cutoff(a) if given is None else given, dtype=real)


def pinv(a: Array, atol: Any, rtol: Any, hermitian: bool) -> Work:
    require_matrices(a, square=hermitian)
    _require_cutoff(a, atol)
    _require_cutoff(a, rtol)

    def work() -> tuple[Array, ...]:
        whole, cutoff = a, _cutoff(a, rtol)
        # As in PyTorch, one triangle gives the value, and the whole gets the gradient.
        if hermitian:
            half = a.detach().tril() + a.detach().tril(-1)
            whole = a - a.detach() + (half + half.mH) / 2
        if isinstance(atol, torch.Tensor) or atol:
            floor, largest = _cutoff(a, atol), torch.linalg.svdvals(whole.detach())[..., 0]
            cutoff = cutoff * (floor == 0) if rtol is None else cutoff
            cutoff = torch.maximum(cutoff, floor / largest.clamp(min=torch.finfo(a.dtype).tiny))
        if hermitian:
            x = functions.pinv(HOST, whole, cutoff).contiguous()
        else:
            x = functions.pinv(HOST, a.mT, cutoff).mT  # row-major, as PyTorch's is
        if x.dtype is torch.float32 and torch.is_autocast_enabled("cpu"):
            x = x.to(torch.get_autocast_dtype("cpu"))  # PyTorch's ends in a product, which is cast
        return (x,)

    return work


def lstsq(a: Array, b: Array, rcond: float | None, driver: str | None) -> Work:
    by_svd = driver in ("gelsd", "gelss")
    require((by_svd or driver in (None, "gelsy")) and a.dtype is b.dtype and b.ndim)
    vectors = bindings.is_stack_of_vectors(a, b)
    columns = b[..., None] if vectors else b
    require(a.ndim == columns.ndim)
    require_system(a, columns, square=False)
    require(a.shape[:-2] == columns.shape[:-2])
    _require_cutoff(a, rcond)

    def work() -> tuple[Array, ...]:
        cutoff = _cutoff(a, rcond)
        x, s = functions.lstsq(HOST, a, columns, cutoff)
        s = s.detach()
        rank = (s > cutoff * s[..., :1]).sum(-1)
        residuals = x.real[..., :0].flatten()
        # The residuals' shape depends on the rank, which a transformed function cannot look at.
        is_tall = a.shape[-2] > a.shape[-1]
        if by_svd and is_tall and (not has_values(a, b) or (rank == a.shape[-1]).all()):
            error = columns - a @ x
            residuals = (error * error.conj()).real.sum(-2)
        return x[..., 0] if vectors else x, residuals, rank, s if by_svd else s.new_empty(0)

    return work


COMPOSERS: dict[str, Callable[..., Work]] = {
    "aten::_linalg_det": _determinant("det", "result"),
    "aten::_linalg_slogdet": _determinant("slogdet", "sign", "logabs"),
    "aten::_linalg_solve_ex": solve,
    "aten::cholesky_solve": cholesky_solve,
    "aten::linalg_pinv.atol_rtol_float": pinv,
    "aten::linalg_pinv.atol_rtol_tensor": pinv,
    "aten::linalg_lstsq": lstsq,
}
