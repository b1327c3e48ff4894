"""Which BLAS routines a program imports, which files serve them, and what may go wrong."""

from blasprobe.program.examiner import examine
from blasprobe.program.hazards import hazards, out_of_reach, unloadable
from blasprobe.program.inventory import Caller, Inventory, Library, Runtime, merged, title_of
from blasprobe.program.records import File, Program, Provider, Use, found, why
from blasprobe.program.survey import Survey
from blasprobe.program.symbols import (
    defined_in,
    is_blas,
    is_vendors_own,
    significant,
    static_trace,
)

__all__ = [
    "Caller",
    "File",
    "Inventory",
    "Library",
    "Program",
    "Provider",
    "Runtime",
    "Survey",
    "Use",
    "abi",
    "defined_in",
    "examine",
    "found",
    "hazards",
    "is_blas",
    "is_vendors_own",
    "launch",
    "merged",
    "openmp",
    "out_of_reach",
    "python",
    "scripts",
    "significant",
    "stand_ins",
    "static_trace",
    "title_of",
    "unloadable",
    "why",
]
