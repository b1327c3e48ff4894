"""Builds the AD runtime: derivatives of BLAS and LAPACK calls on one backend's own kernels."""

from blasprobe.ad_runtime.enzyme import calls_among
from blasprobe.ad_runtime.formulas import evaluate
from blasprobe.ad_runtime.manifest import LIBRARY, Manifest
from blasprobe.ad_runtime.signature import MODES, Argument, Mode, Operand, Rule
from blasprobe.ad_runtime.table import KERNELS, MATRIX_FUNCTIONS, RULE_OF, RULES, STATUSES

__all__ = [
    "KERNELS",
    "LIBRARY",
    "MATRIX_FUNCTIONS",
    "MODES",
    "RULES",
    "RULE_OF",
    "STATUSES",
    "Argument",
    "Manifest",
    "Mode",
    "Operand",
    "Rule",
    "building",
    "calls_among",
    "evaluate",
    "manifest",
]
