"""Bytes to `Binary`: ELF, ar, linker scripts, Mach-O and PE. Knows nothing of BLAS."""

from blasprobe.binary.archive import SLIM_LTO
from blasprobe.binary.closure import Closure, close_over
from blasprobe.binary.files import map_file, reading
from blasprobe.binary.ldso import configured_folders, processor_features
from blasprobe.binary.loader import (
    PRELOAD_SOURCES,
    Loaded,
    Loader,
    Reason,
    answered,
    by_soname,
    is_privileged,
    missing_versions,
)
from blasprobe.binary.reader import (
    contained_symbols,
    functions_in,
    inner_calls,
    link_inputs,
    linking,
    mentions,
    read_binary,
    search_constants,
    try_read,
)
from blasprobe.binary.records import Binary
from blasprobe.binary.relaxation import suffers_from_relaxation
from blasprobe.binary.writer import anchor_library

__all__ = [
    "PRELOAD_SOURCES",
    "SLIM_LTO",
    "Binary",
    "Closure",
    "Loaded",
    "Loader",
    "Reason",
    "anchor_library",
    "answered",
    "by_soname",
    "close_over",
    "configured_folders",
    "contained_symbols",
    "functions_in",
    "inner_calls",
    "is_privileged",
    "link_inputs",
    "linking",
    "map_file",
    "mentions",
    "missing_versions",
    "processor_features",
    "read_binary",
    "reading",
    "search_constants",
    "suffers_from_relaxation",
    "try_read",
    "writer",
]
