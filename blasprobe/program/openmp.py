"""OpenMP runtimes: which files are one, and which one a backend brings."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from blasprobe import catalog
from blasprobe.binary import Binary
from blasprobe.model import Backend, Variable
from blasprobe.program.records import File

Family = Literal["gnu", "llvm"]
# LLVM's runtime and Intel's are one family, and also answer to GNU's names. So they come first.
_MARKS: dict[Family, str] = {"llvm": "__kmpc_fork_call", "gnu": "GOMP_parallel"}


def family_of(runtime: Binary) -> Family | None:
    """None unless the file is an OpenMP runtime."""
    marked = (family for family, mark in _MARKS.items() if mark in runtime.defined)
    return next(marked, None) if runtime.kind == "shared" else None


def runtimes_among(files: Iterable[File]) -> list[File]:
    return list({file.path: file for file in files if family_of(file.binary)}.values())


def selector(backend: Backend) -> tuple[Variable, dict[str, str]] | None:
    """The variable by which it picks a runtime as it starts, and the value for each family."""
    if backend.threading != "openmp":
        return None
    choices = {setting.name: setting.openmp for setting in catalog.vendor(backend.vendor).settings}
    for variable in backend.environment:
        if values := choices.get(variable.name):
            return variable, dict(values)
    return None


def selected_family(backend: Backend) -> str | None:
    """The family that the variable selects as it stands, if the backend has such a variable."""
    if not (found := selector(backend)):
        return None
    variable, values = found
    value = (variable.value or variable.default or "").upper()
    return next((family for family, word in values.items() if word == value), None)
