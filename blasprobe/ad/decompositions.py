"""QR, eigenvalues, singular values, and functions of a Hermitian matrix."""

from __future__ import annotations

import ctypes
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from blasprobe.ad.errors import bad_shape, unsupported
from blasprobe.ad.layout import (
    adjoint_as,
    in_blas_type,
    is_row_major,
    spaced,
    stored,
    stored_as,
    tangent_as,
)
from blasprobe.ad.native import copy_in, rules
from blasprobe.ad.shapes import over_stacks
from blasprobe.ad.solvers import square
from blasprobe.ad.tape import Array, Slot
from blasprobe.ad.tracer import handles, record, record_several, split
from blasprobe.ad_runtime import MATRIX_FUNCTIONS

RealFunction = Callable[[float], float]


class QRResult(NamedTuple):
    Q: Any
    R: Any


class EighResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


def _rectangular(what: str, a: Any) -> Any:
    a = in_blas_type(a)
    if a.ndim < 2:
        raise bad_shape(f"{what} needs a matrix, not an array of shape {a.shape}")
    return a


def _seed(slot: Slot) -> Array:
    """A result's adjoint, or None if nothing used that result."""
    return None if slot.total is None else slot.buffer("F")


def _like(a: Array, factor: Array) -> Array:
    """A factor in the memory order of its matrix: NumPy is slow on arrays of mixed orders."""
    return copy_in("C", factor) if is_row_major(a) else factor


def _triangle(uplo: str, flipped: bool = False) -> str:
    if str(uplo).upper() not in ("L", "U"):
        raise bad_shape(f"UPLO is {uplo!r}", "use 'L' or 'U'")
    return "L" if (uplo.upper() == "L") != flipped else "U"


def _watch_phases(slot: Slot) -> None:
    """Only a reverse sweep can tell that a result depends on a phase, so jvp ends with one."""
    if slot.dtype.kind == "c":
        slot.tape.recording = True


@handles(np.linalg.qr)
def qr(a: Any, mode: str = "reduced") -> Any:
    a = _rectangular("qr", a)
    m, n = a.shape[-2:]
    if mode not in ("reduced", "r") and not (mode == "complete" and m <= n):
        raise unsupported(f"qr in mode {mode}, whose extra vectors are arbitrary", "use 'reduced'")
    if a.ndim > 2:
        return over_stacks(lambda matrix: qr(matrix, mode), a)
    dx = a.slot
    native = rules[a.dtype]
    k = min(m, n)
    q = spaced(m, k, a.dtype)
    r = spaced(k, n, a.dtype)
    native.qr(m=m, n=n, a=stored_as(a.value, False), q=q, r=r)

    def push() -> tuple[Array, Array]:
        dq = np.empty_like(q, order="F")
        dr = np.empty_like(r, order="F")
        native.qr_jvp(m=m, n=n, da=tangent_as(dx, False), q=q, dq=dq, r=r, dr=dr)
        return dq, dr

    def pull(of_q: Slot, of_r: Slot) -> None:
        native.qr_vjp(m=m, n=n, da=dx.buffer("F"), q=q, dq=_seed(of_q), r=r, dr=_seed(of_r))

    result = QRResult(*record_several((_like(a.value, q), _like(a.value, r)), push, pull, dx))
    return result.R if mode == "r" else result


@handles(np.linalg.eigh)
def eigh(a: Any, UPLO: str = "L") -> Any:
    a = square("eigh", a)
    if a.ndim > 2:
        return over_stacks(lambda matrix: eigh(matrix, UPLO), a)
    dx = a.slot
    native = rules[a.dtype]
    v = copy_in("F", a.value)
    w = np.empty(len(v), v.real.dtype)
    uplo = _triangle(UPLO)
    native.heevd(jobz="V", uplo=uplo, n=len(v), a=v, w=w)
    _watch_phases(dx)

    def push() -> tuple[Array, Array]:
        dw = np.empty_like(w)
        dv = copy_in("F", dx.tangent)
        native.heevd_jvp(jobz="V", uplo=uplo, n=len(v), a_out=v, da=dv, w=w, dw=dw)
        return dw, dv

    def pull(of_w: Slot, of_v: Slot) -> None:
        adjoint = of_v.buffer("F")
        native.heevd_vjp(jobz="V", uplo=uplo, n=len(v), a_out=v, da=adjoint, w=w, dw=_seed(of_w))
        dx.add(adjoint)

    return EighResult(*record_several((w, _like(a.value, v)), push, pull, dx))


