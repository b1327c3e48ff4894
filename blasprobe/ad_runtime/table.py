"""The signature of every rule: the one source of the header, exports, bindings, docs and tests."""

from __future__ import annotations

from typing import Any

from blasprobe.ad_runtime.signature import (
    PRECISIONS,
    Argument,
    Extent,
    Intent,
    Is,
    Min,
    Need,
    Rule,
    Strides,
    When,
)

# Rises only if a runtime that is already built can no longer be called as this table says.
ABI = 1

# name -> (value, meaning). Values are part of the C ABI: append only.
STATUSES = {
    "OK": (0, "success"),
    "TIE": (1, "tied eigenvalues or singular values: the result is the subspace-invariant one"),
    "BAD_ARGUMENT": (2, "a flag, size or stride is invalid, or a needed pointer is null"),
    "TOO_LARGE": (3, "a size is beyond the backend's integers"),
    "NO_MEMORY": (4, "workspace could not be allocated"),
    "UNAVAILABLE": (5, "the backend lacks a kernel that this rule needs"),
    "NOT_POSITIVE_DEFINITE": (6, "the matrix is not positive definite"),
    "SINGULAR": (7, "the matrix is singular, or lacks full rank"),
    "NO_CONVERGENCE": (8, "the decomposition did not converge, or the matrix is not finite"),
    "PHASE_DEPENDENT": (9, "the loss depends on the arbitrary phase of a complex vector"),
    "UNDEFINED": (10, "the function or its derivative is not defined at an eigenvalue"),
    "UNSUPPORTED": (11, "the rule does not cover this combination of flags"),
}

# The position of each name is its bit in `shared`, and part of the C ABI: append only.
SHAREABLE = ("alpha", "beta", "x", "y", "a", "b", "c", "result", "w", "s", "u", "vt", "q", "r",
             "f", "sign", "logabs")  # fmt: skip

# The position of each name is its value in C.
MATRIX_FUNCTIONS = ("exp", "log", "sqrt", "power", "custom")


def _named(real: str | None, complex_: str | None = None) -> dict[str, str]:
    stems = (real, real, complex_ or real, complex_ or real)
    return {p: p + stem for p, stem in zip(PRECISIONS, stems, strict=True) if stem}


_ALIKE = "axpy scal copy gemv trmv trsv gemm symm syrk syr2k trmm trsm"
_ALIKE += " potrf potrs trtrs getrf getrs gesv getri geqrf gesdd"

# kernel -> precision -> the routine that serves it. For real types, conjugate forms are plain ones.
KERNELS: dict[str, dict[str, str]] = {
    "dotc": _named("dot", "dotc"),
    "dotu": _named("dot", "dotu"),
    "nrm2": {"s": "snrm2", "d": "dnrm2", "c": "scnrm2", "z": "dznrm2"},
    "asum": {"s": "sasum", "d": "dasum", "c": "scasum", "z": "dzasum"},
    "rscal": {"s": "sscal", "d": "dscal", "c": "csscal", "z": "zdscal"},
    "gerc": _named("ger", "gerc"),
    "geru": _named("ger", "geru"),
    "hemv": _named("symv", "hemv"),
    "hemm": _named("symm", "hemm"),
    "herk": _named("syrk", "herk"),
    "her2k": _named("syr2k", "her2k"),
    **{name: _named(name) for name in _ALIKE.split()},
    "ungqr": _named("orgqr", "ungqr"),
    "heev": _named("syev", "heev"),
    "heevd": _named("syevd", "heevd"),
}


def _before(*active: str) -> Need:
    return Need("before", active)


def _after(*active: str) -> Need:
    return Need("after", active)


def _flag(name: str, letters: str, complex_letters: str = "") -> Argument:
    return Argument(name, "flag", letters=letters, complex_letters=complex_letters)


def _factor(name: str, real: bool = False) -> Argument:
    return Argument(name, "scalar", real=real, needs=(_before(),))


