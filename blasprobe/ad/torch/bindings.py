"""Where each rule's arrays are among the arguments and results of one of PyTorch's operators.

These operators lie under every spelling: functions, methods, `_ex` forms, `logdet` and the rest.
A binder takes an operator's arguments, and declines any that the host should serve or refuse.
"""

from __future__ import annotations

import ast
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from blasprobe.ad.frameworks.host import Array, operation_for
from blasprobe.ad.frameworks.stand_ins import require, require_matrices, require_system
from blasprobe.ad.runtime.operation import Operation, operation_of

# How a rule sees a tensor.
SAME, TRANSPOSED, COLUMN = "", "T", "c"
# The results that are no array of a rule: a zero for each matrix, and a tensor with no entries.
INFO, EMPTY = "info", "empty"


class Place(NamedTuple):
    name: str
    position: int  # among the call's tensors, and then its results
    view: str = SAME


@dataclasses.dataclass(frozen=True)
class Binding:
    operation: Operation
    places: tuple[Place, ...]  # by position
    by_rows: bool = False  # a symmetric gradient is to be row-major, as its argument is

    @property
    def text(self) -> str:
        return repr((fields_of(self.operation), [*map(tuple, self.places)], self.by_rows))

    @functools.cached_property
    def inputs(self) -> list[Place]:
        """The arguments that have a derivative."""
        ports = self.operation.inputs
        return [x for x in self.places if x.name in ports and ports[x.name].differentiable]

    @functools.cached_property
    def outputs(self) -> list[Place]:
        return [x for x in self.places if x.name in self.operation.varying_outputs]

    @functools.cached_property
    def saved(self) -> list[Place]:
        return [next(x for x in self.places if x.name == name) for name in self.operation.saved]


def fields_of(record: Any) -> tuple[Any, ...]:
    return tuple(getattr(record, field.name) for field in dataclasses.fields(record))


@functools.lru_cache(4096)
def parsed(text: str) -> Binding:
    operation, places, by_rows = ast.literal_eval(text)
    return Binding(operation_of(*operation), tuple(Place(*x) for x in places), by_rows)


@functools.lru_cache(4096)
def of_own_call(operation: Operation) -> Binding:
    return _bound(operation, *operation.inputs, *operation.outputs)


def seen(x: Array, view: str) -> Array:
    """A tensor of the operator as the rule takes it."""
    return x.mT if view == TRANSPOSED else x[..., None] if view == COLUMN else x


def unseen(x: Array, view: str) -> Array:
    return x.mT if view == TRANSPOSED else x[..., 0] if view == COLUMN else x


def _bound(operation: Operation, *names: str, by_rows: bool = False, **views: str) -> Binding:
    places = (Place(name, at, views.get(name, SAME)) for at, name in enumerate(names))
    return Binding(operation, tuple(places), by_rows)


def _of_square(family: str, a: Array, **flags: Any) -> Operation:
    require_matrices(a, square=True)
    return operation_for(family, a.dtype, *map(int, a.shape[-2:]), **flags)


def _of_system(family: str, a: Array, b: Array, view: str = SAME, **flags: Any) -> Operation:
    require(b.ndim >= (1 if view == COLUMN else 2) and a.dtype is b.dtype)
    require_system(a, b := seen(b.detach(), view))
    return operation_for(family, a.dtype, *map(int, (*a.shape[-2:], *b.shape[-2:])), **flags)


def _uplo(upper: bool) -> str:
    return "U" if upper else "L"


def _is_real_by_rows(a: Array) -> bool:
    return bool(a.is_contiguous() and not a.is_complex())


def is_stack_of_vectors(a: Array, b: Array) -> bool:
    return bool(b.ndim == 1 or b.shape == a.shape[:-1])


def cholesky_ex(a: Array, upper: bool, check_errors: bool) -> Binding:
    operation = _of_square("chol", a, uplo=_uplo(upper), symmetrizes=True)
    return _bound(operation, "a_in", "a_out", INFO, by_rows=_is_real_by_rows(a))


def cholesky(a: Array, upper: bool) -> Binding:
    found = cholesky_ex(a, upper, True)
    return dataclasses.replace(found, places=found.places[:2])


def cholesky_solve(b: Array, factor: Array, upper: bool) -> Binding:
    operation = _of_system("potrs", factor, b, uplo=_uplo(upper), whole=True)
    return _bound(operation, "b_in", "a", "b_out")


def cholesky_inverse(factor: Array, upper: bool) -> Binding:
    """It is the solution for an identity, which is constant and so need not exist."""
    operation = _of_system("potrs", factor, factor, uplo=_uplo(upper), whole=True)
    return _bound(operation, "a", "b_out")


