"""Which calls are ours: those that the host gets wrong, and those won in benchmarks/frameworks.py.

An operator's value and its derivatives are chosen apart. The value goes by shapes alone, so that
it is the same, to the signs of its vectors, whether or not a derivative is taken.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from blasprobe.ad.torch.compositions import usual_cutoff

is_everywhere = False  # see seam.everywhere


class Size(NamedTuple):
    order: int  # the longer side of the matrix
    matrices: int
    columns: int  # of the right-hand side
    is_complex: bool
    has_threads: bool

    @property
    def is_alone(self) -> bool:
        """Whether the cost of the call itself counts for more than that of its matrices."""
        return self.matrices <= 16

    @property
    def is_divided(self) -> bool:
        """Whether PyTorch divides the work on this one matrix among its threads."""
        return self.has_threads and self.matrices == 1 and self.order >= 96

    @property
    def is_outnumbered(self) -> bool:
        """Whether PyTorch would use its threads, and the backend only one: see plans.py."""
        return self.is_divided and self.order < 512


_VALUES: dict[str, Callable[[Size], bool]] = {
    "linalg_cholesky_ex": lambda x: x.order >= 48,
    "cholesky_solve": lambda x: x.columns >= 128 and x.order >= 128 and not x.is_outnumbered,
    "linalg_solve_triangular": lambda x: min(x.columns, x.order) >= 256 and not x.is_outnumbered,
    "linalg_inv_ex": lambda x: x.order >= 64 and not x.is_divided,
    "_linalg_eigh": lambda x: x.order <= 4 and x.matrices >= 64,
    "_linalg_svd": lambda x: x.order <= 8 and x.matrices >= 64,
    "linalg_qr": lambda x: x.order <= 4 and x.matrices >= 64 and not x.is_complex,
    "linalg_matrix_exp": lambda x: x.order >= 4 or x.is_alone,
}
_DERIVATIVES: dict[str, Callable[[Size], bool]] = {
    "linalg_cholesky_ex": lambda x: True,
    "cholesky": lambda x: True,
    "cholesky_solve": lambda x: True,
    "cholesky_inverse": lambda x: x.is_alone and x.order <= 16,
    "linalg_solve_triangular": lambda x: True,
    "_linalg_solve_ex": lambda x: x.is_alone and x.order <= 32,
    "linalg_inv_ex": lambda x: (x.is_alone or x.order >= 4) and not x.is_divided,
    "_linalg_slogdet": lambda x: x.is_alone or x.order >= 48,
    "linalg_matrix_exp": lambda x: True,
    "linalg_pinv": lambda x: True,
    "linalg_lstsq": lambda x: True,
}
# Compositions, forward mode, torch.func and torch.compile go through Python. These orders repay it.
_THROUGH_PYTHON = {
    "linalg_cholesky_ex": 256,
    "cholesky": 256,
    "cholesky_solve": 384,
    "linalg_matrix_exp": 64,
    "linalg_pinv": 64,
    "linalg_lstsq": 64,
}

# At a tie, or without full rank, the host's derivatives are wrong or NaN.
_WRONG = ("_linalg_eigh", "_linalg_svd", "linalg_eig", "_linalg_det", "linalg_qr")
_WRONG_IN_FORWARD_MODE = ("_linalg_solve_ex", "_linalg_slogdet", "cholesky_inverse")


def _short(name: str) -> str:
    return name.removeprefix("aten::").partition(".")[0]


def _size(name: str, arguments: Sequence[Any]) -> Size:
    tensors = [x for x in arguments[:2] if isinstance(x, torch.Tensor)]
    a, b = (tensors[-1], tensors[0]) if name == "cholesky_solve" else (tensors[0], tensors[-1])
    # A traced size is only compared, which must not tie the compiled function to it.
    shape, other = ([n if type(n) is int else n.node.hint or 1 for n in x.shape] for x in (a, b))
    count = max(math.prod(shape[:-2]), math.prod(other[:-2]))
    columns = other[-1] if len(other) >= max(2, len(shape)) else 1
    return Size(
        max(shape[-2:], default=0), count, columns, a.is_complex(), torch.get_num_threads() > 1
    )


def may_compute(name: str) -> bool:
    return _short(name) in _VALUES


def computes(name: str, arguments: Sequence[Any]) -> bool:
    """Whether the runtime finds the value."""
    name = _short(name)
    if name == "linalg_solve_triangular" and not arguments[3]:  # its strides would differ
        return False
    if is_everywhere:
        return True
    if name in ("_linalg_eigh", "_linalg_svd") and not arguments[2]:  # no vectors
        return False
    return _VALUES[name](_size(name, arguments))


def differentiates(name: str, arguments: Sequence[Any], through_python: bool) -> bool:
    """Whether the runtime finds the derivatives sooner than the host."""
    name = _short(name)
    if is_everywhere:
        return True
    size = _size(name, arguments)
    if through_python and size.order < _THROUGH_PYTHON.get(name, math.inf):
        return False
    return name in _DERIVATIVES and _DERIVATIVES[name](size)


def pulls_eigenvalues(vectors: torch.Tensor) -> bool:
    """Whether the runtime is the faster for a loss that reads no vector, which both get right."""
    size = _size("eigh", [vectors])
    return is_everywhere or (not size.is_divided and (size.is_alone or not 4 < size.order < 24))


def is_more_exact(name: str, arguments: Sequence[Any], is_forward: bool) -> bool:
    """Whether the host's derivatives of such a call can be wrong, where the runtime's are right."""
    name, a = _short(name), arguments[0]
    if name in ("linalg_cholesky_ex", "cholesky"):  # the host's gradient has a skew part
        return bool(a.is_complex())
    if name in ("linalg_pinv", "linalg_lstsq"):  # the host takes what it drops for zero
        atol, rtol = arguments[1:3] if name == "linalg_pinv" else (None, arguments[2])
        if isinstance(atol, torch.Tensor) or isinstance(rtol, torch.Tensor):
            return True
        return a.ndim >= 2 and bool(atol or (rtol or 0) > usual_cutoff(a))
    return name in _WRONG or (is_forward and name in _WRONG_IN_FORWARD_MODE)
