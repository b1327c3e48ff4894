"""The only place that mangles the names of routines."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Set

from blasprobe.catalog.facade import PRIVATE_MANGLINGS
from blasprobe.catalog.table import C_FORMS, api_of, complete_apis, is_complete, routines_of
from blasprobe.core import APIS, Api, Interface, Mangling

API_TITLES: dict[Api, str] = {api: api.upper() for api in APIS}
STANDARD = Mangling()
SUFFIXED_ILP64 = Mangling("", "_64_", "64_")
# A library that has these keeps an older LAPACK under the standard names.
_SUPERSEDING = tuple(Mangling("", suffix, suffix) for suffix in ("$NEWLAPACK", "$NEWLAPACK$ILP64"))
WELL_KNOWN = (
    *(
        Mangling(prefix, *suffixes)
        for prefix in ("", "scipy_")
        for suffixes in (("_", ""), ("_64_", "64_"), ("_64_", "_64"))
    ),
    *_SUPERSEDING,
)
# The manglings of other Fortran compilers. Such names are common words, so they count for less.
PLAIN = (
    Mangling(fortran_suffix=""),
    Mangling(fortran_suffix="", upper_case=True),
    Mangling(upper_case=True),
)
_FORTRAN_SAMPLE = (
    "dgemm",
    "sgemm",
    "zgemm",
    "ddot",
    "sdot",
    "dcopy",
    "zdotc",
    "dgesv",
    "zgesv",
    "dpotrf",
    "cheev",
)
_C_SAMPLE = (
    "cblas_dgemm",
    "cblas_ddot",
    "cblas_zgemm",
    "LAPACKE_dgesv",
    "LAPACKE_cheev",
    "LAPACKE_dpotrf",
)


def mangle(routine: str, mangling: Mangling) -> str:
    """The symbol for `dgemm`, `cblas_dgemm` or `LAPACKE_dgesv`."""
    if routine.startswith(("cblas_", "LAPACKE_")):
        return mangle_c(routine, mangling)
    name = routine.upper() if mangling.upper_case else routine
    return mangling.prefix + name + mangling.fortran_suffix


def mangle_c(name: str, mangling: Mangling) -> str:
    """The symbol for any C function, a vendor's own included."""
    return mangling.prefix + name + mangling.c_suffix


def facade_manglings(interface: Interface | None) -> tuple[Mangling, ...]:
    """The manglings that a facade answers to. Callers of an ILP64 library use one of two."""
    return (STANDARD, SUFFIXED_ILP64) if interface == "ilp64" else (STANDARD,)


@functools.cache
def _symbols(mangling: Mangling, apis: tuple[Api, ...] = APIS) -> dict[str, str]:
    table: dict[str, str] = {}
    for api in apis:
        suffix = mangling.c_suffix if api in C_FORMS else mangling.fortran_suffix
        case = str.upper if mangling.upper_case and api not in C_FORMS else str
        table.update({mangling.prefix + case(name) + suffix: name for name in routines_of(api)})
    return table


def routines_in(symbols: Set[str], mangling: Mangling) -> frozenset[str]:
    table = _symbols(mangling)
    few, many = sorted((table.keys(), symbols), key=len)
    return frozenset(map(table.__getitem__, filter(many.__contains__, few)))


@functools.cache
def well_known_symbols() -> Mapping[str, str]:
    """The routine behind each symbol that `demangle` knows without `plain`."""
    table: dict[str, str] = {}
    for mangling in (*WELL_KNOWN, *PRIVATE_MANGLINGS.values()):
        table |= _symbols(mangling)
    return table


def demangle(symbol: str, plain: bool = False) -> tuple[str, Mangling] | None:
    """The routine behind a symbol in any well-known mangling; with `plain`, also `dgemm`, `DGEMM`.

    A Fortran name does not tell which C suffix goes with it; the commoner one is returned.
    """
    known = PRIVATE_MANGLINGS.values() if symbol.startswith("blasprobe_") else WELL_KNOWN
    for mangling in (*known, *PLAIN) if plain else known:
        if routine := _symbols(mangling).get(symbol):
            return routine, mangling
    return None


def canonical(name: str) -> str | None:
    """The routine that a person means by `CHEEV`, `cheev_` or `lapacke_dgesv`."""
    lower = re.sub("lapacke_", "LAPACKE_", name.strip().lower())
    if api_of(lower):
        return lower
    found = demangle(lower)
    return found[0] if found else None


def manglings_in(symbols: Set[str]) -> list[Mangling]:
    """The manglings under which a library defines routines, its main one first.

    A further mangling counts only if it covers a whole API, since libraries leak stray names.
    """
    if not any(_sampled(symbols, mangling, _FORTRAN_SAMPLE) >= 3 for mangling in WELL_KNOWN):
        for mangling in PLAIN:
            if _has_whole_fortran_api(symbols, mangling):
                return [mangling]
    known = [mangling for mangling in WELL_KNOWN if _c_suffix_fits(mangling, symbols)]
    counted = [(mangling, _sampled(symbols, mangling)) for mangling in known]
    present = [(mangling, sample) for mangling, sample in counted if sample]
    whole = [mangling for mangling, sample in present if sample >= 3]
    if len(whole) > 1:
        apis = {mangling: complete_apis(routines_in(symbols, mangling)) for mangling in whole}
        whole = [mangling for mangling in whole if apis[mangling]] or whole[:1]
        whole.sort(key=lambda m: ("lapack" not in apis[m], m not in _SUPERSEDING))
    if whole:
        return whole
    if unusual := _unusual_mangling(symbols):
        return [unusual]
    return [mangling for mangling, _ in present[:1]]


def _sampled(
    symbols: Set[str], mangling: Mangling, sample: tuple[str, ...] = _FORTRAN_SAMPLE + _C_SAMPLE
) -> int:
    return sum(map(symbols.__contains__, _mangled(sample, mangling)))


@functools.cache
def _mangled(routines: tuple[str, ...], mangling: Mangling) -> tuple[str, ...]:
    return tuple(mangle(routine, mangling) for routine in routines)


def _has_whole_fortran_api(symbols: Set[str], mangling: Mangling) -> bool:
    if _sampled(symbols, mangling, _FORTRAN_SAMPLE) < 3:
        return False
    return not {"blas", "lapack"}.isdisjoint(complete_apis(routines_in(symbols, mangling)))


def _c_suffix_fits(mangling: Mangling, symbols: Set[str]) -> bool:
    """Whether, of the manglings that differ only in the C suffix, this one fits best or first."""
    variants = [
        other
        for other in WELL_KNOWN
        if (other.prefix, other.fortran_suffix) == (mangling.prefix, mangling.fortran_suffix)
    ]
    return mangling == max(variants, key=lambda variant: _sampled(symbols, variant))


def _unusual_mangling(symbols: Set[str]) -> Mangling | None:
    """A build's own prefix or suffix. It must cover all of BLAS, which internal names do not."""
    shaped = (re.fullmatch(r"(\w*)dgemm_(\w*)", name) for name in symbols if "dgemm_" in name)
    options = [Mangling(found[1], f"_{found[2]}", found[2]) for found in shaped if found]
    for mangling in sorted(options, key=repr):
        # Wrappers with other arguments, such as Fortran 95's, have no error handler of their own.
        if mangle("xerbla", mangling) in symbols:
            table = _symbols(mangling, ("blas",))
            if is_complete("blas", {table[name] for name in table.keys() & symbols}):
                return mangling
    return None
