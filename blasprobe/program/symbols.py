"""Which of a file's symbols are BLAS or LAPACK routines."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Set

from blasprobe import catalog
from blasprobe.binary import Binary, contained_functions, per_binary, search_constants, try_read
from blasprobe.platforms import system_of

_SMALL_HELPERS = frozenset({"lsame", "lsamen", "second", "dsecnd", "dcabs1", "scabs1"})
# LAPACK's auxiliary routines, which packages copy, and its tuning hooks, which they may replace.
_AUXILIARY = re.compile(
    r"[sdczi]la\w+|chla_\w+|ipar\w+|ieeeck|[sd](isnan|roundup_lwork|combssq)"
    r"|[cz](s[yp](mv|r2?)|rot)|(s|d|cs|zd)rscl|i[cz]max1|(sc|dz)sum1"
)
_MANY = 50
# Text that the error handlers of most libraries hold, and that stripping leaves behind.
_TRACES = ("On entry to ", "was incorrect on entry to", "to routine %s was incorrect")


def routines_among(symbols: Set[str]) -> dict[str, str]:
    """The routine behind each symbol that has a well-known mangling."""
    table = catalog.well_known_symbols()
    names = ((symbol, table[symbol]) for symbol in filter(table.__contains__, symbols))
    return {symbol: name for symbol, name in names if name not in catalog.ERROR_HANDLERS}


@per_binary
def imported_by(binary: Binary) -> Mapping[str, str]:
    return routines_among(binary.undefined)


@per_binary
def defined_in(binary: Binary) -> Mapping[str, str]:
    """The routines that a file exports, under a well-known mangling or its own."""
    found = routines_among(binary.defined)
    if "zdotc" not in found.values() and _may_be_renamed(binary):
        for mangling in catalog.manglings_in(binary.defined):
            routines = catalog.routines_in(binary.defined, mangling) - catalog.ERROR_HANDLERS
            found |= {catalog.mangle(routine, mangling): routine for routine in routines}
    return found


def aliases_in(binary: Binary, names: Set[str]) -> dict[str, str]:
    """Those of `names` that a BLAS exports beside its usual ones, as MKL does dgemm and DGEMM."""
    usual = defined_in(binary)
    others = names & binary.defined if is_blas(binary) else ()
    found = ((name, catalog.demangle(name, plain=True)) for name in others if name not in usual)
    return {
        name: known[0] for name, known in found if known and known[0] not in catalog.ERROR_HANDLERS
    }


def _may_be_renamed(binary: Binary) -> bool:
    names = "\0".join(binary.defined) if binary.kind == "shared" else ""
    return "zdotc" in names or "ZDOTC" in names


@per_binary
def is_blas(binary: Binary) -> bool:
    """Whether a file is a BLAS or LAPACK, rather than a user with a part of one linked in."""
    routines = set(defined_in(binary).values())
    return binary.kind == "shared" and bool(routines and catalog.complete_apis(routines))


@per_binary
def is_vendors_own(binary: Binary) -> bool:
    """Whether a file is a BLAS, or one of the layers, kernels and add-ons that come with it."""
    if is_blas(binary) or binary.kind != "shared":
        return is_blas(binary)
    name, vendors = binary.path.name, _named_vendors()
    if any(vendor.plugins and re.search(vendor.plugins, name) for vendor in vendors.values()):
        return True
    # A name alone is too little: other projects have a libatlas, and users a libmkl_tools.
    kin = (pattern for pattern in vendors if pattern.search(name))
    beside = (
        p
        for pattern in kin
        for p in binary.path.parent.glob(system_of(binary).shared_glob)
        if pattern.search(p.name)
    )
    return any(is_blas(other) for other in map(try_read, sorted(beside, reverse=True)) if other)


@functools.cache
def _named_vendors() -> dict[re.Pattern[str], catalog.Vendor]:
    """Each vendor, by the pattern with which the names of its libraries begin."""
    vendors = (v for v in catalog.vendors().values() if v.files and v is not catalog.vendor())
    return {re.compile(f"^(?:lib(?:lapack_)?)?(?:{v.files})"): v for v in vendors}


def significant(routines: Set[str]) -> bool:
    """Whether these are more than the few helpers that libraries with no BLAS often copy."""
    return bool(routines - _SMALL_HELPERS)


def is_auxiliary(routine: str) -> bool:
    return (
        routine in catalog.ERROR_HANDLERS
        or routine in _SMALL_HELPERS
        or bool(_AUXILIARY.fullmatch(routine))
    )


def _does_arithmetic(routine: str) -> bool:
    return not is_auxiliary(routine) and not routine.startswith("LAPACKE_")


@per_binary
def _contained(binary: Binary) -> Mapping[str, str] | None:
    """A file's own routines, exported or not. None if it is stripped, and exports none."""
    exported = defined_in(binary)
    # One that exports many is told by those, and its other symbols may be millions.
    inside = contained_functions(binary) if len(exported) < _MANY else set()
    found = {**exported, **routines_among((inside or set()) - binary.stranded)}
    found = {symbol: routine for symbol, routine in found.items() if _does_arithmetic(routine)}
    return None if inside is None and not found else found


@per_binary
def compiled_in(binary: Binary) -> Mapping[str, str]:
    """The routines whose code is in a file that is no BLAS, without those that only forward."""
    if is_vendors_own(binary) or not (held := _contained(binary)):
        return {}
    imported = set(imported_by(binary).values())
    # A stub hands its routine on under another name, and a C interface to the Fortran one.
    own = {symbol: routine for symbol, routine in held.items() if routine not in imported}
    imported |= set(map(catalog.base_of, imported)) if own else set()
    own = {s: routine for s, routine in own.items() if catalog.base_of(routine) not in imported}
    # An adapter of results has its target's name, and looks that up as it runs.
    adapts = "dlsym" in binary.undefined and all(map(catalog.return_fact, own.values()))
    return {} if adapts else own


@per_binary
def static_trace(binary: Binary) -> str | None:
    """What shows that a BLAS was linked into this file."""
    if names := sorted(compiled_in(binary)):
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        return f"it holds its own {', '.join(names[:3])}{more}"
    if is_vendors_own(binary) or imported_by(binary) or _contained(binary) is not None:
        return None
    if any(search_constants(binary, text) for text in _TRACES):
        return "it is stripped, but holds the message of a BLAS's error handler"
    return None
