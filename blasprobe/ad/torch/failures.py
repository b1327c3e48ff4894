"""The runtime's statuses, as PyTorch's errors."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from blasprobe.ad import errors
from blasprobe.ad.frameworks.host import Array
from blasprobe.ad.runtime import native
from blasprobe.ad.runtime.operation import NativeCall
from blasprobe.ad_runtime import STATUSES
from blasprobe.core import Code

_TIE, _PHASE_DEPENDENT, _UNSUPPORTED, _FIRST_NUMERICAL_FAILURE = (
    STATUSES[name][0] for name in ("TIE", "PHASE_DEPENDENT", "UNSUPPORTED", "NOT_POSITIVE_DEFINITE")
)
_MEANINGS = dict(STATUSES.values())


class TorchTieError(errors.TieError, RuntimeError):
    """A `TieError` that is a RuntimeError too, as PyTorch's own errors are."""


def report(call: NativeCall, raises: bool, tensors: Sequence[Array], status: int) -> None:
    """Raises, unless the NaN that a failed matrix has been given says enough."""
    operation = call.operation
    message = f"{operation.rule.routines[operation.precision]}: {_MEANINGS[status]}"
    if status == _TIE:
        if call.mode == "jvp":  # only the tied vectors' tangents are NaN, and may go unused
            return
        raise TorchTieError(Code.AD_TIE, message, fix=errors.TIE_REMEDIES)
    if status == _PHASE_DEPENDENT:
        raise RuntimeError(f"blasprobe.ad: {message}, so it is ill-defined")
    if status == _UNSUPPORTED:
        raise RuntimeError(f"blasprobe.ad: {message}: use only the thin factorization's vectors")
    if status < _FIRST_NUMERICAL_FAILURE:
        culprit = native.runtime().blasprobe_ad_culprit().decode()
        raise RuntimeError(f"blasprobe.ad: {message} ({culprit})")
    if raises and operation.family in ("pinv", "lstsq", "hefun"):
        if operation.family != "hefun":
            torch.linalg.svdvals(tensors[0].detach())  # in PyTorch's own words
        raise torch.linalg.LinAlgError(message)
