"""Bytes to `Binary`: ELF, ar, linker scripts, PE, COFF, Mach-O and .tbd. Knows nothing of BLAS."""

from blasprobe.binary.archive import SLIM_LTO
from blasprobe.binary.closure import Closure, close_over
from blasprobe.binary.debug import Prototype, Unit, calling_units
from blasprobe.binary.files import is_collection, reading, unreadable
from blasprobe.binary.reader import (
    contained_functions,
    functions_in,
    inner_calls,
    is_linker_script,
    is_same_code,
    kind_of,
    looked_up_by,
    may_be_code,
    mentions,
    outline_of,
    per_binary,
    read_binary,
    reopened,
    script_inputs,
    search_constants,
    sections_of,
    slices,
    symbol_versions,
    try_read,
    version_tables,
)
from blasprobe.binary.records import Binary, Damaged
from blasprobe.binary.relaxation import suffers_from_relaxation
from blasprobe.binary.writers.elf import anchor_library

__all__ = [
    "SLIM_LTO",
    "Binary",
    "Closure",
    "Damaged",
    "Prototype",
    "Unit",
    "anchor_library",
    "calling_units",
    "close_over",
    "contained_functions",
    "functions_in",
    "inner_calls",
    "is_collection",
    "is_linker_script",
    "is_same_code",
    "kind_of",
    "looked_up_by",
    "may_be_code",
    "mentions",
    "outline_of",
    "per_binary",
    "read_binary",
    "reading",
    "reopened",
    "script_inputs",
    "search_constants",
    "sections_of",
    "slices",
    "suffers_from_relaxation",
    "symbol_versions",
    "try_read",
    "unreadable",
    "version_tables",
    "writers",
]
