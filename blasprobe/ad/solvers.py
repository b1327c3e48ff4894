"""Factorizations that solve: Cholesky, triangular systems, LU, inverses and determinants."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from blasprobe.ad.errors import bad_shape
from blasprobe.ad.layout import (
    adjoint_as,
    copy_as,
    in_blas_type,
    in_one_precision,
    is_row_major,
    stored,
    tangent_as,
)
from blasprobe.ad.native import copy_in, rules
from blasprobe.ad.shapes import over_stacks
from blasprobe.ad.tape import Array, Slot
from blasprobe.ad.tracer import Tracer, handles, record, record_several, split, split_factors

_TRANSPOSITIONS = {0: "N", 1: "T", 2: "C", "N": "N", "T": "T", "C": "C"}


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


def square(what: str, a: Any) -> Any:
    """A square matrix or a stack of them, in a BLAS type."""
    a = in_blas_type(a)
    shape = a.shape
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise bad_shape(f"{what} needs a square matrix, not an array of shape {shape}")
    return a


@handles(np.linalg.cholesky)
def cholesky(a: Any, *, upper: bool = False) -> Any:
    a = square("cholesky", a)
    if a.ndim > 2:
        return over_stacks(lambda matrix: cholesky(matrix, upper=upper), a)
    dx = a.slot
    flipped = is_row_major(a.value)
    factor = copy_as(a.value, flipped)
    uplo = "L" if upper == flipped else "U"
    native = rules[factor.dtype]
    n = len(factor)
    native.chol(uplo=uplo, n=n, a=factor)

    def push() -> Array:
        tangent = copy_as(dx.tangent, flipped)
        native.chol_jvp(uplo=uplo, n=n, a_out=factor, da=tangent)
        return tangent.T if flipped else tangent

    def pull(out: Slot) -> None:
        native.chol_vjp(uplo=uplo, n=n, a_out=factor, da=adjoint_as(out, flipped))
        dx.add(out.total)

    result = record(factor.T if flipped else factor, push, pull, dx)
    result.factored = dx, not upper
    return result


@handles(np.linalg.inv)
def inv(a: Any) -> Any:
    a = square("inv", a)
    if a.ndim > 2:
        return over_stacks(inv, a)
    dx = a.slot
    flipped = is_row_major(a.value)
    inverse = copy_as(a.value, flipped)
    native = rules[inverse.dtype]
    n = len(inverse)
    native.inv(n=n, a=inverse)

    def push() -> Array:
        tangent = copy_as(dx.tangent, flipped)
        native.inv_jvp(n=n, a_out=inverse, da=tangent)
        return tangent.T if flipped else tangent

    def pull(out: Slot) -> None:
        native.inv_vjp(n=n, a_out=inverse, da=adjoint_as(out, flipped))
        dx.add(out.total)

    return record(inverse.T if flipped else inverse, push, pull, dx)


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
    left = a.shape
    right = b.shape
    if len(left) != 2 or len(right) not in (1, 2) or not left[0] == left[1] == right[0]:
        raise bad_shape(f"{what}: shapes {left} and {right} are not those of a square system")


def _triangular(
    a: Any, b: Any, lower: bool, transpositions: str, diag: str, factored: Slot | None = None
) -> Any:
    """Solves with each of these transpositions of one triangle in turn.

    If that is the Cholesky factor of `factored`, the derivative goes straight there.
    """
    if b.ndim == 1:
        return _triangular(a, b.reshape(-1, 1), lower, transpositions, diag, factored).reshape(-1)
    factor, da = (a.value, a.slot) if type(a) is Tracer else split_factors(a, b)[:2]
    rhs, db = split(b)
    t, t_flipped = stored(factor)
    # A row-major system is solved as its transpose, from the right. BLAS cannot conjugate
    # without transposing, so then the solution takes the triangle's orientation.
    conjugates = t.dtype.kind == "c" and "C" in transpositions
    flipped = t_flipped if conjugates else rhs.shape[1] > 1 and is_row_major(rhs)
    native = rules[t.dtype]
    side = "LR"[flipped]
    uplo = "UL"[lower != t_flipped]
    steps = transpositions if flipped == t_flipped else transpositions.translate(_TRANSPOSED)
    one = native.one
    x = copy_as(rhs, flipped)
    m, n = x.shape
    solutions: list[tuple[str, Array]] = []
    for trans in steps:
        if solutions and da and not factored:  # the triangle's derivative reads each
            x = x.copy("F")
        native.trsm(side=side, uplo=uplo, transa=trans, diag=diag, m=m, n=n, alpha=one, a=t, b=x)
        solutions.append((trans, x))
    source = factored or da

    def derivative(reverse: bool, of_a: Array, of_b: Array) -> None:
        if factored:
            rule = native.posolve_vjp if reverse else native.posolve_jvp
            rule(side=side, uplo=uplo, m=m, n=n, da=of_a, l=t, b_out=x, db=of_b)
            return
        for trans, solution in solutions[::-1] if reverse else solutions:
            (native.trsm_vjp if reverse else native.trsm_jvp)(
                side=side, uplo=uplo, transa=trans, diag=diag, m=m, n=n, alpha=one,
                a=t, da=of_a, b_out=solution, db=of_b,
            )  # fmt: skip

    def push() -> Array:
        tangent = copy_as(db.tangent, flipped) if db else np.zeros_like(x)
        derivative(False, tangent_as(source, t_flipped), tangent)
        return tangent.T if flipped else tangent

    def pull(out: Slot) -> None:
        derivative(True, adjoint_as(source, t_flipped), adjoint_as(out, flipped))
        if db:
            db.add(out.total)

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
    known = factor.factored if type(factor) is Tracer else None
    factored = known[0] if known and known[1] == lower else None
    return _triangular(factor, b, bool(lower), "NC" if lower else "CN", "N", factored)


@handles(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    a, b = in_one_precision(square("solve", a), b)
    if b.ndim == 1:
        return solve(a, b.reshape(-1, 1))[..., 0]
    if b.ndim >= 2 and max(a.ndim, b.ndim) > 2:
        return over_stacks(solve, a, b)
    _check_system("solve", a, b)
    matrix, da = split(a)
    rhs, db = split(b)
    lu = copy_in("F", matrix)
    x = copy_in("F", rhs)
    pivots = np.empty(len(matrix), np.int64)
    native = rules[x.dtype]
    n, nrhs = x.shape
    native.gesv(n=n, nrhs=nrhs, a=lu, ipiv=pivots, b=x)

    def push() -> Array:
        # A^-1 (dB - dA X). The rule for gesv would also work out the tangent of the factors.
        tangent = copy_in("F", db.tangent) if db else np.zeros_like(x)
        if da:
            of_a, flipped = stored(da.tangent)
            product = {"transa": "NT"[flipped], "transb": "N", "m": n, "n": nrhs, "k": n}
            native.gemm(**product, alpha=-native.one, a=of_a, b=x, beta=native.one, c=tangent)
        native.getrs(trans="N", n=n, nrhs=nrhs, a=lu, ipiv=pivots, b=tangent)
        return tangent

    def pull(out: Slot) -> None:
        of_a = np.zeros(lu.shape, lu.dtype, "F") if da else None
        adjoint = out.buffer("F")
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
    dx = a.slot
    x, flipped = stored(a.value)
    native = rules[x.dtype]
    factors = _factoring(x)
    result = np.empty(1, x.dtype)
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
    dx = a.slot
    x, flipped = stored(a.value)
    native = rules[x.dtype]
    factors = _factoring(x)
    sign = np.empty(1, x.dtype)
    logabs = np.empty(1, x.real.dtype)
    native.slogdet(**factors, a=x, sign=sign, logabs=logabs)

    def push() -> tuple[Array, Array]:
        dsign = np.empty_like(sign)
        dlogabs = np.empty_like(logabs)
        native.slogdet_jvp(**factors, da=tangent_as(dx, flipped), dsign=dsign, dlogabs=dlogabs)
        return dsign[0], dlogabs[0]

    def pull(of_sign: Slot, of_logabs: Slot) -> None:
        da = adjoint_as(dx, flipped)
        native.slogdet_vjp(**factors, da=da, dsign=of_sign.buffer(), dlogabs=of_logabs.buffer())

    return SlogdetResult(*record_several((sign[0], logabs[0]), push, pull, dx))
