"""A facade: the standard ABI in front of a backend, under names that no other library has.

A program links hidden stubs with the standard names. They jump to the private library, which opens
the anchor, and with it the backend, where no other code sees them.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from blasprobe import catalog
from blasprobe.binary.writers import elf
from blasprobe.binary.writers.ar import Entry, gnu_archive
from blasprobe.core import Backend, Code, Interface, Unsuitable
from blasprobe.core.templates import render
from blasprobe.host.cache import digest
from blasprobe.host.output import MARK
from blasprobe.host.threads import thread_pool
from blasprobe.platforms import GnuLinker
from blasprobe.platforms.toolchain import Toolchain
from blasprobe.shim import auxiliaries
from blasprobe.shim.native_code import EXPORTED, GENERATED, NATIVE_FLAGS, PRIVATE, integer_bits
from blasprobe.shim.needed import empty_library, stand_ins_beside_rpath
from blasprobe.shim.returns import return_adapters
from blasprobe.shim.routes import Route, as_standard, files_of, function_routes, routes_from
from blasprobe.shim.startup import references_source, settings_source
from blasprobe.shim.stubs.library import MACHINES, library_sources

ANCHOR_FUNCTION = "blasprobe_anchor"


class Facade:
    """The files of one facade. Programs load them from `folder` by path, and need no RPATH."""

    def __init__(self, backend: Backend, folder: Path, toolchain: Toolchain) -> None:
        if backend.machine not in MACHINES:
            raise Unsuitable(
                Code.ADAPTERS_UNSUPPORTED,
                f"no library with the standard names can be built for {backend.machine}",
                fix="use gen-cmake or gen-pkgconfig",
            )
        self._backend, self._toolchain = backend, toolchain
        self._folder = toolchain.on_target(folder)
        self.width: Interface = backend.interface or "lp64"
        self.standard = catalog.facade_file(self.width)
        self.private = catalog.facade_file(self.width, "private")
        self.anchor = catalog.facade_file(self.width, "backend")
        self.stubs = f"libblasprobe_{self.width}_stubs.a"
        self.prefix = catalog.PRIVATE_MANGLINGS[self.width].prefix
        self._routes = [*routes_from(as_standard(backend), backend), *function_routes(backend)]
        self._supplied = auxiliaries.missing_helpers(backend)
        if "lapacke" in backend.apis:
            self._supplied += auxiliaries.COMPLEX_MAKERS
        self._supplied_source = auxiliaries.helper_source(self._supplied, backend, EXPORTED)
        if functions := auxiliaries.openblas_functions(backend, EXPORTED, looked_up=True):
            self._supplied += auxiliaries.OPENBLAS_NAMES
            self._supplied_source += functions

    @functools.cached_property
    def _names(self) -> dict[str, str]:
        """Each name that a caller may use, and the private one that serves it."""
        plain = (*(route.symbol for route in self._routes), *self._supplied)
        return {name: self.prefix + name for name in plain} | {
            catalog.mangle(routine, mangling): self._private_name(routine)
            for mangling in catalog.facade_manglings(self.width)
            for routine in sorted(self._backend.routines)
        }

    def files(self) -> dict[str, bytes]:
        empty = catalog.facade_file(self.width, "empty")
        with thread_pool(1) as pool:
            anchor = pool.submit(self._anchor)
            private = self._private(empty)
            return {
                empty: empty_library(self.anchor, self._toolchain),
                self.private: private,
                self.standard: self._standard(private),
                self.stubs: self._stub_archive(),
                self.anchor: anchor.result(),
            }

    def _stub_archive(self) -> bytes:
        """The hidden stubs. Each is a member, so that a program takes only those that it calls."""
        machine, jumps = self._backend.machine, self._names.items()
        members = [Entry([name], elf.jump_object(machine, name, to)) for name, to in jumps]
        return gnu_archive(members, MARK)

    def by_argument(self) -> bytes:
        """Stubs for code that takes complex results through an argument."""
        routines = sorted(self._backend.routines.intersection(catalog.complex_functions()))
        routes = [
            Route(catalog.mangle(name, m), name, 0, self._private_name(name), "argument", "value")
            for name in routines
            for m in catalog.facade_manglings(self.width)
        ]
        code = self._toolchain.compile(return_adapters(routes, PRIVATE))
        return gnu_archive([Entry([route.symbol for route in routes], code)], MARK)

    def adopter(self, references: Sequence[str] = ()) -> bytes:
        """An object that has a program's other libraries bound, as `ADOPT` in facade.c says."""
        adopt = catalog.adopter_symbol(self.width)
        return self._toolchain.compile(references_source(references, adopt))

    def _private_name(self, routine: str) -> str:
        return catalog.mangle(routine, catalog.PRIVATE_MANGLINGS[self.width])

    def _link(self, name: str, sources: Mapping[str, str | bytes], *flags: str) -> bytes:
        linker = self._toolchain.linker
        # Without default libraries, the compiler puts none ahead of ours.
        kind = (*linker.shared, *linker.strip, *linker.no_default_libraries, *linker.drop_unused)
        basics = (*linker.dlopen_library, *linker.c_library, *linker.compiler_library)
        words = ("-fPIC", "-O2", *NATIVE_FLAGS, *kind, *linker.soname(self._folder / name), *flags)
        return self._toolchain.link(sources, *words, *basics, first=linker.keep_unused)

    def _mark(self) -> str:
        return render("shim/mark.c", backend=self._backend, mark=catalog.FACADE_MARKS[self.width])

    def _private(self, empty: str) -> bytes:
        handlers = [
            (catalog.mangle(route.routine, mangling), route.target, slot)
            for slot, route in enumerate(self._routes)
            if route.routine in catalog.MAIN_ERROR_HANDLERS
            for mangling in catalog.facade_manglings(self.width)
        ]
        opener = settings_source(self._backend) + self._mark()
        opener += render(
            "shim/facade.c",
            bits=integer_bits(self.width),
            prefix=self.prefix,
            adopter=catalog.adopter_symbol(self.width),
            handlers=handlers,
            supplied=self._supplied,
            swappable=[r.symbol if catalog.is_swappable(r.routine) else "" for r in self._routes],
        )
        routes = [route._replace(symbol=self.prefix + route.symbol) for route in self._routes]
        linker = self._toolchain.linker
        # The version keeps two environments apart in one process.
        version = f"BLASPROBE_{digest(bytes(self._folder))[:12]}"
        exports = [f"{self.prefix}*", catalog.FACADE_MARKS[self.width]]
        sources: dict[str, str | bytes] = {
            **library_sources(routes, self._toolchain, opener + self._supplied_source),
            "empty.so": empty_library(empty, self._toolchain),
            "anchor.so": empty_library(self.anchor, self._toolchain),
            **linker.exports(exports, version),
        }
        # An older C library's libpthread, if it came only with the anchor, would start before it.
        basics = (*linker.keep_unused, *linker.math_library, *linker.thread_library)
        flags = (*linker.never_unload, *linker.run_path(linker.own_folder), *basics)
        return self._link(self.private, sources, *flags, *linker.drop_unused)

    def _standard(self, private: bytes) -> bytes:
        """The library with the standard names, for those that were not built in the environment."""
        jumps = render("shim/stubs/jumps.s", machine=self._backend.machine, jumps=self._names)
        sources: dict[str, str | bytes] = {"jumps.s": jumps, "mark.c": self._mark() + GENERATED}
        return self._link(self.standard, sources | {"private.so": private})

    def _anchor(self) -> bytes:
        backend, vendor = self._backend, catalog.vendor(self._backend.vendor)
        linker = self._toolchain.linker
        dispatches = bool(vendor.layers and backend.environment)
        source = settings_source(backend)
        source += f'#define OPENS_LAYERS {dispatches:d}\n#include "anchor.c"\n'
        sources: dict[str, str | bytes] = {"start.c": source + GENERATED}
        if backend.linkage == "static":
            sources |= _archive_roots(backend, self._routes, linker)
            line = replace(backend.link_line, hidden_archives=())
            flags = [*linker.flags(line), *linker.unwind_library]
        else:
            sources |= stand_ins_beside_rpath(backend, self._toolchain)
            named = tuple(item for item in backend.link_line.inputs if isinstance(item, str))
            flags = [*linker.start_first, *linker.flags(replace(backend.link_line, inputs=named))]
        return self._link(self.anchor, sources, *flags)


def _archive_roots(backend: Backend, routes: Sequence[Route], linker: GnuLinker) -> dict[str, str]:
    """The sources that pull in a static backend. Its calls to itself stay inside, except to the
    error handlers, which a program may replace."""
    vendor, files = catalog.vendor(backend.vendor), files_of(backend)
    marks = (*vendor.defines, *vendor.thread_setters, vendor.thread_getter or "")
    wanted = {route.target for route in routes}
    wanted |= {
        symbol for name in marks for symbol in (name, catalog.mangle_c(name, backend.spelling))
    }
    kept = sorted(symbol for symbol in wanted if any(symbol in file.defined for file in files))
    handlers = [catalog.mangle(name, backend.spelling) for name in catalog.MAIN_ERROR_HANDLERS]
    references = "".join(f".globl {symbol}\\n" for symbol in kept)
    return {"roots.c": f'__asm__("{references}");\n', **linker.interposable(handlers)}
