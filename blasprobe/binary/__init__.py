"""Bytes to `Binary`: ELF, ar, linker scripts, Mach-O and PE. Knows nothing of BLAS."""

from blasprobe.binary.reader import (
    contained_symbols,
    link_inputs,
    mentions,
    read_binary,
    search_constants,
    try_read,
)
from blasprobe.binary.records import Binary, Member

__all__ = [
    "Binary",
    "Member",
    "contained_symbols",
    "link_inputs",
    "mentions",
    "read_binary",
    "search_constants",
    "try_read",
]
