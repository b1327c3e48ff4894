"""Ways in which a sound backend can go wrong in the program that links it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace

from blasprobe import catalog, shim
from blasprobe.binary import try_read
from blasprobe.core import Backend, Code, Finding, listed
from blasprobe.generate.bundle import runtime_folders
from blasprobe.platforms import system_of


def cautions(backend: Backend) -> Iterator[Finding]:
    if not system_of(backend).has_one_namespace:
        yield from _dlls_off_path(backend)
        return
    runtimes = filter(None, map(try_read, backend.support_libraries))
    other = next(
        (r.path.name for r in runtimes if catalog.openmp_family(r.defined) == "llvm"), None
    )
    if other:
        yield Finding(
            Code.TWO_OPENMP_RUNTIMES,
            "warning",
            f"{backend.id} runs on {other}, and can give wrong results in a program that "
            "uses GCC's OpenMP",
            "for gcc -fopenmp, choose a build for GNU's runtime, or --threading sequential",
        )
    caller = replace(shim.as_standard(backend), spelling=backend.spelling)
    if caller != backend and (inside := shim.captured(backend, shim.routes_from(caller, backend))):
        yield Finding(
            Code.ADAPTERS_PRIVATE,
            "warning",
            f"{backend.id} calls its own {listed(inside)}, so a shared library does not export "
            "its adapters, and a later plug-in that was built for another BLAS does not get them",
            "link the program itself to the backend too, or build with gen-env",
        )


def _dlls_off_path(backend: Backend) -> Iterator[Finding]:
    loader = system_of(backend).loader(backend.machine)
    searched = set(map(os.path.realpath, loader.library_path))
    folders = [f for f in runtime_folders(backend) if os.path.realpath(f) not in searched]
    if folders:
        yield Finding(
            Code.DLLS_OFF_PATH,
            "warning",
            f"a program that is built on {backend.id} will not find its DLLs by itself",
            f"add {';'.join(map(str, folders))} to {loader.path_variable}, "
            "or copy them beside the program",
        )
