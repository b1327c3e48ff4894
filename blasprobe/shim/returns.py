"""C functions that change how a result returns."""

from __future__ import annotations

from collections.abc import Iterable

from blasprobe import catalog
from blasprobe.shim.routes import Route
from blasprobe.templating import render

# Of any function with a REAL result. Each is one word, so passing on spare ones does no harm.
_MOST_ARGUMENTS = 20


def return_adapters(routes: Iterable[Route], attributes: str = "") -> str:
    """For each route, a function named `symbol`, with these attributes, that calls `target`."""
    adapters = [
        (route, catalog.COMPLEX_FUNCTIONS.get(route.routine, _MOST_ARGUMENTS)) for route in routes
    ]
    return render("shim/returns.c", adapters=adapters, attributes=attributes) if adapters else ""
