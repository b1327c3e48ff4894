"""OpenMP runtimes: which files are one, and which one a backend brings."""

from __future__ import annotations

from collections.abc import Iterable

from blasprobe import catalog
from blasprobe.binary import Binary
from blasprobe.core import Backend
from blasprobe.program.records import File


def family_of(runtime: Binary) -> catalog.OpenmpFamily | None:
    """The family of an OpenMP runtime, or None for any other file."""
    if runtime.kind != "shared" or catalog.openmp_family(runtime.forwards.keys()):
        return None  # conda's libiomp5md.dll only forwards to libomp.dll
    return catalog.openmp_family(runtime.defined)


def runtimes_among(files: Iterable[File]) -> list[File]:
    return list({file.path: file for file in files if family_of(file.binary)}.values())


def selected_family(backend: Backend) -> str | None:
    """The family that the variable selects as it stands, if the backend has such a variable."""
    if not (found := catalog.openmp_selector(backend)):
        return None
    variable, values = found
    value = (variable.value or variable.default or "").upper()
    return next((family for family, word in values.items() if word == value), None)
