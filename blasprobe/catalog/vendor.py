"""Vendors, each loaded from one TOML file. docs/reference/architecture.md has an example."""

from __future__ import annotations

import functools
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from blasprobe.catalog.table import is_extension
from blasprobe.core import Api, Backend, Variable

GENERIC = "generic"
COMMON_NAME = "openblas"  # by which many builds ask for any BLAS
_INHERITED = (
    "string_rules",
    "queries",
    "functions",
    "fortran_functions",
    "thread_variables",
    "thread_setters",
    "thread_getter",
    "rarer_thread_variables",
    "generic_kernels",
    "kernel_variable",
    "kernel_getter",
    "kernels",
)
_ABI_FACTS = {"interface", "complex_return", "float_return"}


class FactRule(NamedTuple):
    """Facts that follow when `pattern` matches. A fact's text may use the groups, as `\\1`."""

    pattern: str
    facts: Mapping[str, str]
    start: str = ""  # in a string rule: the literal text before the pattern
    near: str | None = None  # in a string rule: a C function of the archive member to search


class Query(NamedTuple):
    """A function to call, and what its answer means."""

    function: str
    returns: str  # "int", "text", "buffer" (text through an argument) or "ints" (through pointers)
    rules: Sequence[FactRule]


class Setting(NamedTuple):
    """An environment variable that changes the facts of files whose name matches `file`."""

    name: str
    affects: Sequence[str]
    file: str = ""
    default: str | None = None
    rules: Sequence[FactRule] = ()
    advice: str = ""
    openmp: Mapping[str, str] = {}  # a family of OpenMP runtimes -> the value that selects it
    llvm_runtime: str = ""  # the file that it then opens for that family


class Vendor(NamedTuple):
    """One implementation of BLAS. Each field is a key of its TOML file."""

    id: str
    title: str
    precedence: int  # in identification: a library that imitates others comes before them
    rank: int  # in choosing: lower is preferred
    install: str = ""  # how to get it, for error messages
    suggested: bool = False
    built_on: str | None = None  # the vendor whose marks it also has, and whose _INHERITED keys
    # Signs of the vendor, strongest first.
    paths: str | None = None  # a pattern for where its files are, if they have no mark of their own
    defines: Sequence[str] = ()  # C functions, plain or mangled as its routines are
    imports: Sequence[str] = ()
    needs: str | None = None  # a pattern for a DT_NEEDED entry
    strings: Sequence[str] = ()
    files: str | None = None  # a pattern for its file names
    symbols: str | None = None  # a pattern for the start of its own symbols, to tell them in a log
    # Where it is installed, and how its files fit together.
    variables: Sequence[str] = ()
    roots: Sequence[str] = ()  # globs; those for Windows start with a %VARIABLE%
    plugins: str | None = None  # a pattern for those of its files that are no backends
    layered: str | None = None  # the part of a file name that each layer's name replaces
    layers: Sequence[Sequence[str]] = ()  # a backend takes one of each list
    variant_omits: str | None = None  # with this removed, the names of matching files are equal
    portable_lapack: bool = False  # its LAPACK runs on any BLAS
    forwards: bool = False  # it hands its calls to a BLAS chosen at run time
    configurable: bool = False  # files of settings steer it, so its proof is never remembered
    looks_up: bool = False  # interpreters call BLAS through it, and it finds each routine by dlsym
    hidden_imports: Sequence[str] = ()  # what the files that it opens at run time need
    support_of: Mapping[str, str] = {}  # a library -> its runtime, where a symbol does not tell
    opened_kernel: str = ""  # one such file, whose name is its last layer's with this in its place
    opens: str | None = None  # a pattern for all such files, which go wherever a program goes
    id_omits: Sequence[str] = ()  # words of its file names that would only lengthen an ID
    id_legend: str = ""  # explains the words that are left, under the table of `detect`
    # Its facts.
    name_rules: Sequence[FactRule] = ()
    symbol_rules: Sequence[FactRule] = ()  # on the name under which it has dgemm
    soname_rules: Sequence[FactRule] = ()  # the generic vendor's, for what serves a program
    string_rules: Sequence[FactRule] = ()
    queries: Sequence[Query] = ()
    settings: Sequence[Setting] = ()
    thread_variables: Sequence[str] = ()
    thread_setters: Sequence[str] = ()  # C functions of one integer; each that exists is called
    thread_getter: str | None = None
    local_thread_setter: str | None = None  # for the calling thread; returns what undoes it
    reentrant: bool = False  # even a sequential build may be called by several threads at once
    thread_counter: str | None = None  # an int that holds that count, in threaded builds only
    rarer_thread_variables: Sequence[str] = ()  # they limit it too, but are never the advice
    asks_openmp: bool = False  # an OpenMP build takes its count from the runtime in each call
    # Variables under which it uses every thread that it is given, however few the cores.
    all_threads: Mapping[str, str] = MappingProxyType({})
    # Variables that it reads as it loads, and that make its idle threads sleep soon.
    short_spin: Mapping[str, str] = MappingProxyType({})
    generic_kernels: Sequence[str] = ()
    kernel_variable: str | None = None  # forces a kernel
    kernel_getter: str | None = None  # a C function that returns the name of the one in use
    # By machine, best first: a value of that variable -> the processor features that it needs.
    kernels: Mapping[str, Mapping[str, str]] = {}
    untuned: bool = False
    untuned_behind: str | None = None  # a pattern for `Backend.forwards_to`
    # Building against it.
    main_headers: Sequence[str] = ()  # any of these marks its include folder
    headers: Mapping[str, Sequence[str]] = {}  # "cblas.h" -> what it may be called
    ilp64_definitions: Sequence[str] = ()
    functions: Sequence[str] = ()  # its own, which callers name plainly however it is mangled
    fortran_functions: Sequence[str] = ()
    # Another vendor -> a pattern for the extensions to BLAS that take that one's arguments here.
    extensions: Mapping[str, str] = {}
    own_conventions: bool = False  # code that asks for it by name relies on its headers and ABI
    # The names by which such code asks the linker for it, and the facts that each implies.
    link_names: Mapping[str, Mapping[str, str]] = {}
    # Sonames that mean 32-bit integers and gfortran's conventions, and the APIs that each holds.
    standard_sonames: Mapping[str, Sequence[Api]] = {}
    linked_as: str | None = None  # a pattern for CMake: its BLAS's names for a linker, lower case
    pkgconfig_names: Sequence[str] = ()  # packages that lead to its files
    cmake_packages: Sequence[str] = ()
    cmake: Mapping[
        str, Mapping[str, Any]
    ] = {}  # a BLA_VENDOR value -> the criteria that it implies
    cmake_thread: bool = False  # CMake heeds BLA_THREAD for it
    pytorch: str | None = None  # the value of BLAS in PyTorch's build
    pytorch_lapack: str | None = None  # and of its LAPACK_INFO
    pytorch_headers: Sequence[str] = ()  # those that its sources then include


