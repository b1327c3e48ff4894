"""Writes blasprobe/ad/signatures.py from the table of rules: python -m tools.ad_signatures"""

from pathlib import Path

from blasprobe.ad_runtime.signature import MODES, Mode, Rule
from blasprobe.ad_runtime.table import RULES

MODULE = Path(__file__).parent.parent / "blasprobe/ad/signatures.py"
_HEAD = '''\
"""The runtime's functions, with their types. Written by: python -m tools.ad_signatures

Parameters have the header's names, without the strides, and a missing array is null. A matrix has
unit stride down its columns, a vector is one-dimensional, and a scalar is an array of one element.
"""

# ruff: noqa: E501, E741

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from blasprobe.ad_runtime import Mode

NativeFunction = Callable[..., None]
Data = NDArray[Any] | None


# fmt: off
class Rules:
    """In one precision."""

    def __init__(self, native: Mapping[tuple[str, Mode], NativeFunction], dtype: DTypeLike) -> None:
        self._native = native
        self.one = np.ones(1, dtype)
        self.zero = np.zeros(1, dtype)
'''
_TYPES = {"flag": "str", "size": "int", "function": "ctypes.Structure"}


def _method(rule: Rule, mode: Mode) -> str:
    operands = rule.operands(mode)
    name = rule.family if mode == "primal" else f"{rule.family}_{mode}"
    typed = (f"{o.name}: {_TYPES.get(o.argument.kind, 'Data = None')}" for o in operands)
    return (
        f"\n    def {name}(self, *, {', '.join(typed)}) -> None:\n"
        f'        self._native["{rule.family}", "{mode}"]({", ".join(o.name for o in operands)})\n'
    )


def module() -> str:
    return _HEAD + "".join(_method(rule, mode) for rule in RULES for mode in MODES)


if __name__ == "__main__":
    MODULE.write_text(module())