def solve_triangular(a: Array, b: Array, upper: bool, left: bool, unit: bool) -> Binding:
    require_matrices(a)
    of_a, of_b = TRANSPOSED if a.is_contiguous() else SAME, SAME if left else TRANSPOSED
    flags = {"uplo": _uplo(upper != bool(of_a)), "trans": "N" if of_a == of_b else "T"}
    operation = _of_system("trtrs", a, b, of_b, diag="U" if unit else "N", whole=False, **flags)
    return _bound(operation, "a", "b_in", "b_out", a=of_a, b_in=of_b, b_out=of_b)


def solve(a: Array, b: Array, left: bool, check_errors: bool) -> Binding:
    require(left)
    view = COLUMN if is_stack_of_vectors(a, b) else SAME
    names = "a", "b_in", "b_out", "lu", "ipiv", INFO
    return _bound(_of_system("solve", a, b, view), *names, b_in=view, b_out=view)


def inv(a: Array, check_errors: bool) -> Binding:
    return _bound(_of_square("inv", a), "a_in", "a_out", INFO)


def factored_view(a: Array) -> str:
    """The view of a matrix whose LU factors PyTorch's determinants return."""
    return TRANSPOSED if _is_real_by_rows(a) else SAME


def det(a: Array) -> Binding:
    return _bound(_of_square("det", a), "a", "result", "lu", "ipiv", a=factored_view(a))


def slogdet(a: Array) -> Binding:
    names = "a", "sign", "logabs", "lu", "ipiv"
    return _bound(_of_square("slogdet", a), *names, a=factored_view(a))


def eigh(a: Array, uplo: str, vectors: bool, ties: str | None) -> Binding:
    require(uplo in ("L", "U", "l", "u"))
    flags = {"jobz": "V" if vectors else "N", "uplo": uplo.upper(), "ties": ties}
    operation = _of_square("heevd", a, symmetrizes=True, **flags)
    return _bound(
        operation, "a_in", "w", "a_out" if vectors else EMPTY, by_rows=_is_real_by_rows(a)
    )


def svd(a: Array, full: bool, vectors: bool, driver: str | None, ties: str | None) -> Binding:
    require(driver is None)
    require_matrices(a)
    job = ("A" if full else "S") if vectors else "N"
    operation = operation_for("gesdd", a.dtype, *map(int, a.shape[-2:]), jobz=job, ties=ties)
    return _bound(operation, "a_in", *(("u", "s", "vt") if vectors else (EMPTY, "s", EMPTY)))


def qr(a: Array, mode: str) -> Binding:
    require_matrices(a)
    require(mode == "reduced" or (mode == "complete" and a.shape[-2] <= a.shape[-1]))
    return _bound(operation_for("qr", a.dtype, *map(int, a.shape[-2:])), "a", "q", "r")


def eig(a: Array, ties: str | None) -> Binding:
    return _bound(_of_square("eig", a, jobvl="N", ties=ties), "a", "w", "vr")


def matrix_exp(a: Array) -> Binding:
    """PyTorch's result is row-major, and the function commutes with a transposition."""
    return _bound(_of_square("expm", a), "a", "f", a=TRANSPOSED, f=TRANSPOSED)


BINDERS: dict[str, Callable[..., Binding]] = {
    "aten::linalg_cholesky_ex": cholesky_ex,
    "aten::cholesky": cholesky,
    "aten::cholesky_solve": cholesky_solve,
    "aten::cholesky_inverse": cholesky_inverse,
    "aten::linalg_solve_triangular": solve_triangular,
    "aten::_linalg_solve_ex": solve,
    "aten::linalg_inv_ex": inv,
    "aten::_linalg_det": det,
    "aten::_linalg_slogdet": slogdet,
    "aten::_linalg_eigh": eigh,
    "aten::_linalg_svd": svd,
    "aten::linalg_qr": qr,
    "aten::linalg_eig": eig,
    "aten::linalg_matrix_exp": matrix_exp,
}
WITH_TIES = ("aten::_linalg_eigh", "aten::_linalg_svd", "aten::linalg_eig")


@functools.cache
def with_other_factors() -> frozenset[str]:
    """The operators whose LU factors are not of the view that we take. Releases differ."""
    # The first use may be within any mode or transformation.
    with (
        torch._C._DisableTorchDispatch(),
        torch._C._DisableFuncTorch(),
        torch._C.DisableTorchFunction(),
    ):
        real = torch.ones((2, 2), dtype=torch.float32, device="cpu").triu()
        return frozenset(
            name
            for a in (real, real.mT, real + 0j)
            for name, lu, view in (
                ("aten::_linalg_solve_ex", torch._linalg_solve_ex(a, a)[1], SAME),
                ("aten::_linalg_det", torch._linalg_det(a)[1], factored_view(a)),
                ("aten::_linalg_slogdet", torch._linalg_slogdet(a)[2], factored_view(a)),
            )
            if not torch.equal(lu, torch.linalg.lu_factor_ex(seen(a, view))[0])
        )
