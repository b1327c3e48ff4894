"""A stand-in calls PyTorch's own function, with our kernels switched on for its thread."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from blasprobe.ad.runtime.operation import checked_ties
from blasprobe.ad.torch import seam

Function = Callable[..., Any]


def stand_in_for(original: Function, takes_ties: bool = False) -> Function:
    name = original.__name__.removeprefix("linalg_")
    seam.ORIGINALS[name] = original

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            import blasprobe.ad.torch.compiler  # noqa: F401
        ties = checked_ties(kwargs.pop("ties", None)) if takes_ties else None
        return seam.switched_on(name, ties, *args, **kwargs)

    stand_in.__name__ = stand_in.__qualname__ = name
    stand_in.__module__, stand_in.__doc__ = "blasprobe.ad.torch.linalg", original.__doc__
    return stand_in
