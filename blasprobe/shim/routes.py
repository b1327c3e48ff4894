"""A route joins one routine as its caller expects it to the same routine in a backend."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from blasprobe import catalog
from blasprobe.binary import Binary, inner_calls, read_binary
from blasprobe.core import Backend, Interface


class Route(NamedTuple):
    symbol: str  # the caller's
    routine: str
    backend: int  # which of the shim's backends
    target: str  # the backend's symbol
    expected: str = ""  # how the caller takes the result; see `return_style`
    offered: str = ""  # how the backend gives it
    width: Interface | None = None  # the caller's, if the backend has the other one

    @property
    def adapted(self) -> bool:
        """Whether the result returns in another way."""
        return self.expected != self.offered


def return_style(routine: str, abi: Backend) -> str | None:
    """How a routine's result returns: a value of complex_return or float_return. It is "" where
    neither matters, and None if unknown."""
    fact = catalog.return_fact(routine)
    return getattr(abi, fact) if fact else ""


def as_standard(backend: Backend) -> Backend:
    """The backend as unchanged code expects it: the standard names, and gfortran's returns."""
    return replace(backend, spelling=catalog.STANDARD, complex_return="value", float_return="float")


def routes_from(caller: Backend, backend: Backend) -> list[Route]:
    """A route to each routine, for code with `caller`'s ABI. An unknown return is not adapted."""
    routes = []
    for routine in sorted(backend.routines):
        symbol, target = (catalog.mangle(routine, abi.spelling) for abi in (caller, backend))
        expected, offered = (return_style(routine, abi) for abi in (caller, backend))
        styles = (expected, offered) if expected and offered else ()
        routes.append(Route(symbol, routine, 0, target, *styles))
    return routes


def function_routes(backend: Backend) -> list[Route]:
    """Routes to those of the vendor's own functions that the backend has, by their plain names."""
    vendor, files = catalog.vendor(backend.vendor), files_of(backend)
    manglings = (backend.spelling, catalog.STANDARD)
    names = [(name, [catalog.mangle_c(name, m) for m in manglings]) for name in vendor.functions]
    names += ((n, [catalog.mangle(n, m) for m in manglings]) for n in vendor.fortran_functions)
    routes = []
    for name, options in names:
        if target := next((s for s in options if any(s in f.defined for f in files)), None):
            routes.append(Route(options[1], name, 0, target))
    return routes


class ThreadFunctions(NamedTuple):
    """The symbols that read and set a backend's number of threads."""

    getter: str | None
    setters: Sequence[str]


OPENMP_THREADS = ThreadFunctions("omp_get_max_threads", ("omp_set_num_threads",))


def thread_functions(backend: Backend) -> ThreadFunctions:
    """The vendor's thread functions, or else those of the backend's OpenMP runtime."""
    vendor, files = catalog.vendor(backend.vendor), files_of(backend)

    def defined(name: str) -> str | None:
        options = (catalog.mangle_c(name, backend.spelling), name)
        return next((s for s in options if any(s in file.defined for file in files)), None)

    setters = tuple(filter(None, map(defined, vendor.thread_setters)))
    if not setters and backend.threading == "openmp":
        return OPENMP_THREADS
    return ThreadFunctions(vendor.thread_getter and defined(vendor.thread_getter), setters)


def files_of(backend: Backend) -> list[Binary]:
    """The backend's own files, and the shared libraries that come with them."""
    paths = (*backend.libraries, *(needed.file for needed in backend.link_line.needed))
    return list(dict.fromkeys(read_binary(path, backend.machine) for path in paths))


def captured(backend: Backend, routes: Sequence[Route]) -> list[str]:
    """The shared backend's calls to itself that these routes, if exported, would answer wrongly."""
    files = [file for file in files_of(backend) if file.kind == "shared"]
    changed = {route.symbol for route in routes if route.adapted or route.symbol != route.target}
    changed = {name for name in changed if "xerbla" not in name}  # any handler will do
    own = {name for file in files for name in changed if name in file.defined}
    callers = [
        file
        for file in files
        if any(name in file.defined or name in file.undefined for name in own)
    ]
    return sorted(own & inner_calls(callers))
