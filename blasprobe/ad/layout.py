"""NumPy's arrays as BLAS's operands. A row-major matrix is its own transpose, at no cost."""

from __future__ import annotations

from typing import Any

import numpy as np

from blasprobe.ad.errors import unsupported
from blasprobe.ad.native import rules
from blasprobe.ad.tape import Array, Slot
from blasprobe.ad.tracer import Tracer


def in_one_precision(*operands: Any) -> list[Any]:
    """Arrays and tracers of the one BLAS type that NumPy would compute in."""
    arrays = [x if type(x) in _ARRAYS else np.asarray(x) for x in operands]
    dtypes = [x.value.dtype if type(x) is Tracer else x.dtype for x in arrays]
    if dtypes[0] in rules and dtypes[0] == dtypes[-1]:
        return arrays
    dtype = np.result_type(*dtypes)
    dtype = np.dtype(float) if dtype.kind in "biu" else dtype.newbyteorder("=")
    if dtype not in rules:
        raise unsupported(f"linear algebra in {dtype}", "use single or double precision")
    return [x if x.dtype == dtype else x.astype(dtype) for x in arrays]


_ARRAYS = (Tracer, np.ndarray)


def stored(a: Array) -> tuple[Array, bool]:
    """A column-major matrix, and whether `a` is its transpose. Only odd strides need a copy."""
    flags = a.flags
    if flags.aligned:
        if flags.c_contiguous and not (flags.f_contiguous and a.shape[1] == 1):
            return a.T, True
        if flags.f_contiguous or _has_unit_stride_columns(a):
            return a, False
        if _has_unit_stride_columns(a.T):
            return a.T, True
    return np.array(a, order="F"), False


def _has_unit_stride_columns(a: Array) -> bool:
    (down, across), size = a.strides, a.itemsize
    return bool(down == size and across >= len(a) * size and across % size == 0)


def stored_as(a: Array, transposed: bool) -> Array:
    """A matrix that is only read, in the orientation that `stored` chose for its partner."""
    matrix, found = stored(a)
    return matrix if found == transposed else np.asfortranarray(matrix.T)


def copy_as(a: Array, transposed: bool) -> Array:
    """The same, to be overwritten."""
    return a.copy("C").T if transposed else a.copy("F")


def tangent_as(slot: Slot | None, transposed: bool) -> Array:
    return None if slot is None else stored_as(slot.tangent, transposed)


def adjoint_as(slot: Slot | None, transposed: bool) -> Array:
    """A matrix's adjoint, to be added to or used up."""
    if slot is None:
        return None
    return slot.buffer("C").T if transposed else slot.buffer("F")


def is_row_major(a: Array) -> bool:
    return bool(a.strides[0] >= a.strides[1])


def flat(x: Array, order: Any = "C") -> Array:
    """An array's elements as a vector with a positive stride."""
    vector = x if x.ndim == 1 else x.reshape(-1, order=order)
    stride = vector.strides[0]
    if stride > 0 and stride % vector.itemsize == 0 and vector.flags.aligned:
        return vector
    return vector.copy()


def order_of(x: Array) -> str:
    """The order in which `flat` needs no copy."""
    return "F" if x.ndim > 1 and x.flags.f_contiguous else "C"


def dotc(x: Array, y: Array) -> Array:
    """The sum of conj(x) y, for arrays of one shape and BLAS type."""
    order = order_of(x)
    result = np.empty(1, x.dtype)
    rules[x.dtype].dotc(n=x.size, x=flat(x, order), y=flat(y, order), result=result)
    return result[0]
