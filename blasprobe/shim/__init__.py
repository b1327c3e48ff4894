"""The one generator of code that joins a caller's ABI to a backend's."""

from blasprobe.shim.archive import (
    ADAPTERS,
    OPENBLAS_FUNCTIONS,
    adapters_for,
    openblas_archive,
    suffixed_names,
)
from blasprobe.shim.auxiliaries import helper_source, openblas_functions_on
from blasprobe.shim.facade import ANCHOR_FUNCTION, Facade
from blasprobe.shim.imported import front_of
from blasprobe.shim.native_code import EXPORTED, LOADER, NATIVE_FLAGS, integer_bits
from blasprobe.shim.needed import (
    KEEPER,
    STAND_INS,
    empty_library,
    keeper,
    kept_functions,
    stand_ins,
)
from blasprobe.shim.routes import (
    OPENMP_THREADS,
    Route,
    ThreadFunctions,
    as_standard,
    captured,
    files_of,
    function_routes,
    return_style,
    routes_from,
    thread_functions,
)
from blasprobe.shim.startup import STARTUP, startup_object
from blasprobe.shim.stubs.library import MACHINES, library_sources
from blasprobe.shim.stubs.measured import MeasuredSymbol, measured_sources
from blasprobe.shim.widths import can_adapt, has_integers

__all__ = [
    "ADAPTERS",
    "ANCHOR_FUNCTION",
    "EXPORTED",
    "KEEPER",
    "LOADER",
    "MACHINES",
    "NATIVE_FLAGS",
    "OPENBLAS_FUNCTIONS",
    "OPENMP_THREADS",
    "STAND_INS",
    "STARTUP",
    "Facade",
    "MeasuredSymbol",
    "Route",
    "ThreadFunctions",
    "adapters_for",
    "as_standard",
    "can_adapt",
    "captured",
    "empty_library",
    "files_of",
    "front_of",
    "function_routes",
    "has_integers",
    "helper_source",
    "integer_bits",
    "keeper",
    "kept_functions",
    "library_sources",
    "measured_sources",
    "openblas_archive",
    "openblas_functions_on",
    "return_style",
    "routes_from",
    "stand_ins",
    "startup_object",
    "suffixed_names",
    "thread_functions",
]
