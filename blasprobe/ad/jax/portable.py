"""Each operation's value by JAX's own functions, for a program that cannot call the runtime.

Only when a program is lowered is it known to be for export, or for other devices.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import jax.numpy as jnp
import jax.scipy.linalg
from jax.lax import linalg as lax

from blasprobe.ad.frameworks.host import Array, adjoint
from blasprobe.ad.jax import ffi
from blasprobe.ad.runtime.operation import NativeCall, Operation

Outputs = dict[str, Array]


def value(call: NativeCall, inputs: Sequence[Array]) -> list[Array]:
    """The call's results, with zeros for the factors that only a native derivative reads."""
    operation, stack = call.operation, call.stack_shape(x.shape for x in inputs)
    pairs = zip(inputs, call.arguments, strict=True)
    spread = (jnp.broadcast_to(x, stack + port.shape) for x, port in pairs)
    found = VALUES[operation.family](operation, *spread)
    return [
        found[name] if name in found else jnp.zeros_like(ffi.abstract(port, stack))
        for name, port in operation.outputs.items()
    ]


def _chol(operation: Operation, a: Array) -> Outputs:
    if operation["uplo"] == "L":
        return {"a_out": lax.cholesky(a, symmetrize_input=False)}
    return {"a_out": lax.cholesky(a.mT, symmetrize_input=False).mT}


def _solved(operation: Operation, a: Array, b: Array, trans: str, unit: bool = False) -> Array:
    lower, flags = (
        operation["uplo"] == "L",
        {"transpose_a": trans != "N", "conjugate_a": trans == "C"},
    )
    return lax.triangular_solve(a, b, left_side=True, lower=lower, unit_diagonal=unit, **flags)


def _trtrs(operation: Operation, a: Array, b: Array) -> Outputs:
    return {"b_out": _solved(operation, a, b, operation["trans"], operation["diag"] == "U")}


def _potrs(operation: Operation, a: Array, b: Array) -> Outputs:
    first, second = "NC" if operation["uplo"] == "L" else "CN"
    return {"b_out": _solved(operation, a, _solved(operation, a, b, first), second)}


def _heevd(operation: Operation, a: Array) -> Outputs:
    v, w = lax.eigh(a, lower=operation["uplo"] == "L", symmetrize_input=False)
    return {"a_out": v, "w": w}


def _gesdd(operation: Operation, a: Array) -> Outputs:
    if operation["jobz"] == "N":
        return {"s": lax.svd(a, compute_uv=False)}
    return _named("u s vt", lax.svd(a, full_matrices=operation["jobz"] == "A"))


def _geev(_: Operation, a: Array) -> Outputs:
    w = jnp.linalg.eigvals(a)
    return {"w": w, "wr": w.real, "wi": w.imag}


def _least_squares(a: Array, rcond: Array, b: Array | None = None) -> Outputs:
    u, s, vt = lax.svd(a, full_matrices=False)
    scales = jnp.where(s > rcond[..., None] * s[..., :1], 1 / s, 0)[..., None]
    projected = adjoint(u) if b is None else jnp.matmul(adjoint(u), b, precision="highest")
    x = jnp.matmul(adjoint(vt), scales * projected, precision="highest")
    return {"u": u, "s": s, "vt": vt, "x": x}


def _named(names: str, arrays: Sequence[Array]) -> Outputs:
    return dict(zip(names.split(), arrays, strict=True))


# `hefun` is missing: its formula needs a matrix logarithm, which JAX lacks.
VALUES: dict[str, Callable[..., Outputs]] = {
    "chol": _chol,
    "trtrs": _trtrs,
    "potrs": _potrs,
    "solve": lambda _, a, b: {"b_out": jnp.linalg.solve(a, b)},
    "inv": lambda _, a: {"a_out": jnp.linalg.inv(a)},
    "det": lambda _, a: {"result": jnp.linalg.det(a)},
    "slogdet": lambda _, a: _named("sign logabs", jnp.linalg.slogdet(a)),
    "qr": lambda _, a: _named("q r", lax.qr(a, full_matrices=False)),
    "heevd": _heevd,
    "gesdd": _gesdd,
    "eig": lambda _, a: _named("w vr", lax.eig(a, compute_left_eigenvectors=False)),
    "geev": _geev,
    "cgeev": _geev,
    "pinv": lambda _, a, rcond: _least_squares(a, rcond),
    "lstsq": lambda _, a, b, rcond: _least_squares(a, rcond, b),
    "expm": lambda _, a: {"f": jax.scipy.linalg.expm(a)},
}
