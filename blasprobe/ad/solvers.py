"""Factorizations that solve: Cholesky, triangular systems, LU, inverses and determinants."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from blasprobe.ad.errors import bad_shape
from blasprobe.ad.layout import (
    adjoint_as,
    copy_as,
    in_one_precision,
    is_row_major,
    stored,
    tangent_as,
)
from blasprobe.ad.native import rules
from blasprobe.ad.shapes import over_stacks
from blasprobe.ad.tape import Array, Slot
from blasprobe.ad.tracer import Tracer, handles, record, record_several, split, split_factors

_TRANSPOSITIONS = {0: "N", 1: "T", 2: "C", "N": "N", "T": "T", "C": "C"}


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


def square(what: str, a: Any) -> Any:
    """A square matrix or a stack of them, in a BLAS type."""
    (a,) = in_one_precision(a)
    shape = a.shape
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise bad_shape(f"{what} needs a square matrix, not an array of shape {shape}")
    return a


def _in_place(family: str, a: Tracer, uplo: str = "") -> Any:
    """A rule that overwrites one matrix, and commutes with transposing it."""
    dx, flipped = a.slot, is_row_major(a.value)
    result = copy_as(a.value, flipped)
    native = rules[result.dtype]
    flags = {"uplo": "L" if (uplo == "L") != flipped else "U"} if uplo else {}
    getattr(native, family)(**flags, n=len(result), a=result)

    def derivative(mode: str, shadow: Array) -> Array:
        getattr(native, f"{family}_{mode}")(**flags, n=len(result), a_out=result, da=shadow)
        return shadow.T if flipped else shadow

    return record(
        result.T if flipped else result,
        lambda: derivative("jvp", copy_as(dx.tangent, flipped)),
        lambda out: dx.add(derivative("vjp", adjoint_as(out, flipped))),
        dx,
    )


@handles(np.linalg.cholesky)
def cholesky(a: Any, *, upper: bool = False) -> Any:
    a = square("cholesky", a)
    if a.value.ndim > 2:
        return over_stacks(lambda matrix: cholesky(matrix, upper=upper), a)
    return _in_place("chol", a, "U" if upper else "L")


@handles(np.linalg.inv)
def inv(a: Any) -> Any:
    a = square("inv", a)
    return over_stacks(inv, a) if a.ndim > 2 else _in_place("inv", a)


@handles(np.linalg.matrix_power)
def matrix_power(a: Any, n: int) -> Any:
    a = square("matrix_power", a)
    if n <= 0:
        return matrix_power(inv(a), -n) if n else np.linalg.matrix_power(a.value, 0)
    if n == 1:
        return a
    even = matrix_power(a @ a, n // 2)
    return even @ a if n % 2 else even


def _check_system(what: str, a: Any, b: Any) -> None:
    left, right = a.shape, b.shape
    if len(left) != 2 or len(right) not in (1, 2) or not left[0] == left[1] == right[0]:
        raise bad_shape(f"{what}: shapes {left} and {right} are not those of a square system")


def _triangular(a: Any, b: Any, lower: bool, transpositions: str, diag: str) -> Any:
    """Solves with each of these transpositions of one triangle in turn."""
    if len(b.shape) == 1:
        return _triangular(a, b.reshape(-1, 1), lower, transpositions, diag).reshape(-1)
    factor, da = split_factors(a, b)[:2] if type(a) is not Tracer else (a.value, a.slot)
    (rhs, db), (t, t_flipped) = split(b), stored(factor)
    # A row-major system is solved as its transpose, from the right. BLAS cannot conjugate
    # without transposing, so then the solution takes the triangle's orientation.
    conjugates = "C" in transpositions and t.dtype.kind == "c"
    flipped = t_flipped if conjugates else rhs.shape[1] > 1 and is_row_major(rhs)
    native, side, uplo = rules[t.dtype], "LR"[flipped], "UL"[lower != t_flipped]
    steps = transpositions if flipped == t_flipped else transpositions.translate(_TRANSPOSED)
    one, x, solutions = native.one, copy_as(rhs, flipped), []
    m, n = x.shape
    for trans in steps:
        x = x.copy("F") if da and solutions else x  # the triangle's derivative reads each
        native.trsm(side=side, uplo=uplo, transa=trans, diag=diag, m=m, n=n, alpha=one, a=t, b=x)
        solutions.append((trans, x))

    def derivative(function: Any, order: Any, of_t: Array, shadow: Array) -> Array:
        for trans, x in order:
            function(
                side=side, uplo=uplo, transa=trans, diag=diag, m=m, n=n, alpha=one,
                a=t, da=of_t, b_out=x, db=shadow,
            )  # fmt: skip
        return shadow.T if flipped else shadow

    def push() -> Array:
        tangent = copy_as(db.tangent, flipped) if db else np.zeros_like(x)
        return derivative(native.trsm_jvp, solutions, tangent_as(da, t_flipped), tangent)

    def pull(out: Slot) -> None:
        of_t, seed = adjoint_as(da, t_flipped), adjoint_as(out, flipped)
        adjoint = derivative(native.trsm_vjp, solutions[::-1], of_t, seed)
        if db:
            db.add(adjoint)

    return record(x.T if flipped else x, push, pull, da, db)


_TRANSPOSED = str.maketrans("NTC", "TNN")


def solve_triangular(
    a: Any,
    b: Any,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    """As SciPy's. `b` is never overwritten, and values that are not finite go through."""
    a, b = in_one_precision(a, b)
    _check_system("solve_triangular", a, b)
    if trans not in _TRANSPOSITIONS:
        raise bad_shape(f"solve_triangular: trans is {trans!r}", "use 0, 1, 2, 'N', 'T' or 'C'")
    return _triangular(a, b, bool(lower), _TRANSPOSITIONS[trans], "U" if unit_diagonal else "N")


