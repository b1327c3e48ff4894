"""C functions that change how a result returns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from blasprobe import catalog
from blasprobe.binary import Binary
from blasprobe.core.templates import render
from blasprobe.shim.routes import Route

# Of any function with a REAL result. Each is one word, so passing on spare ones does no harm.
_MOST_ARGUMENTS = 20


def return_adapters(
    routes: Iterable[Route],
    attributes: str = "",
    homes: Mapping[str, Binary] | None = None,
    neighbours: Mapping[str, str] | None = None,
) -> str:
    """For each route, a function named `symbol`, with these attributes, that calls `target`.

    A target among `homes` has its adapter's name, and is looked up in that shared library. One
    among `neighbours` is looked up in the library that has the other function named there.
    """
    adapters = [
        (route, catalog.complex_functions().get(route.routine, _MOST_ARGUMENTS)) for route in routes
    ]
    values = {"adapters": adapters, "attributes": attributes, "homes": homes or {}}
    return render("shim/returns.c", neighbours=neighbours or {}, **values) if adapters else ""
