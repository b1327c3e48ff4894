"""The runtime's functions on NumPy arrays: `rules[dtype].gemm_vjp(transa="N", a=a, da=da, ...)`.

Parameters have the header's names, without the strides, and a missing array is null. A matrix has
unit stride down its columns, a vector is one-dimensional, and a scalar is an array of one element.
"""

from __future__ import annotations

import ctypes
import struct
import threading
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from blasprobe.ad import errors, library
from blasprobe.errors import BlasprobeError
from blasprobe.runtime.signature import Mode, Parameter, Rule
from blasprobe.runtime.table import RULE_OF, STATUSES

DTYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}

_WORDS = 25  # that blasprobe_ad_apply reads
_STATUS_NAMES = {value: name for name, (value, _) in STATUSES.items()}
_FAILURES: dict[str, tuple[type[BlasprobeError], str]] = {
    "TOO_LARGE": (errors.ShapeError, "build the runtime with --interface ilp64"),
    "NO_MEMORY": (errors.OutOfMemory, "free some memory, or use smaller matrices"),
    "UNAVAILABLE": (
        errors.Unsupported,
        "for a routine, build the runtime with --require lapack; "
        "for a variable, give it the value that it had then",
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


def _report(routine: str, status: int) -> None:
    name = _STATUS_NAMES.get(status, "UNSUPPORTED")
    message = f"{routine}: {STATUSES[name][1]}"
    if name == "TIE":
        advice = "for a function of a Hermitian matrix, ad.hermitian_function is exact"
        return warnings.warn(f"{message}; {advice}", errors.TieWarning, stacklevel=2)
    if name in ("BAD_ARGUMENT", "UNAVAILABLE"):
        message += f" ({_runtime().blasprobe_ad_culprit().decode()})"
    kind, fix = _FAILURES.get(name, (errors.ShapeError, "correct the arguments"))
    raise kind(f"ad-{name.lower().replace('_', '-')}", message, fix=fix)


# An array's data pointer follows its object header, as NumPy's C ABI promises. Reading it there is
# fifteen times faster than `.ctypes.data`, which would be most of the cost of a small call.
_MEMORY = (ctypes.c_int64 * 2**59).from_address(object.__basicsize__)


def _address_of(name: str) -> str:
    return f"memory[id({name}) >> 3]"


def _word(parameter: Parameter, precision: str) -> str:
    """The Python expression for one of the C function's arguments."""
    operand = parameter.operand
    if operand is None:
        return "0"  # no adjoint is shared
    name, kind = operand.name, operand.argument.kind
    if kind in ("flag", "size", "function"):
        return f"ord({name})" if kind == "flag" else name
    size = np.dtype(DTYPES[operand.argument.element(precision)]).itemsize
    if not parameter.is_stride:
        value = _address_of(name)
    elif kind == "vector":
        value = f"{name}.strides[0] // {size}"
    else:  # NumPy's stride is arbitrary for a single column
        value = f"(ld if (ld := {name}.strides[1] // {size}) > len({name}) else len({name}) or 1)"
    return f"0 if {name} is None else {value}"


def _bind(rule: Rule, precision: str, mode: Mode) -> Callable[..., None]:
    """Compiles the call to straight-line code: a loop over the table would triple its cost."""
    runtime = _runtime()
    routine = rule.routines[precision]
    try:
        address = ctypes.cast(runtime[rule.symbol(precision, mode)], ctypes.c_void_p).value
    except AttributeError:
        raise errors.unsupported(f"{routine} with this older runtime", "build it again") from None
    words = [str(address), *(_word(p, precision) for p in rule.parameters(precision, mode))]
    names = ", ".join(f"{operand.name}=None" for operand in rule.operands(mode))
    scope: dict[str, Any] = {
        "apply": runtime.blasprobe_ad_apply,
        "pack": struct.Struct(f"{len(words)}q{8 * (_WORDS - len(words))}x").pack,
        "memory": _MEMORY,
        "report": _report,
    }
    source = f"def call(*, {names}):\n"
    source += f"  if status := apply(pack({', '.join(words)})): report({routine!r}, status)"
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
