"""How a limit on threads that is set for the old library reaches the backend."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from blasprobe import catalog
from blasprobe.model import Backend
from blasprobe.program import Program, Provider
from blasprobe.shim import files_of


class Controls(NamedTuple):
    """The functions and the variable that steer one library's threads."""

    getter: str
    setters: Sequence[str]
    variable: str


def controls_of(backend: Backend) -> Controls:
    vendor = catalog.vendor(backend.vendor)
    variable = next(iter(vendor.thread_variables), "")
    if backend.threading == "sequential":
        return Controls("", (), "")
    setters = _defined(vendor.thread_setters, backend)
    if not setters and backend.threading == "openmp":
        return Controls("omp_get_max_threads", ["omp_set_num_threads"], variable)
    getters = _defined(filter(None, [vendor.thread_getter]), backend)
    return Controls(next(iter(getters), ""), setters, variable)


def _defined(functions: Iterable[str], backend: Backend) -> list[str]:
    files = files_of(backend)
    options = ((catalog.mangle_c(name, backend.spelling), name) for name in functions)
    found = (next((s for s in o if any(s in f.defined for f in files)), None) for o in options)
    return list(filter(None, found))


def _old(provider: Provider) -> Iterator[Controls]:
    return map(controls_of, [provider.behind] if provider.behind else provider.in_use[:1])


def followed(program: Program, backends: Sequence[Backend]) -> dict[Path, Controls]:
    """The old libraries through which the program may limit its threads as it runs."""
    if not any(controls_of(backend).setters for backend in backends):
        return {}
    imports = (name for use in program.calls for name in use.caller.binary.undefined)
    names = (name.lower() for name in (*program.binary.undefined, *imports))
    if not program.runs_any_code and not any(map(_sets_threads, names)):
        return {}
    found = ((p.file.path, controls) for p in program.serving for controls in _old(p))
    return {path: old for path, old in found if old.getter and not old.getter.startswith("omp_")}


def _sets_threads(symbol: str) -> bool:
    return "set_num_threads" in symbol and not symbol.startswith("omp_")


def inherited(program: Program, backends: Sequence[Backend]) -> list[tuple[str, str]]:
    """Each variable of the backend's, with one of an old library's whose value it may take."""
    ours = {controls_of(backend).variable for backend in backends}
    theirs = {old.variable for provider in program.serving for old in _old(provider)}
    return sorted((new, old) for new in ours for old in theirs if new and old and new != old)
