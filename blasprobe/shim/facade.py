"""A facade: one shared library with the standard names and conventions, in front of a backend."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from blasprobe import catalog
from blasprobe.binary import read_binary
from blasprobe.errors import Unsuitable
from blasprobe.link_line import LinkLine
from blasprobe.model import Backend
from blasprobe.shim import auxiliaries
from blasprobe.shim.library import MACHINES, library_sources
from blasprobe.shim.needed import GENERATED, stand_ins_beside_rpath
from blasprobe.shim.routes import (
    Route,
    as_standard,
    captured,
    files_of,
    function_routes,
    routes_from,
)
from blasprobe.shim.startup import startup_source
from blasprobe.templating import render
from blasprobe.toolchain import Toolchain
from blasprobe.wording import listed

_EXPORTED = 'visibility("default")'
# Without default libraries, the compiler puts none ahead of the backend's files.
_FLAGS = ("-shared", "-fPIC", "-O2", "-w", "-s", "-nodefaultlibs", "-Wl,--as-needed")


def facade_files(backend: Backend, folder: Path, toolchain: Toolchain) -> dict[str, bytes]:
    """The facade, and for a static backend the library behind it. Programs load them from `folder`,
    since their sonames are paths: no project need pass an RPATH."""
    interface, folder = backend.interface or "lp64", toolchain.on_target(folder)
    name, routes = catalog.facade_file(interface), _routes(backend)
    files: dict[str, bytes] = {}
    if backend.linkage == "static":
        private = name.replace(".so", "_backend.so")
        files[private] = _as_shared(backend, routes, folder / private, toolchain)
        behind, line = dict(files), LinkLine(())
    else:
        homes = [read_binary(needed.file).defined for needed in backend.link_line.needed]
        routes = [
            route._replace(backend=next(at for at, has in enumerate(homes) if route.target in has))
            for route in routes
        ]
        behind = stand_ins_beside_rpath(backend, toolchain)
        named = tuple(item for item in backend.link_line.inputs if isinstance(item, str))
        line = replace(backend.link_line, inputs=named)

    # A library that forwards reads its variable before any code of the facade has run.
    forwards = catalog.vendor(backend.vendor).forwards
    defaults = [variable for variable in backend.environment if variable.value and not forwards]
    variables = catalog.abi_variables(backend)
    opener = startup_source(backend, defaults=defaults) + render(
        "shim/facade.c",
        backend=backend,
        mark=catalog.FACADE_MARKS[interface],
        archives=backend.libraries if files else (),
        variables=variables,
        go_first=variables and any(route.adapted for route in routes),
    )
    extras = (
        *auxiliaries.helpers(backend, _EXPORTED, "lapacke" in backend.apis).values(),
        auxiliaries.openblas_functions(backend, _EXPORTED, weak=True),
    )
    sources = library_sources(routes, toolchain, "\n".join([opener, *extras]))
    files[name] = toolchain.link(
        {**sources, **behind},
        *_FLAGS,
        f"-Wl,-soname,{folder / name}",
        *line.flags(),
        "-ldl",
        "-lc",
        "-lgcc",
        first=["-Wl,--no-as-needed"],
    )
    return files


def _routes(backend: Backend) -> list[Route]:
    if backend.machine not in MACHINES:
        raise Unsuitable(
            "adapters-unsupported",
            f"no library with the standard names can be built for {backend.machine}",
            fix="use gen-cmake or gen-pkgconfig",
        )
    callers = (
        replace(as_standard(backend), spelling=mangling)
        for mangling in catalog.facade_manglings(backend.interface)
    )
    routes = [route for caller in callers for route in routes_from(caller, backend)]
    routes += function_routes(backend)
    if inside := captured(backend, routes):
        raise Unsuitable(
            "adapters-unsupported",
            f"{backend.id} calls its own {listed(inside)} through the loader, "
            "so no library can stand in front of it",
            fix="choose its archive with --static, or use gen-cmake or gen-pkgconfig",
        )
    return routes


def _as_shared(
    backend: Backend, routes: Sequence[Route], path: Path, toolchain: Toolchain
) -> bytes:
    """Its calls to itself stay inside, except to the error handler, which a program may replace."""
    vendor, files = catalog.vendor(backend.vendor), files_of(backend)
    marks = (*vendor.defines, *vendor.thread_setters, vendor.thread_getter or "")
    wanted = {route.target for route in routes}
    wanted |= {
        symbol for name in marks for symbol in (name, catalog.mangle_c(name, backend.spelling))
    }
    kept = sorted(symbol for symbol in wanted if any(symbol in file.defined for file in files))
    handler = catalog.mangle("xerbla", backend.spelling)
    references = "".join(f".globl {symbol}\\n" for symbol in kept)
    sources = {
        "roots.c": f'__asm__("{references}");\n{GENERATED}',
        "--dynamic-list": f"{{ {handler}; }};",
    }
    flags = replace(backend.link_line, hidden_archives=()).flags()
    return toolchain.link(sources, "-shared", "-fPIC", f"-Wl,-soname,{path}", *flags)
