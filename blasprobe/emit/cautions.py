"""Ways in which a sound backend can go wrong in the program that links it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from blasprobe import catalog, shim
from blasprobe.binary import try_read
from blasprobe.model import Backend, Finding
from blasprobe.wording import listed


def cautions(backend: Backend) -> Iterator[Finding]:
    runtimes = filter(None, map(try_read, backend.support_libraries))
    other = next(
        (r.path.name for r in runtimes if catalog.openmp_family(r.defined) == "llvm"), None
    )
    if other:
        yield Finding(
            "two-openmp-runtimes",
            "warning",
            f"{backend.id} runs on {other}, and can give wrong results in a program that "
            "uses GCC's OpenMP",
            "for gcc -fopenmp, choose a build for GNU's runtime, or --threading sequential",
        )
    caller = replace(shim.as_standard(backend), spelling=backend.spelling)
    if caller != backend and (inside := shim.captured(backend, shim.routes_from(caller, backend))):
        yield Finding(
            "adapters-private",
            "warning",
            f"{backend.id} calls its own {listed(inside)}, so only the code that you link now "
            "gets their results adapted",
            "link no shared library that was built earlier for another BLAS",
        )
