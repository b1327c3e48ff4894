"""The runtime's functions on NumPy arrays: `rules[dtype].gemm_vjp(transa="N", a=a, da=da, ...)`."""

from __future__ import annotations

import ctypes
import functools
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from blasprobe.ad import errors, library
from blasprobe.ad.signatures import NativeFunction, Rules
from blasprobe.ad_runtime import RULE_OF, STATUSES, Mode, Operand, Rule
from blasprobe.errors import BlasprobeError

DTYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}

_BUILT_IN = "blasprobe_ad_python_function"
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


def _bind(rule: Rule, precision: str, mode: Mode) -> NativeFunction:
    runtime = _runtime()
    routine = rule.routines[precision]
    symbol = rule.symbol(precision, mode)
    report = functools.partial(_report, routine)
    if not hasattr(runtime, symbol):
        raise errors.unsupported(f"{routine} with this older runtime", "build it again")
    if not hasattr(runtime, _BUILT_IN):  # built by release 0.1.0
        return functools.partial(_through_ctypes, runtime[symbol], rule.operands(mode), report)
    built_in = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.py_object)
    function: NativeFunction = built_in((_BUILT_IN, runtime))(symbol.encode(), report)
    return function


def _through_ctypes(
    function: Callable[..., int],
    operands: Sequence[Operand],
    report: Callable[[int], None],
    *given: Any,
) -> None:
    """What native/python.cpp does, but slower and without its checks."""
    words: list[int] = []
    for operand, value in zip(operands, given, strict=True):
        kind = operand.argument.kind
        if kind in ("flag", "size"):
            words.append(ord(value) if kind == "flag" else value)
        elif value is None:
            words += [0, 0] if operand.stride else [0]
        else:
            words.append(ctypes.addressof(value) if kind == "function" else value.ctypes.data)
            if kind == "matrix" and (not value.size or value.shape[1] == 1):
                words.append(max(len(value), 1))  # NumPy's stride is then arbitrary
            elif operand.stride:
                words.append(value.strides[-1] // value.itemsize)
    shared = 0  # a vjp's last argument; the others ignore it
    if status := function(*map(ctypes.c_int64, (*words, shared))):
        report(status)


class _Functions(dict[tuple[str, Mode], NativeFunction]):
    """By family and mode, each bound when it is first used."""

    def __init__(self, precision: str) -> None:
        self._precision = precision

    def __missing__(self, key: tuple[str, Mode]) -> NativeFunction:
        family, mode = key
        self[key] = _bind(RULE_OF[family], self._precision, mode)
        return self[key]


rules = {np.dtype(dtype): Rules(_Functions(p), dtype) for p, dtype in DTYPES.items()}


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
    down, across = a.strides
    size = a.itemsize
    fits = down == size and across >= len(a) * size and across % size == 0
    return bool(fits and a.flags.aligned)