def _result(name: str, *needs: Need, real: bool = False) -> Argument:
    return Argument(name, "scalar", "out", real=real, needs=needs)


def _vector(name: str, intent: Intent, length: Extent, strides: Strides, *needs: Need) -> Argument:
    return Argument(name, "vector", intent, shape=(length,), strides=strides, needs=needs)


def _spectrum(name: str, intent: Intent, length: Extent, *needs: Need) -> Argument:
    return Argument(name, "vector", intent, real=True, shape=(length,), needs=needs)


def _matrix(
    name: str, intent: Intent, shape: tuple[Extent, Extent], *needs: Need, **more: Any
) -> Argument:
    return Argument(name, "matrix", intent, shape=shape, needs=needs, **more)


def _pivots(intent: Intent, length: Extent = "n") -> Argument:
    need = _before() if intent == "in" else _after()
    return Argument("ipiv", "pivots", intent, shape=(length,), needs=(need,))


def _op(flag: str, rows: str, columns: str) -> tuple[Extent, Extent]:
    """The stored shape of a matrix that is rows × columns after its transposition."""
    return When(Is(flag, "N"), rows, columns), When(Is(flag, "N"), columns, rows)


M, N, K, NRHS = (Argument(name, "size") for name in ("m", "n", "k", "nrhs"))
UPLO, SIDE, DIAG = _flag("uplo", "UL"), _flag("side", "LR"), _flag("diag", "NU")
TRANS, TRANSA, TRANSB = (_flag(name, "NTC") for name in ("trans", "transa", "transb"))
ALPHA, BETA = _factor("alpha"), _factor("beta")
INFO = Argument("info", "info", "kept")

_MN, _NN, _RHS, _THIN = ("m", "n"), ("n", "n"), ("n", "nrhs"), Min("m", "n")
_SIDED = (When(Is("side", "L"), "m", "n"),) * 2
_NK = _op("trans", "n", "k")
_NO_VECTORS = Is("jobz", "N")
_THIN_OR_NONE = When(_NO_VECTORS, 0, _THIN)
_SOLUTION = _matrix("b", "inout", _RHS, _after("a"))
_LU = (_matrix("lu", "kept", _NN, _after()), _pivots("kept"))

# What the shared helpers of the rules call: products, triangular operations, symmetric updates.
_PRODUCTS = "axpy dotc gemm gemv gerc geru"
_TRIANGULAR = f"{_PRODUCTS} trmm trmv trsm trsv"
_HERMITIAN = f"{_PRODUCTS} hemm hemv herk her2k"
_SYMMETRIC = f"{_HERMITIAN} symm syrk syr2k"


def _rule(
    family: str,
    routines: dict[str, str],
    stands_for: Any,
    summary: str,
    kernels: str,
    *arguments: Argument,
) -> Rule:
    names = tuple(dict.fromkeys(kernels.split()))
    return Rule(family, routines, summary, stands_for, arguments, names)


def _blas(family: str, summary: str, kernels: str, *arguments: Argument) -> Rule:
    return _rule(family, KERNELS[family], "blas", summary, f"{family} {kernels}", *arguments)


def _complex_blas(family: str, summary: str, kernels: str, *arguments: Argument) -> Rule:
    routines = {precision: KERNELS[family][precision] for precision in "cz"}
    return _rule(family, routines, "blas", summary, f"{family} {kernels}", *arguments)


def _lapack(family: str, summary: str, kernels: str, *arguments: Argument) -> Rule:
    return _rule(family, KERNELS[family], "lapack", summary, f"{family} {kernels}", *arguments)


def _own(family: str, summary: str, kernels: str, *arguments: Argument) -> Rule:
    return _rule(family, _named(family), None, summary, kernels, *arguments)


# fmt: off
_DOT = (N, _vector("x", "in", "n", "any", _before("y")),
        _vector("y", "in", "n", "any", _before("x")), _result("result"))
