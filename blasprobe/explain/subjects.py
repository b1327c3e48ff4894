"""Whether a word from a log has to do with BLAS, and with which API and vendor."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from blasprobe import catalog
from blasprobe.core import Api, Interface, Mangling
from blasprobe.platforms import Linux, link_dialects
from blasprobe.platforms.link_command import Input

_BREAKS = bytes(byte if chr(byte).isalnum() or byte == ord("_") else 32 for byte in range(256))
# Far more is named after BLAS than is one: cuBLAS, GraphBLAS, ScaLAPACK, a project's own wrappers.
_GENERIC = re.compile(r"(ref|f77|f|c|r|ptc|ptf77|coin)?(blas|lapacke?)\d*([_.-].*)?|flame")
_BEFORE_VENDOR = re.compile(r"(lib(s|t|pt|\w+_)?)?")
_AFTER_VENDOR = re.compile(r"[op]?[^a-z].*")
# A routine that every library of an API has.
SAMPLES = {"blas": "dgemm_", "cblas": "cblas_dgemm", "lapack": "dgesv_", "lapacke": "LAPACKE_dgesv"}
_APIS: tuple[Api, ...] = ("lapacke", "cblas", "lapack")


class Call(NamedTuple):
    """A routine, as some code asks for it."""

    symbol: str
    routine: str
    mangling: Mangling
    is_cxx: bool = False  # it was declared without extern "C"

    @property
    def api(self) -> Api:
        return catalog.api_of(self.routine) or api_named(self.routine)

    @property
    def deprecation(self) -> str | None:
        if not (successor := catalog.successor_of(self.routine)):
            return None
        return f"LAPACK 3.6 replaced {self.routine} with {successor}, and many builds leave it out"

    @property
    def width(self) -> Interface | None:
        """The width that its name implies."""
        return "ilp64" if "64" in self.mangling.fortran_suffix else None


def call_of(symbol: str) -> Call | None:
    if found := catalog.demangle(symbol, plain=True):
        return Call(symbol, *found)
    if re.fullmatch(r"(cblas|LAPACKE)_[a-z]\w+", symbol):  # a vendor's extension
        return Call(symbol, symbol, catalog.STANDARD)
    length = re.match(r"_Z(\d\d?)", symbol)
    name = symbol[length.end() :][: int(length[1])] if length else symbol.partition("(")[0]
    found = catalog.demangle(name)
    return Call(name, *found, is_cxx=True) if found else None


def calls_among(symbols: Iterable[str]) -> list[Call]:
    return [call for call in map(call_of, symbols) if call]


@functools.lru_cache(maxsize=4096)
def vendor_of(word: str) -> catalog.Vendor | None:
    """The vendor that a library, header or package is named after; the generic one for `blas`."""
    name = Input(word).file_names()[0].lower()
    stem = link_dialects.library_name(name) or name.removesuffix(".h")
    file = Linux().shared_file(stem)  # one form for the files of every system
    for vendor in catalog.vendors().values():
        if " " in word and vendor.needs and re.search(vendor.needs, f"/{name}.framework/", re.I):
            return vendor
        found = re.search(vendor.files, file) if vendor.files else None
        if found and not vendor.portable_lapack and _BEFORE_VENDOR.fullmatch(file[: found.start()]):
            end = found.end() - (not found[0][-1].isalpha())
            if _AFTER_VENDOR.fullmatch(file[end:]):
                return vendor
        if stem in (vendor.id, *vendor.pkgconfig_names) and vendor.symbols:
            return vendor
    return catalog.vendor() if _GENERIC.fullmatch(stem) else None


def is_blas_library(word: str) -> bool:
    """Whether a file's name is that of a BLAS or a LAPACK, or of a part of one."""
    return is_library(word) and bool(vendor_of(word)) and ".cpython-" not in word


def owner_of(symbol: str) -> catalog.Vendor | None:
    """The vendor whose own function or variable this is."""
    owners = (v for v in catalog.vendors().values() if v.symbols and re.match(v.symbols, symbol))
    return next(owners, None)


def runtime_of(symbol: str) -> catalog.SupportKind | None:
    """The kind of support library that has this symbol, to judge by its name."""
    kinds = catalog.support_kinds()
    return next((k for k in kinds if k.symbols and re.fullmatch(k.symbols, symbol)), None)


