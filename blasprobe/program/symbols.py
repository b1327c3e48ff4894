"""Which of a file's symbols are BLAS or LAPACK routines."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Set

from blasprobe import catalog
from blasprobe.binary import Binary, contained_symbols, search_constants

# A program may replace these, so they are no calls to a BLAS and are never forwarded.
ERROR_HANDLERS = frozenset({"xerbla", "xerbla_array", "cblas_xerbla", "LAPACKE_xerbla"})
_SMALL_HELPERS = frozenset({"lsame", "lsamen", "second", "dsecnd", "dcabs1", "scabs1"})
# Text that the error handlers of most libraries hold, and that stripping leaves behind.
_TRACES = ("On entry to ", "was incorrect on entry to", "to routine %s was incorrect")


def routines_among(symbols: Set[str]) -> dict[str, str]:
    """Symbol -> routine, for the well-known manglings."""
    likely = (name for name in symbols if name[-1:] == "_" or "blas_" in name or "KE_" in name)
    found = ((symbol, catalog.demangle(symbol)) for symbol in likely)
    return {symbol: name[0] for symbol, name in found if name and name[0] not in ERROR_HANDLERS}


@functools.lru_cache(maxsize=1024)
def defined_in(binary: Binary) -> Mapping[str, str]:
    """The routines that it exports, under a well-known mangling or its own."""
    found = routines_among(binary.defined)
    if "zdotc" not in found.values() and _may_be_renamed(binary):
        for mangling in catalog.manglings_in(binary.defined):
            routines = catalog.routines_in(binary.defined, mangling) - ERROR_HANDLERS
            found |= {catalog.mangle(routine, mangling): routine for routine in routines}
    return found


def aliases_in(binary: Binary, names: Set[str]) -> dict[str, str]:
    """Those of `names` that a BLAS exports beside its usual ones, as MKL does dgemm and DGEMM."""
    others = (names & binary.defined) - defined_in(binary).keys() if is_blas(binary) else ()
    found = ((name, catalog.demangle(name, plain=True)) for name in others)
    return {name: known[0] for name, known in found if known and known[0] not in ERROR_HANDLERS}


def _may_be_renamed(binary: Binary) -> bool:
    return binary.kind == "shared" and any("zdotc" in n or "ZDOTC" in n for n in binary.defined)


@functools.lru_cache(maxsize=1024)
def is_blas(binary: Binary) -> bool:
    """Whether it is a BLAS or LAPACK itself, rather than a user with a part of one linked in."""
    routines = set(defined_in(binary).values())
    return binary.kind == "shared" and bool(routines and catalog.complete_apis(routines))


def significant(routines: Set[str]) -> bool:
    """Libraries that have no BLAS in them often carry their own copies of a few helpers."""
    return bool(routines - _SMALL_HELPERS)


def static_trace(binary: Binary) -> str | None:
    """What shows that a BLAS was linked into this file."""
    inside = routines_among(contained_symbols(binary) | binary.defined)
    names = sorted(symbol for symbol, routine in inside.items() if significant({routine}))
    if names:
        return f"it holds its own {', '.join(names[:3])}"
    if any(search_constants(binary, text) for text in _TRACES):
        return "it is stripped, but holds the message of a BLAS's error handler"
    return None
