"""The one generator of code that joins a caller's ABI to a backend's."""

from blasprobe.shim.archive import ADAPTERS, OPENBLAS_FUNCTIONS, adapters_for, openblas_archive
from blasprobe.shim.facade import facade_files
from blasprobe.shim.library import MACHINES, library_sources
from blasprobe.shim.needed import KEEPER, STAND_INS, keeper, stand_ins
from blasprobe.shim.routes import (
    Route,
    as_standard,
    captured,
    function_routes,
    return_style,
    routes_from,
)
from blasprobe.shim.startup import STARTUP, startup_object

__all__ = [
    "ADAPTERS",
    "KEEPER",
    "MACHINES",
    "OPENBLAS_FUNCTIONS",
    "STAND_INS",
    "STARTUP",
    "Route",
    "adapters_for",
    "as_standard",
    "captured",
    "facade_files",
    "function_routes",
    "keeper",
    "library_sources",
    "openblas_archive",
    "return_style",
    "routes_from",
    "stand_ins",
    "startup_object",
]
