"""Each operation's tangent as a formula, which a framework differentiates for second derivatives.

The native rules give every first derivative; these agree with them wherever both are defined. They
are in terms of our own outputs, whose signs and phases are the backend's. See Giles, "Collected
matrix derivative results for forward and reverse mode algorithmic differentiation" (2008).
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping
from types import SimpleNamespace as Named

from blasprobe.ad.frameworks import functions, ties
from blasprobe.ad.frameworks.host import Array, Framework, adjoint
from blasprobe.ad.runtime.operation import Operation
from blasprobe.ad_runtime import MATRIX_FUNCTIONS

Tangents = dict[str, Array]


def tangents(
    host: Framework,
    operation: Operation,
    saved: Mapping[str, Array],
    seeds: Mapping[str, Array],
    cotangents: Mapping[str, Array] | None = None,
    judges_ties: bool = True,
) -> Tangents:
    """The tangent of each output. `seeds` has the tangent of each differentiable input.

    `cotangents`, if they are known, say which outputs the loss reads.
    """
    formula = getattr(_Formulas(host, operation), operation.family)
    found = dict(formula(Named(**saved), Named(**seeds)))
    return ties.spoil_near_ties(host, operation, saved, found, cotangents) if judges_ties else found


def _diagonal(a: Array) -> Array:
    return a.diagonal(0, -2, -1)


def _row(v: Array) -> Array:
    return v[..., None, :]


def _column(v: Array) -> Array:
    return v[..., None]


def _imaginary(x: Array) -> Array:
    """The imaginary part of x, times i."""
    return (x - x.conj()) / 2


class _Formulas:
    """A formula for each family. `x` holds the saved arrays, and `d` the inputs' tangents."""

    def __init__(self, host: Framework, operation: Operation) -> None:
        self.host, self.xp, self.operation = host, host.xp, operation

    def chol(self, x: Named, d: Named) -> Tangents:
        """dL = L halve(L^-1 dA L^-H)"""
        lower = self.operation["uplo"] == "L"
        factor = x.a_out if lower else adjoint(x.a_out)
        half = self.host.solve_triangular(factor, self._hermitian(d.a_in), True)
        whole = self.host.solve_triangular(factor, adjoint(half), True)
        tangent = factor @ (self.xp.tril(whole) + self.xp.tril(whole, -1)) / 2
        return {"a_out": tangent if lower else adjoint(tangent)}

    def potrs(self, x: Named, d: Named) -> Tangents:
        factor, moved = self._factor(x.a, d.a)
        if self.operation["uplo"] == "U":
            factor, moved = adjoint(factor), adjoint(moved)
        rhs = d.b_in - moved @ (adjoint(factor) @ x.b_out) - factor @ (adjoint(moved) @ x.b_out)
        half = self._solve_by_factor(factor, rhs, True)
        return {"b_out": self._solve_by_factor(adjoint(factor), half, False)}

    def trtrs(self, x: Named, d: Named) -> Tangents:
        trans, unit = self.operation["trans"], self.operation["diag"] == "U"
        a, moved = self._factor(x.a, d.a, unit)
        if trans != "N":
            a, moved = (a.mT, moved.mT) if trans == "T" else (adjoint(a), adjoint(moved))
        lower = (self.operation["uplo"] == "L") == (trans == "N")
        return {"b_out": self._solve_by_factor(a, d.b_in - moved @ x.b_out, lower, unit)}

    def solve(self, x: Named, d: Named) -> Tangents:
        return {"b_out": self.host.solve(x.a, d.b_in - d.a @ x.b_out)}

    def inv(self, x: Named, d: Named) -> Tangents:
        return {"a_out": -x.a_out @ d.a_in @ x.a_out}

    def det(self, x: Named, d: Named) -> Tangents:
        """det A trace(A^-1 dA) cancels near a singular matrix. But det is affine in each entry, so
        it is the mean over matrices whose two least singular values are moved up and down."""
        xp, host, n = self.xp, self.host, x.a.shape[-1]
        rows = self._scales(x.a, -1)
        columns = self._scales(x.a / rows, -2)
        a = x.a / rows / columns
        u, s, vt = functions.svd(host, host.constant(a))
        s = xp.where(s > 0, s, xp.finfo(s.dtype).eps * xp.where(s[..., :1] > 0, s[..., :1], 1))
        eye = xp.eye(n, dtype=s.dtype)
        change = adjoint(u) @ (a - host.constant(a)) @ adjoint(vt)
        db = adjoint(u) @ (d.a / rows / columns) @ adjoint(vt)
        step = 2 * s[..., -3:-2] if n > 2 else 4  # beyond the two values, which are at most 2
        signs = itertools.product((1, -1), repeat=min(n, 2))
        moves = [sum(sign * eye[-1 - at] for at, sign in enumerate(each)) for each in signs]
        b = xp.stack([eye * _row(s + step * move) + change for move in moves], -3)
        sign, size = functions.slogdet(host, b)
        size = size + xp.log(rows).sum(-2) + xp.log(columns).sum(-1)
        terms = sign * xp.exp(size) * self._relative_change(b, db[..., None, :, :])
        return {"result": functions.slogdet(host, u @ vt)[0] * terms.mean(-1)}

    def slogdet(self, x: Named, d: Named) -> Tangents:
        change = self._relative_change(x.a, d.a)
        return {"sign": x.sign * _imaginary(change), "logabs": change.real}

    def qr(self, x: Named, d: Named) -> Tangents:
        k = x.q.shape[-1]
        r = abs(self.host.constant(x.r[..., :k]))
        is_deficient = _row(_diagonal(r)) <= self._rounding(r, x.q.shape[-2], -2)
        da = d.a * self._nan_if(is_deficient, r[..., :1, :1])
        b = self.host.solve_triangular(x.r[..., :k].mT, da[..., :k].mT, True).mT
        c = adjoint(x.q) @ b
        folded = c + adjoint(c)
        dq = b - x.q @ (self.xp.triu(folded) + self.xp.triu(folded, 1)) / 2
        return {"q": dq, "r": adjoint(x.q) @ (d.a - dq @ x.r)}

    def heevd(self, x: Named, d: Named) -> Tangents:
        m = adjoint(x.a_out) @ self._hermitian(d.a_in) @ x.a_out
        return {"w": _diagonal(m).real, "a_out": x.a_out @ (m * self._inverse_gaps(x.w))}

    def gesdd(self, x: Named, d: Named) -> Tangents:
        k = x.s.shape[-1]
        u, v = x.u[..., :k], adjoint(x.vt)[..., :k]
        da = d.a_in
        p = adjoint(u) @ da @ v
        together = (p + adjoint(p)) / 2 * self._inverse_gaps(x.s)
        against = (p - adjoint(p)) / 2 / (_row(x.s) + _column(x.s))
        du, dv = u @ (together + against), v @ (together - against)
        if u.shape[-2] > k:
            du = self._pad(du + (da @ v - u @ p) / _row(x.s), x.u.shape[-1])
        if v.shape[-2] > k:
            dv = self._pad(dv + (adjoint(da) @ u - v @ adjoint(p)) / _row(x.s), x.vt.shape[-2])
        return {"s": _diagonal(p).real, "u": du, "vt": adjoint(dv)}

    def eig(self, x: Named, d: Named) -> Tangents:
        """Each vector keeps a norm of 1, and its largest entry stays real."""
        xp, v = self.xp, x.vr
        m = self.host.solve(v, self.host.cast(d.a, v.dtype) @ v)
        dv = v @ (m * self._inverse_gaps(x.w))
        size = xp.where(v.imag == 0, abs(v.real), 0)
        anchor = xp.cumsum(size == xp.amax(size, axis=-2, keepdims=True), -2) == 1
        anchor = anchor & (xp.cumsum(anchor, -2) == 1)
        turn = _imaginary((dv * anchor).sum(-2)) / (v * anchor).sum(-2)
        stretch = (v.conj() * dv).real.sum(-2)
        return {"w": _diagonal(m), "vr": dv - v * _row(stretch + turn)}

    def pinv(self, x: Named, d: Named) -> Tangents:
        return {"x": self._pseudo_inverse(x, x.x, d.a), "s": self._singular_values(x.a, d.a)}

    def lstsq(self, x: Named, d: Named) -> Tangents:
        inverse = functions.pinv(self.host, x.a, x.rcond)
        dx = self._pseudo_inverse(x, inverse, d.a) @ x.b + inverse @ d.b
        return {"x": dx, "s": self._singular_values(x.a, d.a)}

    def expm(self, x: Named, d: Named) -> Tangents:
        return {"f": self._frechet(lambda a: functions.expm(self.host, a), x.a, d.a, False)}

    def logm(self, x: Named, d: Named) -> Tangents:
        return {"f": self._frechet(lambda a: self.host("logm", a)["f"], x.a, d.a, True)}

    def sqrtm(self, x: Named, d: Named) -> Tangents:
        return {"f": self._frechet(lambda a: self.host("sqrtm", a)["f"], x.a, d.a, True)}

    def hefun(self, x: Named, d: Named) -> Tangents:
        """The tangent through the function of a general matrix, which is smooth at ties."""
        kind, power, *_ = self.operation["function"]
        name, a, da = MATRIX_FUNCTIONS[kind], self._unfolded(x.a), self._hermitian(d.a)
        if self.operation.symmetrizes:  # its value is the triangle's, and its derivative is not
            whole = self._hermitian(x.a)
            a = whole + self.host.constant(a - whole)
        if name == "power":
            return {"f": self._frechet(lambda a: self._power(a, power), a, da, True)}
        general: Tangents = getattr(self, f"{name}m")(Named(a=a), Named(a=da))
        return general

    def _triangle(self, a: Array, strict: bool = False) -> Array:
        lower = self.operation["uplo"] == "L"
        return self.xp.tril(a, -int(strict)) if lower else self.xp.triu(a, int(strict))

    def _factor(self, a: Array, da: Array, strict: bool = False) -> tuple[Array, Array]:
        if self.operation.has_whole_factor:
            return a - self.host.constant(a) + self.host.constant(self._triangle(a)), da
        return self._triangle(a, strict), self._triangle(da, strict)

    def _solve_by_factor(self, a: Array, b: Array, lower: bool, unit: bool = False) -> Array:
        if self.operation.has_whole_factor:
            return functions.solve_triangular(self.host, a, b, lower, whole=True)
        return self.host.solve_triangular(a, b, lower, unit)

    def _unfolded(self, a: Array) -> Array:
        half = self._triangle(a) + self._triangle(a, strict=True)
        return (half + adjoint(half)) / 2

    def _hermitian(self, da: Array) -> Array:
        return (da + adjoint(da)) / 2 if self.operation.symmetrizes else self._unfolded(da)

    def _relative_change(self, a: Array, da: Array) -> Array:
        return (functions.inv(self.host, a).mT * da).sum((-2, -1))

    def _off_diagonal(self, a: Array) -> Array:
        return self.xp.tril(a, -1) + self.xp.triu(a, 1)

    def _is_off_diagonal(self, a: Array) -> Array:
        return self._off_diagonal(self.xp.ones_like(a.real)) > 0

    def _inverse_gaps(self, w: Array) -> Array:
        gaps = _row(w) - _column(w)
        return self._off_diagonal(1 / self.xp.where(self._is_off_diagonal(gaps), gaps, 1))

    def _largest(self, a: Array) -> Array:
        return self.xp.amax(abs(self.host.constant(a)), axis=(-2, -1), keepdims=True)

    def _scales(self, a: Array, axis: int) -> Array:
        """The largest magnitude in each row or column; for one of zeros, in the matrix; or 1."""
        own, overall = (
            self.xp.amax(abs(self.host.constant(a)), axis=axis, keepdims=True),
            self._largest(a),
        )
        return self.xp.where(own > 0, own, self.xp.where(overall > 0, overall, 1))

    def _rounding(self, sizes: Array, n: int, axis: int) -> Array:
        """What rounding may leave of a zero, in a matrix of order n with these along an axis."""
        largest = self.xp.amax(sizes, axis=axis, keepdims=True)
        return (8 + math.sqrt(n)) * self.xp.finfo(sizes.dtype).eps * largest

    def _nan_if(self, found: Array, like: Array) -> Array:
        """A factor for each matrix: 1, or NaN if any entry is found."""
        return self.xp.where(found.sum((-2, -1))[..., None, None] > 0, math.nan, like * 0 + 1)

    def _pad(self, a: Array, columns: int) -> Array:
        """A tangent with zeros for a full decomposition's extra vectors, which are constants."""
        zeros = self.xp.zeros_like(a[..., :1])
        extra = self.xp.broadcast_to(zeros, (*a.shape[:-1], columns - a.shape[-1]))
        return self.xp.concatenate([a, extra], axis=-1)

    def _singular_values(self, a: Array, da: Array) -> Array:
        u, _, vt = functions.svd(self.host, a)
        return (u.conj() * (da @ adjoint(vt))).real.sum(-2)

    def _pseudo_inverse(self, x: Named, inverse: Array, da: Array) -> Array:
        """Golub and Pereyra's tangent, to first order in the part of A that is dropped.

        That serves if the dropped values are rounding errors, or if none is kept. Else it is NaN.
        """
        s = _row(self.host.constant(x.s))
        dropped = s <= x.rcond[..., None, None] * s[..., :1]
        rounding = 10 * self._rounding(s, max(x.a.shape[-2:]), -1)
        da = da * self._nan_if(dropped & (s > rounding) & ~dropped[..., :1], rounding)
        rest = (x.a - x.a @ (inverse @ x.a)) * dropped[..., -1:]
        if da.shape[-2] < da.shape[-1]:  # no product is then larger than A
            return adjoint(_of_tall_inverse(*map(adjoint, (x.a, inverse, rest, da))))
        return _of_tall_inverse(x.a, inverse, rest, da)

    def _power(self, a: Array, power: float) -> Array:
        if not power.is_integer():
            return functions.expm(self.host, power * self.host("logm", a)["f"])
        base = functions.inv(self.host, a) if power < 0 else a
        return self.xp.linalg.matrix_power(base, abs(int(power))) if power else 0 * a

    def _frechet(self, f: Callable[[Array], Array], a: Array, da: Array, relative: bool) -> Array:
        """The corner of f([[A, dA], [0, A]]), with dA scaled so that it costs no accuracy."""
        xp, n = self.xp, a.shape[-1]

        def corner(a: Array, da: Array) -> Array:
            scale = self._largest(da) / self._largest(a) if relative else self._largest(da)
            scale = xp.where((scale > 0) & (scale < math.inf), scale, 1)
            rows = [xp.concatenate(row, axis=-1) for row in ([a, da / scale], [0 * a, a])]
            return f(xp.concatenate(rows, axis=-2))[..., :n, n:] * scale

        shape = xp.broadcast_shapes(a.shape, da.shape)
        return self.host.frechet(corner, xp.broadcast_to(a, shape), xp.broadcast_to(da, shape))


def _of_tall_inverse(a: Array, x: Array, rest: Array, da: Array) -> Array:
    left = x @ adjoint(x) @ (adjoint(da) + x @ da @ adjoint(rest))
    right = (adjoint(da) + adjoint(rest) @ da @ x) @ adjoint(x) @ x
    return left - left @ a @ x + right - x @ a @ right - x @ da @ x
