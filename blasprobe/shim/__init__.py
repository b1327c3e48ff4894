"""The one generator of code that joins a caller's ABI to a backend's."""

from blasprobe.shim.archive import ADAPTERS, OPENBLAS_FUNCTIONS, adapters_for, openblas_archive
from blasprobe.shim.facade import facade_files
from blasprobe.shim.library import MACHINES, homes_of, library_sources
from blasprobe.shim.measuring import MeasuredSymbol, measuring_sources
from blasprobe.shim.needed import KEEPER, STAND_INS, keeper, stand_ins
from blasprobe.shim.routes import (
    Route,
    as_standard,
    captured,
    files_of,
    function_routes,
    return_style,
    routes_from,
    thread_functions,
)
from blasprobe.shim.startup import STARTUP, startup_object
from blasprobe.shim.widths import can_adapt, has_integers

__all__ = [
    "ADAPTERS",
    "KEEPER",
    "MACHINES",
    "OPENBLAS_FUNCTIONS",
    "STAND_INS",
    "STARTUP",
    "MeasuredSymbol",
    "Route",
    "adapters_for",
    "as_standard",
    "can_adapt",
    "captured",
    "facade_files",
    "files_of",
    "function_routes",
    "has_integers",
    "homes_of",
    "keeper",
    "library_sources",
    "measuring_sources",
    "openblas_archive",
    "return_style",
    "routes_from",
    "stand_ins",
    "startup_object",
    "thread_functions",
]
