"""The routines of each API, and the only speller of their symbols."""

from __future__ import annotations

import functools
import re
from collections.abc import Set
from pathlib import Path

from blasprobe.model import APIS, Api, Spelling

API_TITLES: dict[Api, str] = {api: api.upper() for api in APIS}
STANDARD = Spelling()
# Functions whose result depends on the complex-return convention, with their argument counts.
COMPLEX_FUNCTIONS = {"cdotc": 5, "cdotu": 5, "zdotc": 5, "zdotu": 5, "cladiv": 2, "zladiv": 2}

_C_PREFIXES: dict[Api, str] = {"cblas": "cblas_", "lapacke": "LAPACKE_"}
_KNOWN = tuple(
    Spelling(prefix, *suffixes)
    for prefix in ("", "scipy_")
    for suffixes in (("_", ""), ("_64_", "64_"), ("_64_", "_64"))
)
_WITHOUT_UNDERSCORE = Spelling(fortran_suffix="")
# LAPACK grows with each release, so an older one that is whole has only most of today's names.
_ENOUGH: dict[Api, float] = {"blas": 0.95, "cblas": 0.95, "lapack": 0.75, "lapacke": 0.65}
_FLOAT_FUNCTION = re.compile(
    r"sdot|sdsdot|sc?(nrm2|asum|sum|amax|amin)|sm(ax|in)|scabs1|scsum1|second|sroundup_lwork"
    r"|[sc]lan(g[bet]|h[befpst]|s[bfpty]|t[bpr])|slamch|slamc3|slapy[23]|slarmm|slarnd|slaran"
    r"|slatm[23]|[sc]la_\w+(rcond(_[cx])?|rpvgrw)"
)


@functools.cache
def _lists(api: Api) -> tuple[frozenset[str], frozenset[str]]:
    text = (Path(__file__).parent / "routines" / f"{api}.txt").read_text()
    prefix = _C_PREFIXES.get(api, "")
    _, required, optional = re.split(r"#.*", text)
    names = frozenset(prefix + name for name in required.split())
    return names, names.union(prefix + name for name in optional.split())


def required_of(api: Api) -> frozenset[str]:
    """The routines that the reference implementation of this API has."""
    return _lists(api)[0]


def routines_of(api: Api) -> frozenset[str]:
    """The same, with later additions and common extensions."""
    return _lists(api)[1]


def api_of(routine: str) -> Api | None:
    return next((api for api in APIS if routine in routines_of(api)), None)


def complete_apis(routines: Set[str]) -> tuple[Api, ...]:
    return tuple(api for api in APIS if _is_complete(api, routines))


def _is_complete(api: Api, routines: Set[str]) -> bool:
    return len(required_of(api) & routines) >= _ENOUGH[api] * len(required_of(api))


def float_functions(routines: Set[str]) -> list[str]:
    """Those that return a REAL, which f2c's convention widens to a double."""
    return sorted(filter(_FLOAT_FUNCTION.fullmatch, routines))


def spell(routine: str, spelling: Spelling) -> str:
    """The symbol for `dgemm`, `cblas_dgemm` or `LAPACKE_dgesv`."""
    if routine.startswith(("cblas_", "LAPACKE_")):
        return spell_c(routine, spelling)
    return spelling.prefix + routine + spelling.fortran_suffix


def spell_c(name: str, spelling: Spelling) -> str:
    """The symbol for any C function, a vendor's own included."""
    return spelling.prefix + name + spelling.c_suffix


@functools.cache
def _symbols(spelling: Spelling, apis: tuple[Api, ...] = APIS) -> dict[str, str]:
    table: dict[str, str] = {}
    for api in apis:
        suffix = spelling.c_suffix if api in _C_PREFIXES else spelling.fortran_suffix
        table.update({spelling.prefix + name + suffix: name for name in routines_of(api)})
    return table


def routines_in(symbols: Set[str], spelling: Spelling) -> frozenset[str]:
    return frozenset([name for symbol, name in _symbols(spelling).items() if symbol in symbols])


def unspell(symbol: str) -> tuple[str, Spelling] | None:
    """The routine behind a symbol in any well-known spelling.

    A Fortran name does not tell which C suffix goes with it; the commoner one is returned.
    """
    for spelling in _KNOWN:
        if routine := _symbols(spelling).get(symbol):
            return routine, spelling
    return None


def canonical(name: str) -> str | None:
    """The routine that a person means by `CHEEV`, `cheev_` or `lapacke_dgesv`."""
    lower = re.sub("lapacke_", "LAPACKE_", name.strip().lower())
    if api_of(lower):
        return lower
    found = unspell(lower)
    return found[0] if found else None


def spellings_in(symbols: Set[str]) -> list[Spelling]:
    """The spellings under which a library defines routines, its main one first.

    A further spelling counts only if it covers a whole API, since libraries leak stray names.
    """
    known = [spelling for spelling in _KNOWN if _c_suffix_fits(spelling, symbols)]
    counted = [(spelling, _sampled(symbols, spelling)) for spelling in known]
    present = [(spelling, sample) for spelling, sample in counted if sample]
    whole = [spelling for spelling, sample in present if sample >= 3]
    if len(whole) > 1:
        apis = {spelling: complete_apis(routines_in(symbols, spelling)) for spelling in whole}
        whole = [spelling for spelling in whole if apis[spelling]] or whole[:1]
    if whole:
        return whole
    if unusual := _unusual_spelling(symbols):
        return [unusual]
    return [spelling for spelling, _ in present[:1]]


def _sampled(symbols: Set[str], spelling: Spelling) -> int:
    sample = ("dgemm", "sgemm", "zgemm", "ddot", "sdot", "dcopy", "zdotc", "dgesv", "zgesv")
    sample_c = ("cblas_dgemm", "cblas_ddot", "cblas_zgemm", "LAPACKE_dgesv", "LAPACKE_cheev")
    others = ("dpotrf", "cheev", "LAPACKE_dpotrf")
    return sum(spell(name, spelling) in symbols for name in (*sample, *sample_c, *others))


def _c_suffix_fits(spelling: Spelling, symbols: Set[str]) -> bool:
    """Of known spellings that differ only in the C suffix, keeps the one in use, or the first."""
    twins = [
        other
        for other in _KNOWN
        if (other.prefix, other.fortran_suffix) == (spelling.prefix, spelling.fortran_suffix)
    ]
    return spelling == max(twins, key=lambda twin: _sampled(symbols, twin))


def _unusual_spelling(symbols: Set[str]) -> Spelling | None:
    """A build's own prefix or suffix. It must cover all of BLAS, which internal names do not."""
    shaped = (re.fullmatch(r"(\w*)dgemm_(\w*)", name) for name in symbols if "dgemm_" in name)
    options = [Spelling(found[1], f"_{found[2]}", found[2]) for found in shaped if found]
    for spelling in (*sorted(options, key=repr), _WITHOUT_UNDERSCORE):
        # Wrappers with other arguments, such as Fortran 95's, have no error handler of their own.
        if spell("xerbla", spelling) in symbols:
            table = _symbols(spelling, ("blas",))
            if _is_complete("blas", {table[name] for name in table.keys() & symbols}):
                return spelling
    return None
