"""Which BLAS routines a program imports, which files serve them, and what may go wrong."""

from blasprobe.program.examining import examine
from blasprobe.program.hazards import hazards, out_of_reach, unloadable, why
from blasprobe.program.records import File, Program, Provider, Use, found
from blasprobe.program.symbols import ERROR_HANDLERS, defined_in, is_blas, significant, static_trace

__all__ = [
    "ERROR_HANDLERS",
    "File",
    "Program",
    "Provider",
    "Use",
    "defined_in",
    "examine",
    "found",
    "hazards",
    "is_blas",
    "launch",
    "openmp",
    "out_of_reach",
    "python",
    "scripts",
    "significant",
    "static_trace",
    "unloadable",
    "why",
]
