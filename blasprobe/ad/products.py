"""Products of vectors and matrices, through the runtime's rules."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from blasprobe.ad.errors import bad_shape
from blasprobe.ad.layout import (
    adjoint_as,
    flat,
    in_one_precision,
    is_row_major,
    order_of,
    stored,
    stored_as,
    tangent_as,
)
from blasprobe.ad.native import rules
from blasprobe.ad.shapes import over_stacks
from blasprobe.ad.tape import Array, Slot
from blasprobe.ad.tracer import Tracer, handles, record, split_factors


def _mismatch(what: str, a: Any, b: Any) -> Exception:
    return bad_shape(f"{what}: shapes {np.shape(a)} and {np.shape(b)} do not fit")


def _dot(a: Any, b: Any, conjugated: bool) -> Any:
    first, dx, second, dy = split_factors(a, b)
    order = order_of(first) if first.shape == second.shape else "C"
    x = flat(first, order)
    y = flat(second, order)
    if len(x) != len(y):
        raise _mismatch("dot", a, b)
    native = rules[x.dtype]
    result = np.empty(1, x.dtype)
    conjugated = conjugated or x.dtype.kind == "f"
    (native.dotc if conjugated else native.dotu)(n=len(x), x=x, y=y, result=result)

    def push() -> Array:
        slope = np.empty_like(result)
        of_x = flat(dx.tangent, order) if dx else None
        of_y = flat(dy.tangent, order) if dy else None
        jvp = native.dotc_jvp if conjugated else native.dotu_jvp
        jvp(n=len(x), x=x, dx=of_x, y=y, dy=of_y, dresult=slope)
        return slope[0]

    def pull(out: Slot) -> None:
        of_x = flat(dx.buffer(order), order) if dx else None
        of_y = flat(dy.buffer(order), order) if dy else None
        vjp = native.dotc_vjp if conjugated else native.dotu_vjp
        vjp(n=len(x), x=x, dx=of_x, y=y, dy=of_y, dresult=out.buffer())

    return record(result[0], push, pull, dx, dy)


@handles(np.vdot)
def vdot(a: Any, b: Any) -> Any:
    a, b = in_one_precision(a, b)
    return _dot(a, b, conjugated=True)


def _gemm(a: Any, b: Any) -> Any:
    x, dx, y, dy = split_factors(a, b)
    native = rules[x.dtype]
    left, left_flipped = stored(x)
    right, right_flipped = stored(y)

    def operands(flipped: bool, of_left: Array = None, of_right: Array = None) -> dict[str, Any]:
        """For a row-major result, BLAS computes its transpose: y^T x^T."""
        sides = [(left, left_flipped, of_left), (right, right_flipped, of_right)]
        named = {"m": y.shape[1], "n": len(x)} if flipped else {"m": len(x), "n": y.shape[1]}
        for name, (matrix, transposed, shadow) in zip(
            "ba" if flipped else "ab", sides, strict=True
        ):
            named |= {name: matrix, f"trans{name}": "N" if transposed == flipped else "T"}
            if shadow is not None:
                named[f"d{name}"] = shadow
        return named | {"k": len(y), "alpha": native.one}

    flipped = left_flipped or (right_flipped and y.shape[1] > 1)
    result = np.empty((len(x), y.shape[1]), x.dtype, "C" if flipped else "F")
    native.gemm(**operands(flipped), beta=native.zero, c=result.T if flipped else result)
    shape = result.shape

    def push() -> Array:
        tangent = np.empty(shape, x.dtype, "C" if flipped else "F")
        named = operands(flipped, tangent_as(dx, left_flipped), tangent_as(dy, right_flipped))
        native.gemm_jvp(**named, beta=native.zero, dc=tangent.T if flipped else tangent)
        return tangent

    def pull(out: Slot) -> None:
        seed, seed_flipped = stored(out.total)  # with beta = 1 it is only read
        of_left = adjoint_as(dx, left_flipped)
        named = operands(seed_flipped, of_left, adjoint_as(dy, right_flipped))
        native.gemm_vjp(**named, beta=native.one, dc=seed)

    return record(result, push, pull, dx, dy)


def _transposition_between(a: Any, b: Any) -> str | None:
    """T or C, if `b` is known to be that transposition of `a`."""
    if type(a) is not Tracer or type(b) is not Tracer or not (a.origin or b.origin):
        return None
    first = a.origin or (a.slot, False, False)
    second = b.origin or (b.slot, False, False)
    if first[0] is not second[0] or first[1] == second[1]:
        return None
    return "T" if first[2] == second[2] else "C"


def _gram(a: Tracer, b: Tracer, trans: str) -> Any:
    """a @ b as a rank-k update. Its derivative goes through whichever is nearer the source."""
    on_left = a.origin is None or b.origin is not None
    source = a if on_left else b
    dx = source.slot
    x, flipped = stored(source.value)
    native = rules[x.dtype]
    side = "L" if on_left != flipped else "R"
    m, n = x.shape
    shape = (m, m) if side == "L" else (n, n)
    result = np.empty(shape, x.dtype, "F")
    native.gram(side=side, trans=trans, m=m, n=n, a=x, c=result)

    def push() -> Array:
        tangent = np.empty(shape, x.dtype, "F")
        da = stored_as(dx.tangent, flipped)
        native.gram_jvp(side=side, trans=trans, m=m, n=n, a=x, da=da, dc=tangent)
        return tangent.T if flipped else tangent

    def pull(out: Slot) -> None:
        # Only dc + op(dc) counts, so without conjugation either orientation will do.
        dc = adjoint_as(out, is_row_major(out.total) if trans == "T" else flipped)
        native.gram_vjp(side=side, trans=trans, m=m, n=n, a=x, da=adjoint_as(dx, flipped), dc=dc)

    return record(result.T if flipped else result, push, pull, a.slot, b.slot)


@handles(np.matmul)
def matmul(a: Any, b: Any) -> Any:
    a, b = in_one_precision(a, b)
    left = a.shape
    right = b.shape
    if not left or not right or left[-1] != right[-2 if len(right) > 1 else 0]:
        raise _mismatch("matmul", a, b)
    if len(left) == len(right) == 2:
        trans = _transposition_between(a, b)
        return _gram(a, b, trans) if trans else _gemm(a, b)
    if len(left) == len(right) == 1:
        return _dot(a, b, conjugated=False)
    if len(right) == 1:
        return matmul(a, b.reshape(right[0], 1)).reshape(left[:-1])
    if len(left) == 1:
        return matmul(a.reshape(1, left[0]), b).reshape(right[:-2] + right[-1:])
    if len(right) == 2:
        return _gemm(a.reshape(math.prod(left[:-1]), left[-1]), b).reshape(left[:-1] + right[-1:])
    return over_stacks(_gemm, a, b)


@handles(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = in_one_precision(a, b)
    pair = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    of_a, of_b = (np.atleast_1d(each).astype(int).tolist() for each in pair)
    summed = [a.shape[axis] for axis in of_a]
    if summed != [b.shape[axis] for axis in of_b]:
        raise _mismatch("tensordot", a, b)
    a = np.moveaxis(a, of_a, range(-len(of_a), 0))
    b = np.moveaxis(b, of_b, range(len(of_b)))
    rows = a.shape[: a.ndim - len(of_a)]
    columns = b.shape[len(of_b) :]
    k = math.prod(summed)
    product = _gemm(a.reshape(math.prod(rows), k), b.reshape(k, math.prod(columns)))
    return product.reshape(rows + columns)


@handles(np.dot)
def dot(a: Any, b: Any) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return np.multiply(a, b)
    return matmul(a, b) if np.ndim(b) <= 2 else tensordot(a, b, (-1, -2))


@handles(np.inner)
def inner(a: Any, b: Any) -> Any:
    return dot(a, b) if np.ndim(a) == 0 or np.ndim(b) < 2 else tensordot(a, b, (-1, -1))


@handles(np.outer)
def outer(a: Any, b: Any) -> Any:
    a, b = in_one_precision(a, b)
    return _gemm(a.reshape(a.size, 1), b.reshape(1, b.size))


@handles(np.kron)
def kron(a: Any, b: Any) -> Any:
    a, b = in_one_precision(a, b)
    ndim = max(a.ndim, b.ndim)
    left = (1,) * (ndim - a.ndim) + a.shape
    right = (1,) * (ndim - b.ndim) + b.shape
    interleaved = [axis + half for axis in range(ndim) for half in (0, ndim)]
    blocks = outer(a, b).reshape(left + right).transpose(interleaved)
    return blocks.reshape([m * n for m, n in zip(left, right, strict=True)])


@handles(np.linalg.multi_dot)
def multi_dot(arrays: Sequence[Any]) -> Any:
    return functools.reduce(matmul, arrays)
