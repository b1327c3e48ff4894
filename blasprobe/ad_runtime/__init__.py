"""Builds the AD runtime: derivatives of BLAS and LAPACK calls on one backend's own kernels."""

from blasprobe.ad_runtime.enzyme import calls_among
from blasprobe.ad_runtime.manifest import LIBRARY, Manifest
from blasprobe.ad_runtime.table import (
    KERNELS,
    MATRIX_FUNCTIONS,
    MODES,
    RULE_OF,
    RULES,
    STATUSES,
    Mode,
    Operand,
    Rule,
    RuleArgument,
    evaluate,
)

__all__ = [
    "KERNELS",
    "LIBRARY",
    "MATRIX_FUNCTIONS",
    "MODES",
    "RULES",
    "RULE_OF",
    "STATUSES",
    "Manifest",
    "Mode",
    "Operand",
    "Rule",
    "RuleArgument",
    "builder",
    "calls_among",
    "compiler",
    "evaluate",
    "manifest",
]
