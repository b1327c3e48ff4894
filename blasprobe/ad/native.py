"""The runtime's functions on NumPy arrays: `rules[dtype].gemm_vjp(transa="N", a=a, da=da, ...)`.

Parameters have the header's names, without the strides, and a missing array is null. A matrix has
unit stride down its columns, a vector is one-dimensional, and a scalar is an array of one element.
"""

from __future__ import annotations

import ctypes
import struct
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from blasprobe.ad import errors, library
from blasprobe.ad_runtime import RULE_OF, STATUSES, Mode, Operand, Rule
from blasprobe.errors import BlasprobeError

DTYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}

_NUMBERS = {"flag": "ord({})", "size": "{}", "function": "{}"}
_STATUS_NAMES = {value: name for name, (value, _) in STATUSES.items()}
_FAILURES: dict[str, tuple[type[BlasprobeError], str]] = {
    "TOO_LARGE": (errors.ShapeError, "build the runtime with --interface ilp64"),
    "NO_MEMORY": (errors.OutOfMemory, "free some memory, or use smaller matrices"),
    "UNAVAILABLE": (
        errors.Unsupported,
        "for a routine, build the runtime with --require lapack; "
        "for a variable, give it the value that it had in that build",
    ),
    "NOT_POSITIVE_DEFINITE": (errors.LinAlgError, "check the matrix, or add to its diagonal"),
    "SINGULAR": (errors.LinAlgError, "check the matrix; det alone is differentiable at any rank"),
    "NO_CONVERGENCE": (errors.LinAlgError, "look for NaN and infinity in the matrix"),
    "PHASE_DEPENDENT": (
        errors.UndefinedDerivative,
        "use the vectors only in ways that a phase cancels from, such as abs(v) or v v^H",
    ),
    "UNDEFINED": (errors.UndefinedDerivative, "keep the eigenvalues inside the function's domain"),
}

_loading = threading.Lock()
_loaded: list[ctypes.CDLL] = []


def _runtime() -> ctypes.CDLL:
    with _loading:
        if not _loaded:
            _loaded.append(library.load(library.runtime_folder()))
    return _loaded[0]


def _depth_of_caller() -> int:
    """The stack level of the user's own code, as `warnings.warn` counts from `_report`."""
    frames = enumerate(traceback.walk_stack(sys._getframe(1)), start=1)
    return next((depth for depth, (frame, _) in frames if not _is_ours(frame.f_globals)), 1)


def _is_ours(scope: dict[str, Any]) -> bool:
    return str(scope.get("__name__")).startswith(f"{__package__}.")


def _report(routine: str, status: int) -> None:
    name = _STATUS_NAMES.get(status, "UNSUPPORTED")
    message = f"{routine}: {STATUSES[name][1]}"
    if name == "TIE":
        advice = "for a function of a Hermitian matrix, ad.hermitian_function is exact"
        return warnings.warn(f"{message}; {advice}", errors.TieWarning, _depth_of_caller())
    if name in ("BAD_ARGUMENT", "UNAVAILABLE"):
        message += f" ({_runtime().blasprobe_ad_culprit().decode()})"
    kind, fix = _FAILURES.get(name, (errors.ShapeError, "correct the arguments"))
    raise kind(f"ad-{name.lower().replace('_', '-')}", message, fix=fix)


def _code(operand: Operand, precision: str) -> bytes:
    """How the runtime is to pass an operand: see native/numpy.cpp."""
    argument = operand.argument
    if argument.kind in _NUMBERS:
        return b"n\0"
    kind = argument.kind[0] if operand.stride else "p"
    return bytes([ord(kind), np.dtype(DTYPES[argument.element(precision)]).itemsize])


def _bind(rule: Rule, precision: str, mode: Mode) -> Callable[..., None]:
    """Compiles the call to straight-line code: a loop over the table would triple its cost."""
    runtime, routine, operands = _runtime(), rule.routines[precision], rule.operands(mode)
    try:
        address = ctypes.cast(runtime[rule.symbol(precision, mode)], ctypes.c_void_p).value
    except AttributeError:
        raise errors.unsupported(f"{routine} with this older runtime", "build it again") from None
    codes = b"".join(_code(operand, precision) for operand in operands)
    fields = struct.pack("3P48s", address, id(None), object.__basicsize__, codes)
    plan = np.frombuffer(fields, np.uintp).copy()
    scope: dict[str, Any] = {
        "__name__": __name__,
        "plan": plan,
        "native": runtime.blasprobe_ad_call_numpy,
        "pack": struct.Struct(f"P{len(operands)}n").pack,
        "report": _report,
    }
    names = ", ".join(f"{operand.name}=None" for operand in operands)
    words = ", ".join(_NUMBERS.get(o.argument.kind, "id({})").format(o.name) for o in operands)
    source = f"def call(*, {names}):\n"
    source += f"  if status := native(pack({plan.ctypes.data}, {words})):\n"
    source += f"    report({routine!r}, status)"
    exec(source, scope)
    call: Callable[..., None] = scope["call"]
    return call


class Rules:
    """The functions in one precision, each bound when it is first used."""

    def __init__(self, precision: str) -> None:
        self._precision = precision
        self.one = np.ones(1, DTYPES[precision])
        self.zero = np.zeros(1, DTYPES[precision])

    def __getattr__(self, name: str) -> Callable[..., None]:
        family, _, suffix = name.partition("_")
        modes: dict[str, Mode] = {"": "primal", "jvp": "jvp", "vjp": "vjp"}
        call = _bind(RULE_OF[family], self._precision, modes[suffix])
        setattr(self, name, call)
        return call


rules = {np.dtype(dtype): Rules(precision) for precision, dtype in DTYPES.items()}


def copy_in(order: Any, a: Any) -> Any:
    """A copy in order C or F. To change a large matrix's order, the runtime is the faster."""
    if a.size >= 4096 and a.ndim == 2 and a.dtype in rules:
        source = a if order == "C" else a.T
        if is_column_major(source):
            result = np.empty(source.shape[::-1], a.dtype, "F")
            rules[a.dtype].transpose(m=len(source), n=len(result), a=source, b=result)
            return result.T if order == "C" else result
    return np.array(a, order=order)


def is_column_major(a: Any) -> bool:
    """Whether the runtime can take this matrix as it is."""
    (down, across), size = a.strides, a.itemsize
    fits = down == size and across >= len(a) * size and across % size == 0
    return bool(fits and a.flags.aligned)
