"""The runtime's functions on NumPy arrays, and its statuses as exceptions."""

from __future__ import annotations

import ctypes
import functools
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from blasprobe.ad import errors, first_release, library
from blasprobe.ad_runtime import RULE_OF, STATUSES, Mode
from blasprobe.errors import BlasprobeError

NativeFunction = Callable[..., None]

DTYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
PRECISION_OF = {np.dtype(dtype): precision for precision, dtype in DTYPES.items()}

# The options of stacks.h, then one of our own. With GO_ON, a numerical failure raises nothing.
GO_ON, FILL_NAN, IGNORE_PHASE, TRANSPOSED, QUIET_TIES = 1, 2, 4, 8, 16

_BUILT_IN = "blasprobe_ad_python_rule"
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
    "UNSUPPORTED": (errors.Unsupported, "use only the vectors of the thin factorization"),
}

_loading = threading.Lock()
_loaded: list[ctypes.CDLL] = []


def runtime() -> ctypes.CDLL:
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


def _report(routine: str, options: int, status: int, position: int) -> None:
    name = _STATUS_NAMES.get(status, "UNSUPPORTED")
    message = f"{routine}: {STATUSES[name][1]}"
    if name == "TIE":
        if not options & QUIET_TIES:
            advice = "for a function of a Hermitian matrix, ad.hermitian_function is exact"
            warnings.warn(f"{message}; {advice}", errors.TieWarning, _depth_of_caller())
        return
    if options & GO_ON and status >= STATUSES["NOT_POSITIVE_DEFINITE"][0]:
        return
    if name in ("BAD_ARGUMENT", "UNAVAILABLE"):
        message += f" ({runtime().blasprobe_ad_culprit().decode()})"
    elif position >= 0:
        message += f" (matrix {position} of the stack)"
    kind, fix = _FAILURES.get(name, (errors.ShapeError, "correct the arguments"))
    error = kind(f"ad-{name.lower().replace('_', '-')}", message, fix=fix)
    vars(error)["position"] = position
    raise error


@functools.cache
def bind(family: str, dtype: np.dtype[Any], mode: Mode, options: int = 0) -> NativeFunction:
    """A rule that takes its operands by position, in any layout and in stacks: see stacks.h."""
    loaded = runtime()
    rule = RULE_OF[family]
    precision = PRECISION_OF[dtype]
    routine = rule.routines[precision]
    symbol = rule.symbol(precision, mode)
    report = functools.partial(_report, routine, options)
    if not hasattr(loaded, symbol):
        raise errors.unsupported(f"{routine} with this older runtime", "build it again")
    if not hasattr(loaded, _BUILT_IN):
        if options & (FILL_NAN | IGNORE_PHASE):
            raise errors.unsupported("this with an older runtime", "build it again")
        transposed = bool(options & TRANSPOSED)
        return functools.partial(first_release.call, loaded[symbol], rule, mode, transposed, report)
    built_in = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.c_int, ctypes.py_object)
    function: NativeFunction = built_in((_BUILT_IN, loaded))(symbol.encode(), options, report)
    return function


def copy_in(order: Any, a: Any) -> Any:
    """A copy in order C or F. To change a large matrix's order, the runtime is the faster."""
    if a.size >= 4096 and a.ndim == 2 and a.dtype in PRECISION_OF:
        source = a if order == "C" else a.T
        if source.strides[0] == a.itemsize:
            result = np.empty(source.shape[::-1], a.dtype, "F")
            bind("transpose", a.dtype, "primal")(*source.shape, source, result)
            return result.T if order == "C" else result
    return np.array(a, order=order)