def cho_solve(
    c_and_lower: tuple[Any, bool], b: Any, overwrite_b: bool = False, check_finite: bool = True
) -> Any:
    """As SciPy's. `b` is never overwritten, and values that are not finite go through."""
    factor, lower = c_and_lower
    factor, b = in_one_precision(factor, b)
    _check_system("cho_solve", factor, b)
    return _triangular(factor, b, bool(lower), "NC" if lower else "CN", "N")


@handles(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    a, b = in_one_precision(square("solve", a), b)
    if b.ndim == 1:
        return solve(a, b.reshape(-1, 1))[..., 0]
    if b.ndim >= 2 and max(a.ndim, b.ndim) > 2:
        return over_stacks(solve, a, b)
    _check_system("solve", a, b)
    (matrix, da), (rhs, db) = split(a), split(b)
    lu, x, pivots = matrix.copy("F"), rhs.copy("F"), np.empty(len(matrix), np.int64)
    native, (n, nrhs) = rules[x.dtype], x.shape
    native.gesv(n=n, nrhs=nrhs, a=lu, ipiv=pivots, b=x)

    def push() -> Array:
        of_a = da.tangent.copy("F") if da else None
        tangent = db.tangent.copy("F") if db else np.zeros_like(x)
        native.gesv_jvp(n=n, nrhs=nrhs, a_out=lu, da=of_a, ipiv=pivots, b_out=x, db=tangent)
        return tangent

    def pull(out: Slot) -> None:
        of_a, adjoint = np.zeros(lu.shape, lu.dtype, "F") if da else None, out.buffer("F")
        native.gesv_vjp(n=n, nrhs=nrhs, a_out=lu, da=of_a, ipiv=pivots, b_out=x, db=adjoint)
        if da:
            da.add(of_a)
        if db:
            db.add(adjoint)

    return record(x, push, pull, da, db)


def _factoring(x: Array) -> dict[str, Any]:
    return {"n": len(x), "lu": np.empty(x.shape, x.dtype, "F"), "ipiv": np.empty(len(x), np.int64)}


@handles(np.linalg.det)
def det(a: Any) -> Any:
    a = square("det", a)
    if a.ndim > 2:
        return over_stacks(det, a)
    dx, (x, flipped) = a.slot, stored(a.value)
    native, factors, result = rules[x.dtype], _factoring(x), np.empty(1, x.dtype)
    native.det(**factors, a=x, result=result)

    def push() -> Array:
        slope = np.empty_like(result)
        native.det_jvp(**factors, a=x, da=tangent_as(dx, flipped), dresult=slope)
        return slope[0]

    def pull(out: Slot) -> None:
        native.det_vjp(**factors, a=x, da=adjoint_as(dx, flipped), dresult=out.buffer())

    return record(result[0], push, pull, dx)


@handles(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    a = square("slogdet", a)
    if a.ndim > 2:
        return over_stacks(slogdet, a)
    dx, (x, flipped) = a.slot, stored(a.value)
    native, factors = rules[x.dtype], _factoring(x)
    sign, logabs = np.empty(1, x.dtype), np.empty(1, x.real.dtype)
    native.slogdet(**factors, a=x, sign=sign, logabs=logabs)

    def push() -> tuple[Array, Array]:
        dsign, dlogabs = np.empty_like(sign), np.empty_like(logabs)
        native.slogdet_jvp(**factors, da=tangent_as(dx, flipped), dsign=dsign, dlogabs=dlogabs)
        return dsign[0], dlogabs[0]

    def pull(of_sign: Slot, of_logabs: Slot) -> None:
        da = adjoint_as(dx, flipped)
        native.slogdet_vjp(**factors, da=da, dsign=of_sign.buffer(), dlogabs=of_logabs.buffer())

    return SlogdetResult(*record_several((sign[0], logabs[0]), push, pull, dx))
