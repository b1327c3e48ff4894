"""A shim as a static library, linked into the program that calls it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from blasprobe import catalog
from blasprobe.binary import close_over, read_binary, writer
from blasprobe.errors import Unsuitable
from blasprobe.model import Backend
from blasprobe.output import MARK
from blasprobe.shim.returns import return_adapters
from blasprobe.shim.routes import Route
from blasprobe.toolchain import Toolchain
from blasprobe.wording import listed

ADAPTERS = "libblasprobe_adapters.a"


class Adapters(NamedTuple):
    archive: bytes | None = None
    options: tuple[str, ...] = ()  # for the linker


def adapters_for(backend: Backend, routes: Sequence[Route], toolchain: Toolchain) -> Adapters:
    """Each renamed routine is a member of its own, so that a program takes only those it calls."""
    objects = [
        ([route.symbol], _jump(backend, route.symbol, route.target))
        for route in routes
        if route.symbol != route.target and not route.adapted
    ]
    adapted = [route for route in routes if route.adapted]
    wrapped = [route.symbol for route in adapted if route.symbol == route.target]
    if wrapped:  # only the linker can come between a name and itself
        _refuse_if_called_inside(backend, wrapped)
        adapted = [
            route._replace(symbol=f"__wrap_{route.symbol}", target=f"__real_{route.target}")
            for route in adapted
        ]
    if adapted:
        # ld also wraps a shared library's references, and refuses to bind those to a hidden symbol.
        attributes = f'visibility("{"protected" if wrapped else "hidden"}"), weak'
        code = toolchain.compile(return_adapters(adapted, attributes))
        objects.append(([route.symbol for route in adapted], code))
    if not objects:
        return Adapters()
    return Adapters(writer.static_library(objects, MARK), tuple(f"--wrap={s}" for s in wrapped))


def _jump(backend: Backend, name: str, target: str) -> bytes:
    if backend.machine not in writer.JUMPS:
        raise Unsuitable(
            "adapters-unsupported",
            f"{backend.id} calls {name} {target}, and names cannot be adapted on {backend.machine}",
            fix="use --native-names, and name the routines with the generated header's macros",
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