def _rules(tables: Sequence[dict[str, Any]]) -> tuple[FactRule, ...]:
    return tuple(FactRule(**table) for table in tables)


def _with_rules(table: dict[str, Any]) -> dict[str, Any]:
    return {key: _rules(value) if key.endswith("rules") else value for key, value in table.items()}


def load_vendor(path: Path) -> Vendor:
    table = _with_rules(tomllib.loads(path.read_text("utf-8")))
    table["queries"] = [Query(**_with_rules(query)) for query in table.get("queries", ())]
    table["settings"] = [Setting(**_with_rules(setting)) for setting in table.get("settings", ())]
    return Vendor(id=path.stem, **table)


@functools.cache
def vendors() -> Mapping[str, Vendor]:
    """All vendors by id, in the order in which they are tried on a library."""
    loaded = map(load_vendor, (Path(__file__).parent / "vendors").glob("*.toml"))
    by_id = {entry.id: entry for entry in sorted(loaded, key=lambda entry: entry.precedence)}
    for name, entry in by_id.items():
        if entry.built_on:
            base = by_id[entry.built_on]
            facts = {key: getattr(entry, key) or getattr(base, key) for key in _INHERITED}
            by_id[name] = entry._replace(**facts)
    return by_id


def thread_variables() -> list[str]:
    """The variables that limit threads: every vendor's, since a backend may call another."""
    return [name for entry in vendors().values() for name in entry.thread_variables]


def standard_sonames() -> dict[str, Sequence[Api]]:
    """The sonames by which a system's libraries ask for whichever BLAS it has."""
    return {name: apis for v in vendors().values() for name, apis in v.standard_sonames.items()}


def dialect_of(routine: str, vendor_id: str) -> str | None:
    """The vendor whose arguments an extension takes in this vendor's library.

    Empty for a routine of the reference, and None if it is unknown.
    """
    if not is_extension(routine):
        return ""
    borrowed = vendor(vendor_id).extensions.items()
    lender = (name for name, pattern in borrowed if re.fullmatch(pattern, routine))
    return next(lender, None if vendor(vendor_id).id == GENERIC else vendor_id)


def is_vendor_file(name: str, vendor_id: str) -> bool:
    files = vendor(vendor_id).files
    return bool(files and re.search(files, name, re.IGNORECASE))


def suggested() -> Vendor:
    """The vendor to recommend to someone who has none."""
    return next(entry for entry in vendors().values() if entry.suggested)


def vendor(name: str = GENERIC) -> Vendor:
    """The vendor with this id. One that only a later release knows is treated as generic."""
    return vendors().get(name) or vendors()[GENERIC]


def abi_variables(backend: Backend) -> list[Variable]:
    """The backend's variables that change its ABI, so that no call is safe under other values."""
    return [v for v in backend.environment if _ABI_FACTS.intersection(v.affects)]


def openmp_selector(backend: Backend) -> tuple[Variable, dict[str, str]] | None:
    """The variable by which a backend picks its OpenMP runtime, and the value for each family."""
    if backend.threading != "openmp":
        return None
    choices = {setting.name: setting.openmp for setting in vendor(backend.vendor).settings}
    for variable in backend.environment:
        if values := choices.get(variable.name):
            return variable, dict(values)
    return None
