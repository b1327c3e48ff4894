"""The one generator of code that joins a caller's ABI to a backend's."""

from blasprobe.shim.archive import ADAPTERS, adapters_for
from blasprobe.shim.library import MACHINES, library_sources
from blasprobe.shim.routes import Route, as_standard, return_style, routes_from

__all__ = [
    "ADAPTERS",
    "MACHINES",
    "Route",
    "adapters_for",
    "as_standard",
    "library_sources",
    "return_style",
    "routes_from",
]
