"""Derivatives of ordinary NumPy code, computed by the chosen backend's own kernels.

The runtime is the one in the folder that BLASPROBE_AD names, else one built on first use.
"""

import importlib.util

from blasprobe.platforms import default_system

if not default_system().offers("build"):
    raise ImportError(f"blasprobe.ad is not offered on {default_system().title}", name=__name__)
if importlib.util.find_spec("numpy") is None:
    raise ModuleNotFoundError("blasprobe.ad needs NumPy: pip install numpy", name="numpy")

from blasprobe.ad.errors import (
    GradientMismatch,
    LinAlgError,
    OutOfMemory,
    ShapeError,
    TieWarning,
    UndefinedDerivative,
    Unsupported,
)
from blasprobe.ad.rules import cho_solve, hermitian_function, solve_triangular
from blasprobe.ad.tracing.custom_rules import custom_rule
from blasprobe.ad.tracing.gradient_check import check_grads
from blasprobe.ad.tracing.transforms import grad, jacobian, jvp, stop_gradient, value_and_grad, vjp

__all__ = [
    "GradientMismatch",
    "LinAlgError",
    "OutOfMemory",
    "ShapeError",
    "TieWarning",
    "UndefinedDerivative",
    "Unsupported",
    "check_grads",
    "cho_solve",
    "custom_rule",
    "grad",
    "hermitian_function",
    "jacobian",
    "jvp",
    "solve_triangular",
    "stop_gradient",
    "value_and_grad",
    "vjp",
]