def is_known(symbol: str) -> bool:
    """Whether it is a routine, a vendor's own function or a runtime's."""
    return bool(call_of(symbol) or owner_of(symbol) or runtime_of(symbol))


def runtime_library(kind: catalog.SupportKind, symbol: str, user: str) -> str:
    """The library of this kind that the file `user` wants for this symbol."""
    vendor = vendor_of(user) or catalog.vendor()
    named = (library for name, library in vendor.support_of.items() if name in user)
    return next((name for name in named if name in kind.libraries), kind.library_for(symbol))


def runtime_named(word: str) -> catalog.SupportKind | None:
    """The kind of support library that a linker's input is."""
    name = link_dialects.library_name(Input(word).file_names()[0]) or ""
    stem = re.sub(r"-[0-9a-f]{8}.*", "", name)  # as in a wheel
    return next((kind for kind in catalog.support_kinds() if stem in kind.libraries), None)


def api_named(word: str) -> Api:
    return next((api for api in _APIS if api in os.path.basename(word).lower()), "blas")


def width_named(file: str) -> Interface | None:
    """The width that a library's name implies, if that is not the usual one."""
    name = os.path.basename(file)
    return "ilp64" if re.search(r"(?<![\d_-])(?<!_lp)64(?!\d)|_64\b", name) else None


def asks_for_wide_integers(commands: str) -> bool:
    """Whether some of these compile commands has an option or a macro that means ILP64."""
    rules = (rule for compiler in catalog.compilers() for rule in compiler.options)
    options = [rule.pattern for rule in rules if rule.facts.get("interface") == "ilp64"]
    macros = {name for vendor in catalog.vendors().values() for name in vendor.ilp64_definitions}
    return bool(re.search("|".join([*options, *(rf" -D{name}\b" for name in macros)]), commands))


class Subject(NamedTuple):
    """What a check or a message is about."""

    api: Api
    call: Call | None = None
    name: str | None = None  # of a library or a package
    vendor: str | None = None  # unless any would do
    is_package: bool = False  # the build asks pkg-config or CMake for the name

    @property
    def choice(self) -> tuple[str, ...]:
        """The options that choose such a backend."""
        vendor = ("--vendor", self.vendor) if self.vendor else ()
        return vendor if self.api == "blas" else (*vendor, "--require", self.api)


def subject_of(text: str) -> Subject | None:
    words = [word.rstrip(".") for word in re.findall(r"[\w./+-]+", text)]
    # A folder may be named after a BLAS, and say nothing.
    words = [word for word in words if "/" not in word or is_library(word) or is_header(word)]
    call = next(filter(None, map(call_of, words)), None)
    named = [(word, vendor) for word in words if (vendor := vendor_of(word))]
    if not named:
        return Subject(call.api, call) if call else None
    name, vendor = next((pair for pair in named if pair[1] is not catalog.vendor()), named[0])
    api = call.api if call else api_named(named[0][0])
    is_package = not call and bool(re.search(r"(?i)dependency|package|pkg-config", text))
    return Subject(api, call, name, None if vendor is catalog.vendor() else vendor.id, is_package)


def is_mentioned(text: str) -> bool:
    """Whether a text may have to do with BLAS. It is quicker than `subject_of`, and less exact."""
    names, routines = _telling_words()
    lower = text.encode(errors="replace").lower()
    if any(name in lower for name in names):
        return True
    return not routines.isdisjoint(lower.translate(_BREAKS).split())


@functools.cache
def _telling_words() -> tuple[list[bytes], frozenset[bytes]]:
    names = {*catalog.vendors(), *(catalog.vendor().files or "").split("|")} - {catalog.vendor().id}
    shortest = [name for name in names if not any(o in name for o in names - {name})]
    symbols = catalog.well_known_symbols()
    return [*map(str.encode, shortest)], frozenset(map(str.encode, {*symbols, *symbols.values()}))


def is_library(word: str) -> bool:
    is_file = link_dialects.is_archive(word) or link_dialects.is_shared(word)
    return is_file or bool(Input(word).name)


def is_header(word: str) -> bool:
    return word.endswith(".h")
