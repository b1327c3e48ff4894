"""How a limit on threads that is set for the old library reaches the backend."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from blasprobe import catalog
from blasprobe.model import Backend
from blasprobe.program import Program, Provider
from blasprobe.shim import thread_functions


class Controls(NamedTuple):
    """The functions and the variable that steer one library's threads."""

    getter: str
    setters: Sequence[str]
    variable: str


def controls_of(backend: Backend) -> Controls:
    if backend.threading == "sequential":
        return Controls("", (), "")
    getter, setters = thread_functions(backend)
    variable = next(iter(catalog.vendor(backend.vendor).thread_variables), "")
    return Controls(getter or "", setters, variable)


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
