"""The runtime's functions on NumPy arrays, and its statuses as exceptions."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from blasprobe.ad import errors
from blasprobe.ad.runtime import first_use, library
from blasprobe.ad_runtime import RULE_OF, STATUSES, Mode
from blasprobe.core import BlasprobeError, Code

NativeFunction = Callable[..., None]

DTYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
PRECISION_OF = {np.dtype(dtype): precision for precision, dtype in DTYPES.items()}

# As in stacks.h. With GO_ON, a numerical failure raises nothing.
GO_ON, FILL_NAN, IGNORE_PHASE, TRANSPOSED = 1, 2, 4, 8
INVARIANT, VALUES_ONLY, LENIENT_PHASE, WHOLE_FACTOR = 16, 32, 64, 128
HOST_TEAM = 256
READS_VALUE, READS_VECTOR = 1, 2

_BUILT_IN = "blasprobe_ad_python_rule"
_STATUS_NAMES = {value: name for name, (value, _) in STATUSES.items()}
_ANOTHER = "BLASPROBE_AD=FOLDER after blasprobe build -o FOLDER"
_FAILURES: dict[str, tuple[type[BlasprobeError], str]] = {
    "TIE": (errors.TieError, errors.TIE_REMEDIES),
    "TOO_LARGE": (errors.ShapeError, f"use {_ANOTHER} --interface ilp64"),
    "NO_MEMORY": (errors.OutOfMemory, "free some memory, or use smaller matrices"),
    "UNAVAILABLE": (
        errors.Unsupported,
        f"for a routine, use {_ANOTHER} --require lapack; "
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
            with first_use.python_remedies():
                _loaded.append(library.load(library.runtime_folder()))
    return _loaded[0]


def obstacle() -> BlasprobeError | None:
    """Why no runtime can be had, with a remedy. If there is no obstacle, it is now loaded."""
    try:
        runtime()
    except BlasprobeError as error:
        return error
    return None


def threads(count: int) -> int:
    """The option that lets a call use this many threads. Without it, the backend's setting does."""
    return min(count, 0x7FFF) << 16


def share_threads(parallel: int) -> None:
    """Makes calls with HOST_TEAM use the threads of the GOMP_parallel at this address."""
    runtime().blasprobe_ad_set_team(ctypes.c_void_p(parallel))


def loaded_folder() -> Path:
    """The folder of the runtime that this process has loaded."""
    return Path(runtime()._name).parents[1]


@contextlib.contextmanager
def reading(reads: Any) -> Iterator[None]:
    """Tells this thread's rules which values and vectors the loss reads, by a byte for each."""
    runtime().blasprobe_ad_set_reads(ctypes.c_void_p(reads.ctypes.data))
    try:
        yield
    finally:
        runtime().blasprobe_ad_set_reads(None)


def _report(routine: str, mode: Mode, options: int, status: int, position: int) -> None:
    name = _STATUS_NAMES.get(status, "UNSUPPORTED")
    message = f"{routine}: {STATUSES[name][1]}"
    if (
        name == "TIE" and mode == "jvp"
    ):  # only the tied vectors' tangents are NaN, and may go unused
        return
    if options & GO_ON and status >= STATUSES["NOT_POSITIVE_DEFINITE"][0]:
        return
    if name in ("BAD_ARGUMENT", "UNAVAILABLE"):
        message += f" ({runtime().blasprobe_ad_culprit().decode()})"
    elif position >= 0:
        message += f" (matrix {position} of the stack)"
    kind, fix = _FAILURES.get(name, (errors.ShapeError, "correct the arguments"))
    error = kind(Code[f"AD_{name}"], message, fix=fix)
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
    report = functools.partial(_report, routine, mode, options)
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
