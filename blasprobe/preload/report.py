"""Which files really served a finished run, from the loader's record of its bindings."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from blasprobe.binary import try_read
from blasprobe.preload.bindings import Binding
from blasprobe.preload.cache import Prepared
from blasprobe.preload.forwarder import ANCHOR_PREFIX, FORWARDER
from blasprobe.preload.profiler import PROFILER
from blasprobe.program import is_blas, significant


class Service(NamedTuple):
    path: str
    backend: str | None  # its ID, if the file is part of the chosen backend
    called: bool  # or only bound: the loader may bind a routine that is never called
    routines: list[str]


def services(bindings: Iterable[Binding], prepared: Prepared) -> list[Service]:
    """The backend's files first."""
    real = functools.cache(os.path.realpath)

    @functools.cache
    def is_library(path: str) -> bool:
        binary = try_read(Path(path))
        return real(path) in prepared.backend_of or bool(binary and is_blas(binary))

    served: dict[tuple[str, bool], set[str]] = {}
    inner: list[Binding] = []
    for binding in set(bindings):
        if os.path.basename(binding.provider) in (FORWARDER, PROFILER):
            continue
        # A forwarding library looks a routine up, through this file, when it is first called.
        called = os.path.basename(binding.caller).startswith(ANCHOR_PREFIX)
        if called or not is_library(binding.caller):
            served.setdefault((real(binding.provider), called), set()).add(binding.routine)
        else:
            inner.append(binding)
    # A LAPACK that is not redirected may hand its work to the backend.
    kept = {path for path, _ in served} - prepared.backend_of.keys()
    for binding in inner:
        if real(binding.caller) in kept and real(binding.provider) in prepared.backend_of:
            served.setdefault((real(binding.provider), False), set()).add(binding.routine)
    listing = (
        Service(path, prepared.backend_of.get(path), called, sorted(routines))
        for (path, called), routines in served.items()
        if significant(routines)
    )
    return sorted(listing, key=lambda service: (not service.backend, service.path, service.called))
