"""A shim as a shared library: one stub for each route, bound on its first call."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from blasprobe.shim.returns import return_adapters
from blasprobe.shim.routes import Route
from blasprobe.templating import render

MACHINES = ("x86_64", "aarch64")


def library_sources(routes: Sequence[Route], machine: str, opener: str) -> dict[str, str]:
    """`opener` is C text that defines `static void *open_backend(unsigned backend)`.

    It returns a handle for dlsym, and may use `required`, which ends the process on a null.
    """
    # An adapter takes the caller's name, and calls a hidden stub.
    stubs = [f"blasprobe_stub_{at}" if r.adapted else r.symbol for at, r in enumerate(routes)]
    adapters = (r._replace(target=stub) for r, stub in zip(routes, stubs, strict=True) if r.adapted)
    starts = itertools.accumulate((len(route.target) + 1 for route in routes), initial=0)
    resolver = render("shim/resolver.c", routes=list(zip(routes, starts, strict=False)))
    return {
        "shim.c": "\n".join([resolver, opener, return_adapters(adapters)]),
        "stubs.s": render(f"shim/stubs-{machine}.s", stubs=zip(routes, stubs, strict=True)),
    }