_SCALED = _vector("x", "inout", "n", "positive", _before("alpha"))
_GER = (M, N, ALPHA, _vector("x", "in", "m", "nonzero", _before("alpha", "y")),
        _vector("y", "in", "n", "nonzero", _before("alpha", "x")), _matrix("a", "inout", _MN))
_TRIANGLE = (UPLO, TRANS, DIAG, N, _matrix("a", "in", _NN, _before(), part="triangle"))
_TRIANGLE_SIDED = (SIDE, UPLO, TRANSA, DIAG, M, N, ALPHA,
                   _matrix("a", "in", _SIDED, _before(), part="triangle"))
_EIGEN = (_flag("jobz", "NV"), UPLO, N,
          _matrix("a", "inout", _NN, Need("before", ("a",), _NO_VECTORS),
                  Need("after", ("a",), Is("jobz", "V")), part="hermitian"),
          _spectrum("w", "out", "n", _after("a")), INFO)


def _symm(part: str) -> tuple[Argument, ...]:
    return (SIDE, UPLO, M, N, ALPHA, _matrix("a", "in", _SIDED, _before("alpha", "b"), part=part),
            _matrix("b", "in", _MN, _before("alpha", "a")), BETA,
            _matrix("c", "inout", _MN, _before("beta")))


_RANK_K = (_matrix("a", "in", _NK, _before("alpha", "a")),)
_RANK_2K = (_matrix("a", "in", _NK, _before("alpha", "b")),
            _matrix("b", "in", _NK, _before("alpha", "a")))
_SYMMETRIC_HEAD = (UPLO, _flag("trans", "NTC", "NT"), N, K)
_HERMITIAN_HEAD = (UPLO, _flag("trans", "NC"), N, K)
_SYMMETRIC_TAIL = (BETA, _matrix("c", "inout", _NN, _before("beta"), part="triangle"))
_HERMITIAN_TAIL = (_factor("beta", real=True),
                   _matrix("c", "inout", _NN, _before("beta"), part="hermitian"))

