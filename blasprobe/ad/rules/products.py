"""Products of vectors and matrices, through the runtime's rules.

The rules see each matrix as its transpose, so that row-major ones go to BLAS as they are.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from blasprobe.ad.errors import bad_shape
from blasprobe.ad.rules.shapes import reshaped
from blasprobe.ad.rules.steps import record_outputs
from blasprobe.ad.runtime.array_runner import broadcast_stacks, runner_of
from blasprobe.ad.runtime.native import PRECISION_OF, TRANSPOSED, bind
from blasprobe.ad.tracing.dispatch import handles, named
from blasprobe.ad.tracing.operands import axis_of, in_one_precision, operand, split, split_factors
from blasprobe.ad.tracing.tape import Array, Slot
from blasprobe.ad.tracing.tracer import Tracer, record
from blasprobe.ad_runtime import MODES

_LONG = 4096


class _Rule:
    def __init__(self, family: str, dtype: Any) -> None:
        self.primal, self.jvp, self.vjp = (bind(family, dtype, mode, TRANSPOSED) for mode in MODES)
        self.zero = np.zeros((), dtype)
        self.one = np.ones((), dtype)


_rule = functools.cache(_Rule)


def _mismatch(what: str, a: Any, b: Any) -> Exception:
    return bad_shape(f"{what}: shapes {np.shape(a)} and {np.shape(b)} do not fit")


def _push_dot(rule: Any, x: Array, dx: Any, y: Array, dy: Any) -> Array:
    slope = np.empty((), x.dtype)
    rule.jvp(len(x), x, dx and dx.tangent, y, dy and dy.tangent, slope)
    return slope


def _pull_dot(out: Slot, rule: Any, x: Array, dx: Any, y: Array, dy: Any) -> None:
    if len(x) >= _LONG and not (dx and dy):  # a first term needs no zeros to be added to
        slot, other = (dx, y) if dx else (dy, x)
        if slot.total is None and rule is _rule("dotc", x.dtype):
            seed = out.total.conjugate() if dx else out.total
            slot.add(np.multiply(other, seed, other if slot.tape.may_use_up(other) else None))
            return
    rule.vjp(len(x), x, dx and dx.buffer(), y, dy and dy.buffer(), out.total)


def _dot(x: Array, dx: Slot | None, y: Array, dy: Slot | None, conjugated: bool) -> Any:
    rule = _rule("dotc" if conjugated or x.dtype.kind == "f" else "dotu", x.dtype)
    result = np.empty((), x.dtype)
    rule.primal(len(x), x, y, result)
    return record(result[()], _push_dot, _pull_dot, dx, dy, saved=(rule, x, dx, y, dy))


@handles(np.vdot)
def vdot(a: Any, b: Any) -> Any:
    a, b = in_one_precision(a, b)
    if a.size != b.size:
        raise _mismatch("vdot", a, b)
    x, dx, y, dy = split_factors(*(x if x.ndim == 1 else reshaped(x, -1) for x in (a, b)))
    return _dot(x, dx, y, dy, conjugated=True)


def _as_stored(a: Array) -> tuple[Array, str]:
    """A column-major matrix as its transpose, with the flag that undoes that."""
    strides = a.strides
    return (a.swapaxes(-1, -2), "T") if 0 < strides[-2] < strides[-1] else (a, "N")


def _tangent(slot: Slot | None, trans: str) -> Array:
    return slot and (slot.tangent if trans == "N" else slot.tangent.swapaxes(-1, -2))


def _adjoint(slot: Slot, trans: str) -> Array:
    if trans == "N":
        return slot.buffer()
    return slot.buffer("F" if len(slot.shape) == 2 else "C").swapaxes(-1, -2)


def _push_gemv(rule: Any, head: Any, stored: str, a: Array, da: Any, x: Array, dx: Any) -> Array:
    dy = np.zeros((*a.shape[:-2], head[1 if head[0] == "N" else 2]), a.dtype)
    rule.jvp(*head, None, a, _tangent(da, stored), x, dx and dx.tangent, rule.zero, None, None, dy)
    return dy


def _pull_gemv(
    out: Slot, rule: Any, head: Any, stored: str, a: Array, da: Any, x: Array, dx: Any
) -> None:
    of_a = da and _adjoint(da, stored)
    rule.vjp(*head, None, a, of_a, x, dx and dx.buffer(), rule.one, None, None, out.buffer())


def _gemv(a: Array, da: Slot | None, x: Array, dx: Slot | None, on_left: bool) -> Any:
    """a @ x, or x @ a."""
    rule = _rule("gemv", a.dtype)
    result = np.zeros(a.shape[:-1] if on_left else a.shape[:-2] + a.shape[-1:], a.dtype)
    a, stored = _as_stored(a)
    shape = a.shape
    head = ("N" if on_left == (stored == "T") else "T", shape[-1], shape[-2], rule.one)
    rule.primal(*head, a, x, rule.zero, result)
    return record(result, _push_gemv, _pull_gemv, da, dx, saved=(rule, head, stored, a, da, x, dx))


def _push_gemm(rule: Any, head: Any, x: Array, dx: Any, y: Array, dy: Any) -> Array:
    dc = np.empty((*broadcast_stacks(x.shape[:-2], y.shape[:-2]), head[3], head[2]), x.dtype)
    rule.jvp(
        *head, None, y, _tangent(dy, head[0]), x, _tangent(dx, head[1]), rule.zero, None, None, dc
    )
    return dc


def _pull_gemm(out: Slot, rule: Any, head: Any, x: Array, dx: Any, y: Array, dy: Any) -> None:
    of_y = dy and _adjoint(dy, head[0])
    of_x = dx and _adjoint(dx, head[1])
    rule.vjp(*head, None, y, of_y, x, of_x, rule.one, None, None, out.buffer())


def gemm(x: Array, dx: Slot | None, y: Array, dy: Slot | None) -> Any:
    """x @ y for matrices or stacks of one type, of which any constant is held already."""
    rule = _rule("gemm", x.dtype)
    left = x.shape
    right = y.shape
    shape: tuple[int, ...] = (left[-2], right[-1])
    if len(left) + len(right) > 4:
        shape = broadcast_stacks(left[:-2], right[:-2]) + shape
    x, x_stored = _as_stored(x)
    y, y_stored = _as_stored(y)
    head = (y_stored, x_stored, right[-1], left[-2], left[-1], rule.one)
    result = np.empty(shape, x.dtype)
    rule.primal(*head, y, x, rule.zero, result)
    return record(result, _push_gemm, _pull_gemm, dx, dy, saved=(rule, head, x, dx, y, dy))


def _transposition_between(da: Slot, db: Slot) -> str | None:
    """T or C, if the second is known to be that transposition of the first."""
    first = da.origin or (da, False, False)
    second = db.origin or (db, False, False)
    if first[0] is not second[0] or first[1] == second[1]:
        return None
    return "T" if first[2] == second[2] else "C"


def _gram(x: Array, dx: Slot, trans: str, on_left: bool) -> Any:
    """x times its transposition, as a rank-k update."""
    m, n = x.shape
    side, mirrored = ("L", "R") if on_left else ("R", "L")
    if x.flags.fnc:
        update = runner_of("gram", x.dtype, "F", side=side, trans=trans, m=m, n=n)
    else:
        update = runner_of("gram", x.dtype, "T", side=mirrored, trans=trans, m=n, n=m)
    return record_outputs(update, (x,), (dx,), update.primal(x), ["c"])[0]


@handles(np.matmul, *named(np.linalg, "matmul"))
def matmul(a: Any, b: Any) -> Any:
    x, dx, y, dy = split_factors(a, b)
    if not (type(x) is type(y) is np.ndarray and x.dtype is y.dtype and x.dtype in PRECISION_OF):
        given = (Tracer(x, dx) if dx else x, Tracer(y, dy) if dy else y)
        (x, dx), (y, dy) = map(split, in_one_precision(*given))
    left = x.shape
    right = y.shape
    if not left or not right or left[-1] != right[-2 if len(right) > 1 else 0]:
        raise _mismatch("matmul", x, y)
    if len(right) == 1:
        return _dot(x, dx, y, dy, False) if len(left) == 1 else _gemv(x, dx, y, dy, True)
    if len(left) == 1:
        return _gemv(y, dy, x, dx, False)
    if len(right) == 2 and len(left) > 2:  # one large product
        rows = reshaped(Tracer(x, dx) if dx else x, (math.prod(left[:-1]), left[-1]))
        return reshaped(
            gemm(rows.value if dx else rows, dx and rows.slot, y, dy), left[:-1] + right[1:]
        )
    is_related = dx and dy and (dx.origin or dy.origin) and len(right) == 2
    if is_related and dx and dy and (trans := _transposition_between(dx, dy)):
        on_left = dx.origin is None or dy.origin is not None  # whichever is nearer the source
        return _gram(x, dx, trans, True) if on_left else _gram(y, dy, trans, False)
    return gemm(x, dx, y, dy)


def as_matrices(a: Any, other: Any, axes: Sequence[int], shape: Any) -> tuple[Array, Slot | None]:
    """One factor, transposed and reshaped for `gemm`."""
    if type(a) is Tracer:
        a = a if list(axes) == sorted(axes) else a.transpose(axes)
        a = a if a.shape == shape else reshaped(a, shape)
        return a.value, a.slot
    if type(other) is Tracer:
        return other.slot.tape.hold_arranged(np.asarray(a), axes, shape), None
    return a.transpose(axes).reshape(shape), None


@handles(np.tensordot, *named(np.linalg, "tensordot"))
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = in_one_precision(a, b)
    pair = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    of_a, of_b = (
        [axis_of(axis, x.ndim) for axis in (each if np.iterable(each) else [each])]
        for x, each in zip((a, b), pair, strict=True)
    )
    summed = [a.shape[axis] for axis in of_a]
    if summed != [b.shape[axis] for axis in of_b]:
        raise _mismatch("tensordot", a, b)
    down = [axis for axis in range(a.ndim) if axis not in of_a]
    across = [axis for axis in range(b.ndim) if axis not in of_b]
    rows = [a.shape[axis] for axis in down]
    columns = [b.shape[axis] for axis in across]
    k = math.prod(summed)
    left = as_matrices(a, b, down + of_a, (math.prod(rows), k))
    right = as_matrices(b, a, of_b + across, (k, math.prod(columns)))
    return reshaped(gemm(*left, *right), rows + columns)


@handles(np.dot)
def dot(a: Any, b: Any) -> Any:
    a, b = in_one_precision(a, b)
    if not a.shape or not b.shape:
        return a * b
    return matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))


@handles(np.inner)
def inner(a: Any, b: Any) -> Any:
    a, b = in_one_precision(a, b)
    return dot(a, b) if a.ndim == 0 or b.ndim < 2 else tensordot(a, b, (-1, -1))


@handles(np.outer, *named(np.linalg, "outer"))
def outer(a: Any, b: Any) -> Any:
    a, b = in_one_precision(a, b)
    return gemm(*split_factors(reshaped(a, (a.size, 1)), reshaped(b, (1, b.size))))


@handles(*named(np, "vecdot"), *named(np.linalg, "vecdot"))
def vecdot(x1: Any, x2: Any, *, axis: int = -1) -> Any:
    a, b = (np.moveaxis(x, axis, -1) for x in in_one_precision(x1, x2))
    if a.shape[-1] != b.shape[-1]:
        raise _mismatch("vecdot", a, b)
    return (a.conj() * b).sum(-1)


handles(*named(np, "matvec"))(lambda a, x: matmul(a, operand(x)[..., None]).sum(-1))
handles(*named(np, "vecmat"))(lambda x, a: matmul(operand(x).conj()[..., None, :], a).sum(-2))


@handles(np.kron)
def kron(a: Any, b: Any) -> Any:
    a, b = in_one_precision(a, b)
    ndim = max(a.ndim, b.ndim)
    left = (1,) * (ndim - a.ndim) + a.shape
    right = (1,) * (ndim - b.ndim) + b.shape
    interleaved = [axis + half for axis in range(ndim) for half in (0, ndim)]
    blocks = outer(a, b).reshape(left + right).transpose(interleaved)
    return blocks.reshape([m * n for m, n in zip(left, right, strict=True)])


@handles(np.linalg.multi_dot, sequence=True)
def multi_dot(arrays: Sequence[Any]) -> Any:
    """A chain of products, in which the largest inner size always goes first."""
    factors = in_one_precision(*arrays)
    if len(factors) < 2 or any(x.ndim != 2 for x in factors[1:-1]):
        raise bad_shape("multi_dot needs two factors or more, with matrices between the ends")
    factors = list(factors)
    while len(factors) > 1:
        at = max(range(len(factors) - 1), key=lambda i: factors[i].shape[-1:])
        factors[at : at + 2] = [dot(factors[at], factors[at + 1])]
    return factors[0]
