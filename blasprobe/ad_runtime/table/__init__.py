"""The signature of every rule: the one source of the header, exports, bindings, docs and tests."""

from __future__ import annotations

from blasprobe.ad_runtime.table import blas, decompositions, operations, solves
from blasprobe.ad_runtime.table.formulas import evaluate, in_c, names_in
from blasprobe.ad_runtime.table.kernels import KERNELS
from blasprobe.ad_runtime.table.rows import described
from blasprobe.ad_runtime.table.signature import (
    MODES,
    PRECISIONS,
    Mode,
    Need,
    Operand,
    Rule,
    RuleArgument,
    RuleParameter,
)

__all__ = [
    "ABI",
    "KERNELS",
    "MATRIX_FUNCTIONS",
    "MODES",
    "PRECISIONS",
    "PYTHON_RULES",
    "RULES",
    "RULE_OF",
    "SHAREABLE",
    "STATUSES",
    "Mode",
    "Need",
    "Operand",
    "Rule",
    "RuleArgument",
    "RuleParameter",
    "described",
    "evaluate",
    "in_c",
    "names_in",
]

# Rises only if a runtime that is already built can no longer be called as this table says.
ABI = 1

# name -> (value, meaning). Values are part of the C ABI: append only.
STATUSES = {
    "OK": (0, "success"),
    "TIE": (1, "eigenvalues or singular values are tied, and their vectors lack a derivative"),
    "BAD_ARGUMENT": (2, "a flag, size or stride is invalid, or a needed pointer is null"),
    "TOO_LARGE": (3, "a size is beyond the backend's integers"),
    "NO_MEMORY": (4, "workspace could not be allocated"),
    "UNAVAILABLE": (5, "the backend lacks a kernel that this rule needs"),
    "NOT_POSITIVE_DEFINITE": (6, "the matrix is not positive definite"),
    "SINGULAR": (7, "the matrix is singular, or lacks full rank"),
    "NO_CONVERGENCE": (8, "the decomposition did not converge, or the matrix is not finite"),
    "PHASE_DEPENDENT": (9, "the loss depends on the arbitrary phase of a complex vector"),
    "UNDEFINED": (10, "the function or its derivative is not defined at this point"),
    "UNSUPPORTED": (11, "the loss uses an output that has no derivative"),
}

# The position of each name is its bit in `shared`, and part of the C ABI: append only.
SHAREABLE = ("alpha", "beta", "x", "y", "a", "b", "c", "result", "w", "s", "u", "vt", "q", "r",
             "f", "sign", "logabs", "ap", "tau", "param", "y1", "cfrom", "cto")  # fmt: skip

# The position of each name is its value in C.
MATRIX_FUNCTIONS = ("exp", "log", "sqrt", "power", "custom")

RULES = (*blas.RULES, *solves.RULES, *decompositions.RULES, *operations.RULES)
# No Python front end calls these, so the runtime that Python builds for itself does without them.
_FOR_C_ALONE = """
    asum axpy scal rscal copy swap rot rotm rotg rotmg dsdot sdsdot gerc geru hemv trmv trsv gbmv
    hbmv hpmv tbmv tpmv tbsv tpsv her hpr her2 hpr2 symm hemm syrk herk syr2k her2k trmm posv potri
    trtri getri sysv hesv gtsv ptsv gbtrf gbtrs gels trsyl lange lansy lanhe langb lacpy laset lascl
    laswp ungqr unmqr heevr hegv gesvd
"""
PYTHON_RULES = tuple(rule for rule in RULES if rule.family not in _FOR_C_ALONE.split())
RULE_OF = {rule.family: rule for rule in RULES}
