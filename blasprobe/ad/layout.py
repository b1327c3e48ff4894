"""NumPy's arrays as BLAS's operands. A row-major matrix is its own transpose, at no cost."""

from __future__ import annotations

from typing import Any

import numpy as np

from blasprobe.ad.errors import unsupported
from blasprobe.ad.native import copy_in, is_column_major, rules
from blasprobe.ad.tape import Array, Slot
from blasprobe.ad.tracer import Tracer


def in_blas_type(a: Any) -> Any:
    """An array or a tracer, in the BLAS type that NumPy would compute in."""
    return a if type(a) in _ARRAYS and a.dtype in rules else in_one_precision(a, a)[0]


def in_one_precision(a: Any, b: Any) -> tuple[Any, Any]:
    """The same for two operands."""
    if type(a) in _ARRAYS and type(b) in _ARRAYS and a.dtype is b.dtype and a.dtype in rules:
        return a, b
    a = a if type(a) is Tracer else np.asarray(a)
    b = b if type(b) is Tracer else np.asarray(b)
    dtype = np.result_type(a.dtype, b.dtype)
    dtype = np.dtype(float) if dtype.kind in "biu" else dtype.newbyteorder("=")
    if dtype not in rules:
        raise unsupported(f"linear algebra in {dtype}", "use single or double precision")
    return a if a.dtype == dtype else a.astype(dtype), b if b.dtype == dtype else b.astype(dtype)


_ARRAYS = (Tracer, np.ndarray)


def stored(a: Array) -> tuple[Array, bool]:
    """A column-major matrix, and whether `a` is its transpose. Only odd strides need a copy."""
    flags = a.flags
    if flags.aligned:
        if flags.c_contiguous and not (flags.f_contiguous and a.shape[1] == 1):
            return a.T, True
        if flags.f_contiguous or is_column_major(a):
            return a, False
        if is_column_major(a.T):
            return a.T, True
    return np.array(a, order="F"), False


def spaced(rows: int, columns: int, dtype: Any) -> Array:
    """A new column-major matrix. With a power of two between its columns, all of a row would fall
    in one set of the cache, which slows LAPACK's SVD by a third."""
    gap = 8 if rows * dtype.itemsize % 2048 == 0 else 0
    return np.empty((rows + gap, columns), dtype, "F")[:rows]


def stored_as(a: Array, transposed: bool) -> Array:
    """A matrix that is only read, in the orientation that `stored` chose for its partner."""
    matrix, found = stored(a)
    return matrix if found == transposed else copy_in("F", matrix.T)


def copy_as(a: Array, transposed: bool) -> Array:
    """The same, to be overwritten."""
    return copy_in("F", a.T if transposed else a)


def tangent_as(slot: Slot | None, transposed: bool) -> Array:
    return None if slot is None else stored_as(slot.tangent, transposed)


def adjoint_as(slot: Slot | None, transposed: bool) -> Array:
    """A matrix's adjoint, to be added to or used up."""
    if slot is None:
        return None
    return slot.buffer("C").T if transposed else slot.buffer("F")


def is_row_major(a: Array) -> bool:
    down, across = a.strides
    return down >= across  # type: ignore[no-any-return]


def flat(x: Array, order: Any = "C") -> Array:
    """An array's elements as a vector whose first has the lowest address."""
    if x.ndim == 1 and x.flags.carray:
        return x
    vector = x.reshape(-1, order=order)
    stride = vector.strides[0] if len(vector) > 1 else 0
    fits = stride >= 0 and stride % x.itemsize == 0 and vector.flags.aligned
    return vector if fits else vector.copy()


def order_of(x: Array) -> str:
    """The order in which `flat` needs no copy."""
    return "F" if x.ndim > 1 and x.flags.f_contiguous else "C"


def dotc(x: Array, y: Array) -> Array:
    """The sum of conj(x) y, for arrays of one shape and BLAS type."""
    if not (x.ndim == 1 and x.flags.carray and y.flags.carray):
        order = order_of(x)
        x = flat(x, order)
        y = flat(y, order)
    result = np.empty(1, x.dtype)
    rules[x.dtype].dotc(n=len(x), x=x, y=y, result=result)
    return result[0]