RULES: tuple[Rule, ...] = (
    _blas("dotc", "result = x^H y", "axpy", *_DOT),
    _complex_blas("dotu", "result = x^T y", "axpy", *_DOT),
    _blas("nrm2", "result = the Euclidean norm of x", "axpy dotc",
          N, _vector("x", "in", "n", "any", _before("x")),
          _result("result", _after("x"), real=True)),
    _blas("asum", "result = the sum of abs(Re x) + abs(Im x)", "",
          N, _vector("x", "in", "n", "positive", _before("x")), _result("result", real=True)),
    _blas("axpy", "y = alpha x + y", "dotc",
          N, ALPHA, _vector("x", "in", "n", "any", _before("alpha")),
          _vector("y", "inout", "n", "any")),
    _blas("scal", "x = alpha x", "axpy dotc", N, ALPHA, _SCALED),
    _complex_blas("rscal", "x = alpha x, for a real alpha", "axpy dotc",
                  N, _factor("alpha", real=True), _SCALED),
    _blas("copy", "y = x", "axpy dotc",
          N, _vector("x", "in", "n", "any"), _vector("y", "out", "n", "any")),

    _blas("gemv", "y = alpha op(A) x + beta y", _PRODUCTS,
          TRANS, M, N, ALPHA, _matrix("a", "in", _MN, _before("alpha", "x")),
          _vector("x", "in", _op("trans", "m", "n")[1], "nonzero", _before("alpha", "a")), BETA,
          _vector("y", "inout", _op("trans", "m", "n")[0], "nonzero", _before("beta"))),
    _blas("gerc", "A = alpha x y^H + A", _PRODUCTS, *_GER),
    _complex_blas("geru", "A = alpha x y^T + A", _PRODUCTS, *_GER),
    _blas("hemv", "y = alpha A x + beta y, for a Hermitian A", _SYMMETRIC,
          UPLO, N, ALPHA, _matrix("a", "in", _NN, _before("alpha", "x"), part="hermitian"),
          _vector("x", "in", "n", "nonzero", _before("alpha", "a")), BETA,
          _vector("y", "inout", "n", "nonzero", _before("beta"))),
    _blas("trmv", "x = op(A) x, for a triangular A", _TRIANGULAR,
          *_TRIANGLE, _vector("x", "inout", "n", "nonzero", _before("a"))),
    _blas("trsv", "x = op(A)^-1 x, for a triangular A", _TRIANGULAR,
          *_TRIANGLE, _vector("x", "inout", "n", "nonzero", _after("a"))),

    _blas("gemm", "C = alpha op(A) op(B) + beta C", _PRODUCTS,
          TRANSA, TRANSB, M, N, K, ALPHA,
          _matrix("a", "in", _op("transa", "m", "k"), _before("alpha", "b")),
          _matrix("b", "in", _op("transb", "k", "n"), _before("alpha", "a")), BETA,
          _matrix("c", "inout", _MN, _before("beta"))),
    _blas("symm", "C = alpha A B + beta C, or with B A, for a symmetric A", _SYMMETRIC,
          *_symm("triangle")),
    _complex_blas("hemm", "C = alpha A B + beta C, or with B A, for a Hermitian A", _SYMMETRIC,
                  *_symm("hermitian")),
    _blas("syrk", "C = alpha op(A) op(A)^T + beta C", _SYMMETRIC,
          *_SYMMETRIC_HEAD, ALPHA, *_RANK_K, *_SYMMETRIC_TAIL),
    _complex_blas("herk", "C = alpha op(A) op(A)^H + beta C", _SYMMETRIC,
                  *_HERMITIAN_HEAD, _factor("alpha", real=True), *_RANK_K, *_HERMITIAN_TAIL),
    _blas("syr2k", "C = alpha op(A) op(B)^T + its transpose + beta C", _SYMMETRIC,
          *_SYMMETRIC_HEAD, ALPHA, *_RANK_2K, *_SYMMETRIC_TAIL),
    _complex_blas("her2k", "C = alpha op(A) op(B)^H + its adjoint + beta C", _SYMMETRIC,
                  *_HERMITIAN_HEAD, ALPHA, *_RANK_2K, *_HERMITIAN_TAIL),
    _blas("trmm", "B = alpha op(A) B, or alpha B op(A), for a triangular A", _TRIANGULAR,
          *_TRIANGLE_SIDED, _matrix("b", "inout", _MN, _before("alpha", "a"))),
    _blas("trsm", "B = alpha op(A)^-1 B, or alpha B op(A)^-1, for a triangular A", _TRIANGULAR,
          *_TRIANGLE_SIDED, _matrix("b", "inout", _MN, _before("alpha"), _after("a"))),
    _own("transpose", "B = A^T", "",
         M, N, _matrix("a", "in", _MN), _matrix("b", "out", ("n", "m"))),
    _own("gram", "C = A op(A) for side L, or op(A) A: a rank-k update into both triangles",
         _SYMMETRIC, SIDE, _flag("trans", "TC"), M, N, _matrix("a", "in", _MN, _before("a")),
         _matrix("c", "out", _SIDED)),

    _lapack("potrf", "A = its Cholesky factor", f"{_TRIANGULAR} {_SYMMETRIC}",
            UPLO, N, _matrix("a", "inout", _NN, _after(), part="hermitian"), INFO),
    _own("chol", "A = its Cholesky factor, with zeros in the other triangle",
         f"potrf {_TRIANGULAR} {_SYMMETRIC}",
         UPLO, N, _matrix("a", "inout", _NN, _after(), part="hermitian")),
    _lapack("potrs", "B = (L L^H)^-1 B, or (U^H U)^-1 B, with the factor in A", _TRIANGULAR,
            UPLO, N, NRHS, _matrix("a", "in", _NN, _before(), part="triangle"), _SOLUTION, INFO),
    _own("posolve", "B = A^-1 B, or B A^-1, with the Cholesky factor of A kept in l",
         f"potrf {_TRIANGULAR} {_SYMMETRIC}",
         SIDE, UPLO, M, N, _matrix("a", "in", _SIDED, part="hermitian"),
         _matrix("l", "kept", _SIDED, _after(), part="triangle"),
         _matrix("b", "inout", _MN, _after("a"))),
    _lapack("trtrs", "B = op(A)^-1 B, for a triangular A", _TRIANGULAR,
            *_TRIANGLE[:4], NRHS, _TRIANGLE[4], _SOLUTION, INFO),
    _lapack("getrf", "A = its LU factors", _TRIANGULAR,
            M, N, _matrix("a", "inout", _MN, _after()), _pivots("kept", _THIN), INFO),
    _lapack("getrs", "B = op(P L U)^-1 B, with the factors in A", _TRIANGULAR,
            TRANS, N, NRHS, _matrix("a", "in", _NN, _before()), _pivots("in"), _SOLUTION, INFO),
    _lapack("gesv", "B = A^-1 B, and A = its LU factors", f"getrf getrs {_TRIANGULAR}",
            N, NRHS, _matrix("a", "inout", _NN, _after()), _pivots("kept"), _SOLUTION, INFO),
    _lapack("getri", "A = (P L U)^-1, with the factors in A", _TRIANGULAR,
            N, _matrix("a", "inout", _NN, _before(), _after()), _pivots("in"), INFO),
    _own("inv", "A = A^-1", f"getrf getri {_PRODUCTS}",
         N, _matrix("a", "inout", _NN, _after())),
    _own("det", "result = det A, singular or not", f"getrf getri gesdd dotu {_PRODUCTS}",
         N, _matrix("a", "in", _NN, _before("a")), *_LU, _result("result")),
    _own("slogdet", "det A = sign exp(logabs)", f"getrf getri dotu {_PRODUCTS}",
         N, _matrix("a", "in", _NN), *_LU, _result("sign"), _result("logabs", real=True)),
    _own("qr", "A = Q R, thin", f"geqrf ungqr nrm2 {_TRIANGULAR} {_SYMMETRIC}",
         M, N, _matrix("a", "in", _MN), _matrix("q", "out", ("m", _THIN), _after("a")),
         _matrix("r", "out", (_THIN, "n"), _after("a"))),
    _lapack("heev", "w = the eigenvalues of a Hermitian A, and A = its eigenvectors",
            f"nrm2 {_TRIANGULAR} {_SYMMETRIC}", *_EIGEN),
    _lapack("heevd", "the same as heev, by divide and conquer",
            f"nrm2 {_TRIANGULAR} {_SYMMETRIC}", *_EIGEN),
    _lapack("gesdd", "A = U diag(s) VT, thin; jobz A needs a square matrix", f"nrm2 {_PRODUCTS}",
            _flag("jobz", "NSA"), M, N,
            _matrix("a", "consumed", _MN, Need("before", ("a",), _NO_VECTORS)),
            _spectrum("s", "out", _THIN, _after("a")),
            _matrix("u", "out", (When(_NO_VECTORS, 0, "m"), _THIN_OR_NONE), _after("a")),
            _matrix("vt", "out", (_THIN_OR_NONE, When(_NO_VECTORS, 0, "n")), _after("a")), INFO),
    _rule("hefun", _named("syfun", "hefun"), None,
          "F = V function(w) V^H, for a Hermitian A = V diag(w) V^H",
          f"heevd {_TRIANGULAR} {_SYMMETRIC}",
          Argument("function", "function"), UPLO, N, _matrix("a", "in", _NN, part="hermitian"),
          _matrix("v", "kept", _NN, _after("a")), _spectrum("w", "kept", "n", _after("a")),
          _matrix("f", "out", _NN)),
)
# fmt: on

RULE_OF = {rule.family: rule for rule in RULES}
