"""A static library that gives a backend the standard names and gfortran's return conventions."""

from __future__ import annotations

from typing import NamedTuple

from blasprobe import catalog
from blasprobe.binary import read_binary, writer
from blasprobe.binary.closure import close_over
from blasprobe.errors import Unsuitable
from blasprobe.model import Backend
from blasprobe.output import MARK
from blasprobe.templating import render
from blasprobe.toolchain import Toolchain
from blasprobe.wording import listed

FILE = "libblasprobe_adapters.a"


class Adapters(NamedTuple):
    archive: bytes | None = None
    flags: tuple[str, ...] = ()


class _Conversion(NamedTuple):
    routine: str
    name: str  # what the adapter defines
    target: str  # what it calls
    arguments: int | None  # of a complex function; None for a REAL one


def adapters_for(backend: Backend, toolchain: Toolchain, returns: bool = True) -> Adapters:
    """Each renamed routine is a member of its own, so that a program takes only those it calls."""
    conversions = _conversions(backend) if returns else []
    converted = {conversion.routine for conversion in conversions}
    objects: list[tuple[list[str], bytes]] = []
    for routine in sorted(backend.routines - converted):
        standard, native = (
            catalog.mangle(routine, s) for s in (catalog.STANDARD, backend.spelling)
        )
        if standard != native:
            objects.append(([standard], _jump(backend, standard, native)))
    wrapped = [
        c.target.removeprefix("__real_") for c in conversions if c.name.startswith("__wrap_")
    ]
    if conversions:
        _refuse_if_called_inside(backend, wrapped)
        code = toolchain.compile(render("returns.c.j2", conversions=conversions))
        objects.append(([conversion.name for conversion in conversions], code))
    if not objects:
        return Adapters()
    flags = ("-Wl," + ",".join(f"--wrap={name}" for name in wrapped),) if wrapped else ()
    return Adapters(writer.static_library(objects, MARK), flags)


def _conversions(backend: Backend) -> list[_Conversion]:
    routines: list[str] = []
    if backend.complex_return == "argument":
        routines += sorted(backend.routines & catalog.COMPLEX_FUNCTIONS.keys())
    if backend.float_return == "double":
        routines += catalog.float_functions(backend.routines)
    conversions = []
    for routine in routines:
        name, target = (catalog.mangle(routine, s) for s in (catalog.STANDARD, backend.spelling))
        if name == target:  # only the linker can come between a name and itself
            name, target = f"__wrap_{name}", f"__real_{name}"
        conversions.append(
            _Conversion(routine, name, target, catalog.COMPLEX_FUNCTIONS.get(routine))
        )
    return conversions


def _jump(backend: Backend, name: str, target: str) -> bytes:
    if backend.machine not in writer.JUMPS:
        raise Unsuitable(
            "adapters-unsupported",
            f"{backend.id} calls {name} {target}, and names cannot be adapted on {backend.machine}",
            fix="use --native-names, and spell the routines with the generated header's macros",
        )
    return writer.jump_object(backend.machine, name, target)


def _refuse_if_called_inside(backend: Backend, wrapped: list[str]) -> None:
    """--wrap would divert an archive's own calls too, and those expect its own convention."""
    archives = [binary for binary in map(read_binary, backend.libraries) if binary.members]
    if not archives or not wrapped:
        return
    roots = (catalog.mangle(routine, backend.spelling) for routine in backend.routines)
    if inside := sorted(close_over(archives, roots).referenced.intersection(wrapped)):
        raise Unsuitable(
            "adapters-unsupported",
            f"{backend.id} calls its own {listed(inside)}, so their results cannot be adapted",
            fix="choose its shared library, or use --native-names and the generated header",
        )
