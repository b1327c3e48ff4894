"""The runtime's functions, with their types. Written by: python -m tools.ad_signatures

Parameters have the header's names, without the strides, and a missing array is null. A matrix has
unit stride down its columns, a vector is one-dimensional, and a scalar is an array of one element.
"""

# ruff: noqa: E501, E741

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from blasprobe.ad_runtime import Mode

NativeFunction = Callable[..., None]
Data = NDArray[Any] | None


# fmt: off
class Rules:
    """In one precision."""

    def __init__(self, native: Mapping[tuple[str, Mode], NativeFunction], dtype: DTypeLike) -> None:
        self._native = native
        self.one = np.ones(1, dtype)
        self.zero = np.zeros(1, dtype)

    def dotc(self, *, n: int, x: Data = None, y: Data = None, result: Data = None) -> None:
        self._native["dotc", "primal"](n, x, y, result)

    def dotc_jvp(self, *, n: int, x: Data = None, dx: Data = None, y: Data = None, dy: Data = None, dresult: Data = None) -> None:
        self._native["dotc", "jvp"](n, x, dx, y, dy, dresult)

    def dotc_vjp(self, *, n: int, x: Data = None, dx: Data = None, y: Data = None, dy: Data = None, dresult: Data = None) -> None:
        self._native["dotc", "vjp"](n, x, dx, y, dy, dresult)

    def dotu(self, *, n: int, x: Data = None, y: Data = None, result: Data = None) -> None:
        self._native["dotu", "primal"](n, x, y, result)

    def dotu_jvp(self, *, n: int, x: Data = None, dx: Data = None, y: Data = None, dy: Data = None, dresult: Data = None) -> None:
        self._native["dotu", "jvp"](n, x, dx, y, dy, dresult)

    def dotu_vjp(self, *, n: int, x: Data = None, dx: Data = None, y: Data = None, dy: Data = None, dresult: Data = None) -> None:
        self._native["dotu", "vjp"](n, x, dx, y, dy, dresult)

    def nrm2(self, *, n: int, x: Data = None, result: Data = None) -> None:
        self._native["nrm2", "primal"](n, x, result)

    def nrm2_jvp(self, *, n: int, x: Data = None, dx: Data = None, result: Data = None, dresult: Data = None) -> None:
        self._native["nrm2", "jvp"](n, x, dx, result, dresult)

    def nrm2_vjp(self, *, n: int, x: Data = None, dx: Data = None, result: Data = None, dresult: Data = None) -> None:
        self._native["nrm2", "vjp"](n, x, dx, result, dresult)

    def asum(self, *, n: int, x: Data = None, result: Data = None) -> None:
        self._native["asum", "primal"](n, x, result)

    def asum_jvp(self, *, n: int, x: Data = None, dx: Data = None, dresult: Data = None) -> None:
        self._native["asum", "jvp"](n, x, dx, dresult)

    def asum_vjp(self, *, n: int, x: Data = None, dx: Data = None, dresult: Data = None) -> None:
        self._native["asum", "vjp"](n, x, dx, dresult)

    def axpy(self, *, n: int, alpha: Data = None, x: Data = None, y: Data = None) -> None:
        self._native["axpy", "primal"](n, alpha, x, y)

    def axpy_jvp(self, *, n: int, alpha: Data = None, dalpha: Data = None, x: Data = None, dx: Data = None, dy: Data = None) -> None:
        self._native["axpy", "jvp"](n, alpha, dalpha, x, dx, dy)

    def axpy_vjp(self, *, n: int, alpha: Data = None, dalpha: Data = None, x: Data = None, dx: Data = None, dy: Data = None) -> None:
        self._native["axpy", "vjp"](n, alpha, dalpha, x, dx, dy)

    def scal(self, *, n: int, alpha: Data = None, x: Data = None) -> None:
        self._native["scal", "primal"](n, alpha, x)

    def scal_jvp(self, *, n: int, alpha: Data = None, dalpha: Data = None, x_in: Data = None, dx: Data = None) -> None:
        self._native["scal", "jvp"](n, alpha, dalpha, x_in, dx)

    def scal_vjp(self, *, n: int, alpha: Data = None, dalpha: Data = None, x_in: Data = None, dx: Data = None) -> None:
        self._native["scal", "vjp"](n, alpha, dalpha, x_in, dx)

    def rscal(self, *, n: int, alpha: Data = None, x: Data = None) -> None:
        self._native["rscal", "primal"](n, alpha, x)

    def rscal_jvp(self, *, n: int, alpha: Data = None, dalpha: Data = None, x_in: Data = None, dx: Data = None) -> None:
        self._native["rscal", "jvp"](n, alpha, dalpha, x_in, dx)

    def rscal_vjp(self, *, n: int, alpha: Data = None, dalpha: Data = None, x_in: Data = None, dx: Data = None) -> None:
        self._native["rscal", "vjp"](n, alpha, dalpha, x_in, dx)

    def copy(self, *, n: int, x: Data = None, y: Data = None) -> None:
        self._native["copy", "primal"](n, x, y)

    def copy_jvp(self, *, n: int, dx: Data = None, dy: Data = None) -> None:
        self._native["copy", "jvp"](n, dx, dy)

    def copy_vjp(self, *, n: int, dx: Data = None, dy: Data = None) -> None:
        self._native["copy", "vjp"](n, dx, dy)

    def gemv(self, *, trans: str, m: int, n: int, alpha: Data = None, a: Data = None, x: Data = None, beta: Data = None, y: Data = None) -> None:
        self._native["gemv", "primal"](trans, m, n, alpha, a, x, beta, y)

    def gemv_jvp(self, *, trans: str, m: int, n: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, x: Data = None, dx: Data = None, beta: Data = None, dbeta: Data = None, y_in: Data = None, dy: Data = None) -> None:
        self._native["gemv", "jvp"](trans, m, n, alpha, dalpha, a, da, x, dx, beta, dbeta, y_in, dy)

    def gemv_vjp(self, *, trans: str, m: int, n: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, x: Data = None, dx: Data = None, beta: Data = None, dbeta: Data = None, y_in: Data = None, dy: Data = None) -> None:
        self._native["gemv", "vjp"](trans, m, n, alpha, dalpha, a, da, x, dx, beta, dbeta, y_in, dy)

    def gerc(self, *, m: int, n: int, alpha: Data = None, x: Data = None, y: Data = None, a: Data = None) -> None:
        self._native["gerc", "primal"](m, n, alpha, x, y, a)

    def gerc_jvp(self, *, m: int, n: int, alpha: Data = None, dalpha: Data = None, x: Data = None, dx: Data = None, y: Data = None, dy: Data = None, da: Data = None) -> None:
        self._native["gerc", "jvp"](m, n, alpha, dalpha, x, dx, y, dy, da)

    def gerc_vjp(self, *, m: int, n: int, alpha: Data = None, dalpha: Data = None, x: Data = None, dx: Data = None, y: Data = None, dy: Data = None, da: Data = None) -> None:
        self._native["gerc", "vjp"](m, n, alpha, dalpha, x, dx, y, dy, da)

    def geru(self, *, m: int, n: int, alpha: Data = None, x: Data = None, y: Data = None, a: Data = None) -> None:
        self._native["geru", "primal"](m, n, alpha, x, y, a)

    def geru_jvp(self, *, m: int, n: int, alpha: Data = None, dalpha: Data = None, x: Data = None, dx: Data = None, y: Data = None, dy: Data = None, da: Data = None) -> None:
        self._native["geru", "jvp"](m, n, alpha, dalpha, x, dx, y, dy, da)

    def geru_vjp(self, *, m: int, n: int, alpha: Data = None, dalpha: Data = None, x: Data = None, dx: Data = None, y: Data = None, dy: Data = None, da: Data = None) -> None:
        self._native["geru", "vjp"](m, n, alpha, dalpha, x, dx, y, dy, da)

    def hemv(self, *, uplo: str, n: int, alpha: Data = None, a: Data = None, x: Data = None, beta: Data = None, y: Data = None) -> None:
        self._native["hemv", "primal"](uplo, n, alpha, a, x, beta, y)

    def hemv_jvp(self, *, uplo: str, n: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, x: Data = None, dx: Data = None, beta: Data = None, dbeta: Data = None, y_in: Data = None, dy: Data = None) -> None:
        self._native["hemv", "jvp"](uplo, n, alpha, dalpha, a, da, x, dx, beta, dbeta, y_in, dy)

    def hemv_vjp(self, *, uplo: str, n: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, x: Data = None, dx: Data = None, beta: Data = None, dbeta: Data = None, y_in: Data = None, dy: Data = None) -> None:
        self._native["hemv", "vjp"](uplo, n, alpha, dalpha, a, da, x, dx, beta, dbeta, y_in, dy)

    def trmv(self, *, uplo: str, trans: str, diag: str, n: int, a: Data = None, x: Data = None) -> None:
        self._native["trmv", "primal"](uplo, trans, diag, n, a, x)

    def trmv_jvp(self, *, uplo: str, trans: str, diag: str, n: int, a: Data = None, da: Data = None, x_in: Data = None, dx: Data = None) -> None:
        self._native["trmv", "jvp"](uplo, trans, diag, n, a, da, x_in, dx)

    def trmv_vjp(self, *, uplo: str, trans: str, diag: str, n: int, a: Data = None, da: Data = None, x_in: Data = None, dx: Data = None) -> None:
        self._native["trmv", "vjp"](uplo, trans, diag, n, a, da, x_in, dx)

    def trsv(self, *, uplo: str, trans: str, diag: str, n: int, a: Data = None, x: Data = None) -> None:
        self._native["trsv", "primal"](uplo, trans, diag, n, a, x)

    def trsv_jvp(self, *, uplo: str, trans: str, diag: str, n: int, a: Data = None, da: Data = None, x_out: Data = None, dx: Data = None) -> None:
        self._native["trsv", "jvp"](uplo, trans, diag, n, a, da, x_out, dx)

    def trsv_vjp(self, *, uplo: str, trans: str, diag: str, n: int, a: Data = None, da: Data = None, x_out: Data = None, dx: Data = None) -> None:
        self._native["trsv", "vjp"](uplo, trans, diag, n, a, da, x_out, dx)

    def gemm(self, *, transa: str, transb: str, m: int, n: int, k: int, alpha: Data = None, a: Data = None, b: Data = None, beta: Data = None, c: Data = None) -> None:
        self._native["gemm", "primal"](transa, transb, m, n, k, alpha, a, b, beta, c)

    def gemm_jvp(self, *, transa: str, transb: str, m: int, n: int, k: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, b: Data = None, db: Data = None, beta: Data = None, dbeta: Data = None, c_in: Data = None, dc: Data = None) -> None:
        self._native["gemm", "jvp"](transa, transb, m, n, k, alpha, dalpha, a, da, b, db, beta, dbeta, c_in, dc)

    def gemm_vjp(self, *, transa: str, transb: str, m: int, n: int, k: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, b: Data = None, db: Data = None, beta: Data = None, dbeta: Data = None, c_in: Data = None, dc: Data = None) -> None:
        self._native["gemm", "vjp"](transa, transb, m, n, k, alpha, dalpha, a, da, b, db, beta, dbeta, c_in, dc)

    def symm(self, *, side: str, uplo: str, m: int, n: int, alpha: Data = None, a: Data = None, b: Data = None, beta: Data = None, c: Data = None) -> None:
        self._native["symm", "primal"](side, uplo, m, n, alpha, a, b, beta, c)

    def symm_jvp(self, *, side: str, uplo: str, m: int, n: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, b: Data = None, db: Data = None, beta: Data = None, dbeta: Data = None, c_in: Data = None, dc: Data = None) -> None:
        self._native["symm", "jvp"](side, uplo, m, n, alpha, dalpha, a, da, b, db, beta, dbeta, c_in, dc)

    def symm_vjp(self, *, side: str, uplo: str, m: int, n: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, b: Data = None, db: Data = None, beta: Data = None, dbeta: Data = None, c_in: Data = None, dc: Data = None) -> None:
        self._native["symm", "vjp"](side, uplo, m, n, alpha, dalpha, a, da, b, db, beta, dbeta, c_in, dc)

    def hemm(self, *, side: str, uplo: str, m: int, n: int, alpha: Data = None, a: Data = None, b: Data = None, beta: Data = None, c: Data = None) -> None:
        self._native["hemm", "primal"](side, uplo, m, n, alpha, a, b, beta, c)

    def hemm_jvp(self, *, side: str, uplo: str, m: int, n: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, b: Data = None, db: Data = None, beta: Data = None, dbeta: Data = None, c_in: Data = None, dc: Data = None) -> None:
        self._native["hemm", "jvp"](side, uplo, m, n, alpha, dalpha, a, da, b, db, beta, dbeta, c_in, dc)

    def hemm_vjp(self, *, side: str, uplo: str, m: int, n: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, b: Data = None, db: Data = None, beta: Data = None, dbeta: Data = None, c_in: Data = None, dc: Data = None) -> None:
        self._native["hemm", "vjp"](side, uplo, m, n, alpha, dalpha, a, da, b, db, beta, dbeta, c_in, dc)

    def syrk(self, *, uplo: str, trans: str, n: int, k: int, alpha: Data = None, a: Data = None, beta: Data = None, c: Data = None) -> None:
        self._native["syrk", "primal"](uplo, trans, n, k, alpha, a, beta, c)

    def syrk_jvp(self, *, uplo: str, trans: str, n: int, k: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, beta: Data = None, dbeta: Data = None, c_in: Data = None, dc: Data = None) -> None:
        self._native["syrk", "jvp"](uplo, trans, n, k, alpha, dalpha, a, da, beta, dbeta, c_in, dc)

    def syrk_vjp(self, *, uplo: str, trans: str, n: int, k: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, beta: Data = None, dbeta: Data = None, c_in: Data = None, dc: Data = None) -> None:
        self._native["syrk", "vjp"](uplo, trans, n, k, alpha, dalpha, a, da, beta, dbeta, c_in, dc)

    def herk(self, *, uplo: str, trans: str, n: int, k: int, alpha: Data = None, a: Data = None, beta: Data = None, c: Data = None) -> None:
        self._native["herk", "primal"](uplo, trans, n, k, alpha, a, beta, c)

    def herk_jvp(self, *, uplo: str, trans: str, n: int, k: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, beta: Data = None, dbeta: Data = None, c_in: Data = None, dc: Data = None) -> None:
        self._native["herk", "jvp"](uplo, trans, n, k, alpha, dalpha, a, da, beta, dbeta, c_in, dc)

    def herk_vjp(self, *, uplo: str, trans: str, n: int, k: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, beta: Data = None, dbeta: Data = None, c_in: Data = None, dc: Data = None) -> None:
        self._native["herk", "vjp"](uplo, trans, n, k, alpha, dalpha, a, da, beta, dbeta, c_in, dc)

    def syr2k(self, *, uplo: str, trans: str, n: int, k: int, alpha: Data = None, a: Data = None, b: Data = None, beta: Data = None, c: Data = None) -> None:
        self._native["syr2k", "primal"](uplo, trans, n, k, alpha, a, b, beta, c)

    def syr2k_jvp(self, *, uplo: str, trans: str, n: int, k: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, b: Data = None, db: Data = None, beta: Data = None, dbeta: Data = None, c_in: Data = None, dc: Data = None) -> None:
        self._native["syr2k", "jvp"](uplo, trans, n, k, alpha, dalpha, a, da, b, db, beta, dbeta, c_in, dc)

    def syr2k_vjp(self, *, uplo: str, trans: str, n: int, k: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, b: Data = None, db: Data = None, beta: Data = None, dbeta: Data = None, c_in: Data = None, dc: Data = None) -> None:
        self._native["syr2k", "vjp"](uplo, trans, n, k, alpha, dalpha, a, da, b, db, beta, dbeta, c_in, dc)

    def her2k(self, *, uplo: str, trans: str, n: int, k: int, alpha: Data = None, a: Data = None, b: Data = None, beta: Data = None, c: Data = None) -> None:
        self._native["her2k", "primal"](uplo, trans, n, k, alpha, a, b, beta, c)

    def her2k_jvp(self, *, uplo: str, trans: str, n: int, k: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, b: Data = None, db: Data = None, beta: Data = None, dbeta: Data = None, c_in: Data = None, dc: Data = None) -> None:
        self._native["her2k", "jvp"](uplo, trans, n, k, alpha, dalpha, a, da, b, db, beta, dbeta, c_in, dc)

    def her2k_vjp(self, *, uplo: str, trans: str, n: int, k: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, b: Data = None, db: Data = None, beta: Data = None, dbeta: Data = None, c_in: Data = None, dc: Data = None) -> None:
        self._native["her2k", "vjp"](uplo, trans, n, k, alpha, dalpha, a, da, b, db, beta, dbeta, c_in, dc)

    def trmm(self, *, side: str, uplo: str, transa: str, diag: str, m: int, n: int, alpha: Data = None, a: Data = None, b: Data = None) -> None:
        self._native["trmm", "primal"](side, uplo, transa, diag, m, n, alpha, a, b)

    def trmm_jvp(self, *, side: str, uplo: str, transa: str, diag: str, m: int, n: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, b_in: Data = None, db: Data = None) -> None:
        self._native["trmm", "jvp"](side, uplo, transa, diag, m, n, alpha, dalpha, a, da, b_in, db)

    def trmm_vjp(self, *, side: str, uplo: str, transa: str, diag: str, m: int, n: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, b_in: Data = None, db: Data = None) -> None:
        self._native["trmm", "vjp"](side, uplo, transa, diag, m, n, alpha, dalpha, a, da, b_in, db)

    def trsm(self, *, side: str, uplo: str, transa: str, diag: str, m: int, n: int, alpha: Data = None, a: Data = None, b: Data = None) -> None:
        self._native["trsm", "primal"](side, uplo, transa, diag, m, n, alpha, a, b)

    def trsm_jvp(self, *, side: str, uplo: str, transa: str, diag: str, m: int, n: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, b_in: Data = None, b_out: Data = None, db: Data = None) -> None:
        self._native["trsm", "jvp"](side, uplo, transa, diag, m, n, alpha, dalpha, a, da, b_in, b_out, db)

    def trsm_vjp(self, *, side: str, uplo: str, transa: str, diag: str, m: int, n: int, alpha: Data = None, dalpha: Data = None, a: Data = None, da: Data = None, b_in: Data = None, b_out: Data = None, db: Data = None) -> None:
        self._native["trsm", "vjp"](side, uplo, transa, diag, m, n, alpha, dalpha, a, da, b_in, b_out, db)

    def transpose(self, *, m: int, n: int, a: Data = None, b: Data = None) -> None:
        self._native["transpose", "primal"](m, n, a, b)

    def transpose_jvp(self, *, m: int, n: int, da: Data = None, db: Data = None) -> None:
        self._native["transpose", "jvp"](m, n, da, db)

    def transpose_vjp(self, *, m: int, n: int, da: Data = None, db: Data = None) -> None:
        self._native["transpose", "vjp"](m, n, da, db)

    def gram(self, *, side: str, trans: str, m: int, n: int, a: Data = None, c: Data = None) -> None:
        self._native["gram", "primal"](side, trans, m, n, a, c)

    def gram_jvp(self, *, side: str, trans: str, m: int, n: int, a: Data = None, da: Data = None, dc: Data = None) -> None:
        self._native["gram", "jvp"](side, trans, m, n, a, da, dc)

    def gram_vjp(self, *, side: str, trans: str, m: int, n: int, a: Data = None, da: Data = None, dc: Data = None) -> None:
        self._native["gram", "vjp"](side, trans, m, n, a, da, dc)

    def potrf(self, *, uplo: str, n: int, a: Data = None, info: Data = None) -> None:
        self._native["potrf", "primal"](uplo, n, a, info)

    def potrf_jvp(self, *, uplo: str, n: int, a_out: Data = None, da: Data = None) -> None:
        self._native["potrf", "jvp"](uplo, n, a_out, da)

    def potrf_vjp(self, *, uplo: str, n: int, a_out: Data = None, da: Data = None) -> None:
        self._native["potrf", "vjp"](uplo, n, a_out, da)

    def chol(self, *, uplo: str, n: int, a: Data = None) -> None:
        self._native["chol", "primal"](uplo, n, a)

    def chol_jvp(self, *, uplo: str, n: int, a_out: Data = None, da: Data = None) -> None:
        self._native["chol", "jvp"](uplo, n, a_out, da)

    def chol_vjp(self, *, uplo: str, n: int, a_out: Data = None, da: Data = None) -> None:
        self._native["chol", "vjp"](uplo, n, a_out, da)

    def potrs(self, *, uplo: str, n: int, nrhs: int, a: Data = None, b: Data = None, info: Data = None) -> None:
        self._native["potrs", "primal"](uplo, n, nrhs, a, b, info)

    def potrs_jvp(self, *, uplo: str, n: int, nrhs: int, a: Data = None, da: Data = None, b_out: Data = None, db: Data = None) -> None:
        self._native["potrs", "jvp"](uplo, n, nrhs, a, da, b_out, db)

    def potrs_vjp(self, *, uplo: str, n: int, nrhs: int, a: Data = None, da: Data = None, b_out: Data = None, db: Data = None) -> None:
        self._native["potrs", "vjp"](uplo, n, nrhs, a, da, b_out, db)

    def posolve(self, *, side: str, uplo: str, m: int, n: int, a: Data = None, l: Data = None, b: Data = None) -> None:
        self._native["posolve", "primal"](side, uplo, m, n, a, l, b)

    def posolve_jvp(self, *, side: str, uplo: str, m: int, n: int, da: Data = None, l: Data = None, b_out: Data = None, db: Data = None) -> None:
        self._native["posolve", "jvp"](side, uplo, m, n, da, l, b_out, db)

    def posolve_vjp(self, *, side: str, uplo: str, m: int, n: int, da: Data = None, l: Data = None, b_out: Data = None, db: Data = None) -> None:
        self._native["posolve", "vjp"](side, uplo, m, n, da, l, b_out, db)

    def trtrs(self, *, uplo: str, trans: str, diag: str, n: int, nrhs: int, a: Data = None, b: Data = None, info: Data = None) -> None:
        self._native["trtrs", "primal"](uplo, trans, diag, n, nrhs, a, b, info)

    def trtrs_jvp(self, *, uplo: str, trans: str, diag: str, n: int, nrhs: int, a: Data = None, da: Data = None, b_out: Data = None, db: Data = None) -> None:
        self._native["trtrs", "jvp"](uplo, trans, diag, n, nrhs, a, da, b_out, db)

    def trtrs_vjp(self, *, uplo: str, trans: str, diag: str, n: int, nrhs: int, a: Data = None, da: Data = None, b_out: Data = None, db: Data = None) -> None:
        self._native["trtrs", "vjp"](uplo, trans, diag, n, nrhs, a, da, b_out, db)

    def getrf(self, *, m: int, n: int, a: Data = None, ipiv: Data = None, info: Data = None) -> None:
        self._native["getrf", "primal"](m, n, a, ipiv, info)

    def getrf_jvp(self, *, m: int, n: int, a_out: Data = None, da: Data = None, ipiv: Data = None) -> None:
        self._native["getrf", "jvp"](m, n, a_out, da, ipiv)

    def getrf_vjp(self, *, m: int, n: int, a_out: Data = None, da: Data = None, ipiv: Data = None) -> None:
        self._native["getrf", "vjp"](m, n, a_out, da, ipiv)

    def getrs(self, *, trans: str, n: int, nrhs: int, a: Data = None, ipiv: Data = None, b: Data = None, info: Data = None) -> None:
        self._native["getrs", "primal"](trans, n, nrhs, a, ipiv, b, info)

    def getrs_jvp(self, *, trans: str, n: int, nrhs: int, a: Data = None, da: Data = None, ipiv: Data = None, b_out: Data = None, db: Data = None) -> None:
        self._native["getrs", "jvp"](trans, n, nrhs, a, da, ipiv, b_out, db)

    def getrs_vjp(self, *, trans: str, n: int, nrhs: int, a: Data = None, da: Data = None, ipiv: Data = None, b_out: Data = None, db: Data = None) -> None:
        self._native["getrs", "vjp"](trans, n, nrhs, a, da, ipiv, b_out, db)

    def gesv(self, *, n: int, nrhs: int, a: Data = None, ipiv: Data = None, b: Data = None, info: Data = None) -> None:
        self._native["gesv", "primal"](n, nrhs, a, ipiv, b, info)

    def gesv_jvp(self, *, n: int, nrhs: int, a_out: Data = None, da: Data = None, ipiv: Data = None, b_out: Data = None, db: Data = None) -> None:
        self._native["gesv", "jvp"](n, nrhs, a_out, da, ipiv, b_out, db)

    def gesv_vjp(self, *, n: int, nrhs: int, a_out: Data = None, da: Data = None, ipiv: Data = None, b_out: Data = None, db: Data = None) -> None:
        self._native["gesv", "vjp"](n, nrhs, a_out, da, ipiv, b_out, db)

    def getri(self, *, n: int, a: Data = None, ipiv: Data = None, info: Data = None) -> None:
        self._native["getri", "primal"](n, a, ipiv, info)

    def getri_jvp(self, *, n: int, a_in: Data = None, a_out: Data = None, da: Data = None, ipiv: Data = None) -> None:
        self._native["getri", "jvp"](n, a_in, a_out, da, ipiv)

    def getri_vjp(self, *, n: int, a_in: Data = None, a_out: Data = None, da: Data = None, ipiv: Data = None) -> None:
        self._native["getri", "vjp"](n, a_in, a_out, da, ipiv)

    def inv(self, *, n: int, a: Data = None) -> None:
        self._native["inv", "primal"](n, a)

    def inv_jvp(self, *, n: int, a_out: Data = None, da: Data = None) -> None:
        self._native["inv", "jvp"](n, a_out, da)

    def inv_vjp(self, *, n: int, a_out: Data = None, da: Data = None) -> None:
        self._native["inv", "vjp"](n, a_out, da)

    def det(self, *, n: int, a: Data = None, lu: Data = None, ipiv: Data = None, result: Data = None) -> None:
        self._native["det", "primal"](n, a, lu, ipiv, result)

    def det_jvp(self, *, n: int, a: Data = None, da: Data = None, lu: Data = None, ipiv: Data = None, dresult: Data = None) -> None:
        self._native["det", "jvp"](n, a, da, lu, ipiv, dresult)

    def det_vjp(self, *, n: int, a: Data = None, da: Data = None, lu: Data = None, ipiv: Data = None, dresult: Data = None) -> None:
        self._native["det", "vjp"](n, a, da, lu, ipiv, dresult)

    def slogdet(self, *, n: int, a: Data = None, lu: Data = None, ipiv: Data = None, sign: Data = None, logabs: Data = None) -> None:
        self._native["slogdet", "primal"](n, a, lu, ipiv, sign, logabs)

    def slogdet_jvp(self, *, n: int, da: Data = None, lu: Data = None, ipiv: Data = None, dsign: Data = None, dlogabs: Data = None) -> None:
        self._native["slogdet", "jvp"](n, da, lu, ipiv, dsign, dlogabs)

    def slogdet_vjp(self, *, n: int, da: Data = None, lu: Data = None, ipiv: Data = None, dsign: Data = None, dlogabs: Data = None) -> None:
        self._native["slogdet", "vjp"](n, da, lu, ipiv, dsign, dlogabs)

    def qr(self, *, m: int, n: int, a: Data = None, q: Data = None, r: Data = None) -> None:
        self._native["qr", "primal"](m, n, a, q, r)

    def qr_jvp(self, *, m: int, n: int, da: Data = None, q: Data = None, dq: Data = None, r: Data = None, dr: Data = None) -> None:
        self._native["qr", "jvp"](m, n, da, q, dq, r, dr)

    def qr_vjp(self, *, m: int, n: int, da: Data = None, q: Data = None, dq: Data = None, r: Data = None, dr: Data = None) -> None:
        self._native["qr", "vjp"](m, n, da, q, dq, r, dr)

    def heev(self, *, jobz: str, uplo: str, n: int, a: Data = None, w: Data = None, info: Data = None) -> None:
        self._native["heev", "primal"](jobz, uplo, n, a, w, info)

    def heev_jvp(self, *, jobz: str, uplo: str, n: int, a_in: Data = None, a_out: Data = None, da: Data = None, w: Data = None, dw: Data = None) -> None:
        self._native["heev", "jvp"](jobz, uplo, n, a_in, a_out, da, w, dw)

    def heev_vjp(self, *, jobz: str, uplo: str, n: int, a_in: Data = None, a_out: Data = None, da: Data = None, w: Data = None, dw: Data = None) -> None:
        self._native["heev", "vjp"](jobz, uplo, n, a_in, a_out, da, w, dw)

    def heevd(self, *, jobz: str, uplo: str, n: int, a: Data = None, w: Data = None, info: Data = None) -> None:
        self._native["heevd", "primal"](jobz, uplo, n, a, w, info)

    def heevd_jvp(self, *, jobz: str, uplo: str, n: int, a_in: Data = None, a_out: Data = None, da: Data = None, w: Data = None, dw: Data = None) -> None:
        self._native["heevd", "jvp"](jobz, uplo, n, a_in, a_out, da, w, dw)

    def heevd_vjp(self, *, jobz: str, uplo: str, n: int, a_in: Data = None, a_out: Data = None, da: Data = None, w: Data = None, dw: Data = None) -> None:
        self._native["heevd", "vjp"](jobz, uplo, n, a_in, a_out, da, w, dw)

    def gesdd(self, *, jobz: str, m: int, n: int, a: Data = None, s: Data = None, u: Data = None, vt: Data = None, info: Data = None) -> None:
        self._native["gesdd", "primal"](jobz, m, n, a, s, u, vt, info)

    def gesdd_jvp(self, *, jobz: str, m: int, n: int, a_in: Data = None, da: Data = None, s: Data = None, ds: Data = None, u: Data = None, du: Data = None, vt: Data = None, dvt: Data = None) -> None:
        self._native["gesdd", "jvp"](jobz, m, n, a_in, da, s, ds, u, du, vt, dvt)

    def gesdd_vjp(self, *, jobz: str, m: int, n: int, a_in: Data = None, da: Data = None, s: Data = None, ds: Data = None, u: Data = None, du: Data = None, vt: Data = None, dvt: Data = None) -> None:
        self._native["gesdd", "vjp"](jobz, m, n, a_in, da, s, ds, u, du, vt, dvt)

    def hefun(self, *, function: ctypes.Structure, uplo: str, n: int, a: Data = None, v: Data = None, w: Data = None, f: Data = None) -> None:
        self._native["hefun", "primal"](function, uplo, n, a, v, w, f)

    def hefun_jvp(self, *, function: ctypes.Structure, uplo: str, n: int, da: Data = None, v: Data = None, w: Data = None, df: Data = None) -> None:
        self._native["hefun", "jvp"](function, uplo, n, da, v, w, df)

    def hefun_vjp(self, *, function: ctypes.Structure, uplo: str, n: int, da: Data = None, v: Data = None, w: Data = None, df: Data = None) -> None:
        self._native["hefun", "vjp"](function, uplo, n, da, v, w, df)
