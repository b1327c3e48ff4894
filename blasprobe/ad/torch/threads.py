"""Keeps the backend to the number of threads that PyTorch uses."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from pathlib import Path

import torch

from blasprobe import document
from blasprobe.ad import native
from blasprobe.preload import controls_of


@functools.cache
def _setters() -> list[Callable[[int], object]]:
    runtime = native.runtime()
    (backend, *_), _ = document.load(Path(runtime._name).parents[1] / "backend.json")
    controls = controls_of(backend)
    if os.environ.get(controls.variable):  # the user has chosen for the backend
        return []
    return [runtime[name] for name in controls.setters if hasattr(runtime, name)]


@functools.lru_cache(maxsize=1)
def _set(count: int) -> None:
    for setter in _setters():
        setter(count)


def follow() -> None:
    _set(torch.get_num_threads())