@handles(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return eigh(a, UPLO).eigenvalues


@handles(np.linalg.svd)
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    a = _rectangular("svd", a)
    m, n = a.shape[-2:]
    if full_matrices and compute_uv and m != n:
        raise unsupported("the full svd, whose extra vectors are arbitrary", "full_matrices=False")
    if a.ndim > 2:
        return over_stacks(lambda matrix: svd(matrix, full_matrices, compute_uv), a)
    dx = a.slot
    native = rules[a.dtype]
    k = min(m, n)
    u = spaced(m, k, a.dtype)
    vt = spaced(k, n, a.dtype)
    s = np.empty(k, u.real.dtype)
    common = {"jobz": "S", "m": m, "n": n, "s": s, "u": u, "vt": vt}
    consumed = spaced(m, n, a.dtype)
    consumed[...] = stored_as(a.value, False)
    native.gesdd(**common, a=consumed)
    _watch_phases(dx)

    def push() -> tuple[Array, Array, Array]:
        du = np.empty_like(u, order="F")
        ds = np.empty_like(s, order="F")
        dvt = np.empty_like(vt, order="F")
        native.gesdd_jvp(**common, da=copy_in("F", dx.tangent), ds=ds, du=du, dvt=dvt)
        return du, ds, dvt

    def pull(of_u: Slot, of_s: Slot, of_vt: Slot) -> None:
        adjoint = np.empty((m, n), u.dtype, "F")
        native.gesdd_vjp(**common, da=adjoint, ds=_seed(of_s), du=_seed(of_u), dvt=_seed(of_vt))
        dx.add(adjoint)

    result = SVDResult(*record_several((_like(a.value, u), s, _like(a.value, vt)), push, pull, dx))
    return result if compute_uv else result.S


if hasattr(np.linalg, "svdvals"):  # from NumPy 2
    handles(np.linalg.svdvals)(lambda x: svd(x, compute_uv=False))

_Callback = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double, ctypes.c_void_p)


class _Function(ctypes.Structure):
    """blasprobe_ad_function"""

    _fields_ = (
        ("kind", ctypes.c_int),
        ("power", ctypes.c_double),
        ("value", _Callback),
        ("slope", _Callback),
        ("context", ctypes.c_void_p),
    )


def _describe(function: Any, raised: list[BaseException]) -> _Function:
    def guarded(callback: RealFunction) -> Any:
        def call(x: float, _: object) -> float:
            try:
                return float(callback(x))
            except BaseException as error:  # it cannot pass through C
                raised.append(error)
                return np.nan

        return _Callback(call)

    if function in ("exp", "log", "sqrt"):
        return _Function(MATRIX_FUNCTIONS.index(function))
    if isinstance(function, numbers.Real):
        return _Function(MATRIX_FUNCTIONS.index("power"), float(function))
    if isinstance(function, tuple) and len(function) == 2 and all(map(callable, function)):
        return _Function(MATRIX_FUNCTIONS.index("custom"), 0, *map(guarded, function))
    fix = "give 'exp', 'log', 'sqrt', an exponent, or a function and its derivative as a pair"
    raise unsupported(f"the matrix function {function!r}", fix)


def hermitian_function(
    a: Any, function: str | float | tuple[RealFunction, RealFunction], UPLO: str = "L"
) -> Any:
    """V function(w) V^H, for a Hermitian matrix V diag(w) V^H. Its derivative is exact at ties.

    `function` is "exp", "log", "sqrt", an exponent, or a real function and its derivative.
    """
    a = square("hermitian_function", a)
    if a.ndim > 2:
        return over_stacks(lambda matrix: hermitian_function(matrix, function, UPLO), a)
    matrix, dx = split(a)
    x, flipped = stored(matrix)
    native = rules[matrix.dtype]
    raised: list[BaseException] = []
    described = _describe(function, raised)
    uplo = _triangle(UPLO, flipped)
    v = np.empty(x.shape, x.dtype, "F")
    result = np.empty(x.shape, x.dtype, "F")
    w = np.empty(len(x), x.real.dtype)

    def call(rule: Any, **operands: Array) -> None:
        try:
            rule(function=described, uplo=uplo, n=len(v), v=v, w=w, **operands)
        finally:
            if raised:
                raise raised.pop()

    call(native.hefun, a=x, f=result)

    def push() -> Array:
        tangent = np.empty_like(v)
        call(native.hefun_jvp, da=tangent_as(dx, flipped), df=tangent)
        return tangent.T if flipped else tangent

    def pull(out: Slot) -> None:
        call(native.hefun_vjp, da=adjoint_as(dx, flipped), df=adjoint_as(out, flipped))

    return record(result.T if flipped else result, push, pull, dx)
