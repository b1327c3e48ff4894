"""Vendors, each loaded from one TOML file. docs/architecture.md describes the keys."""

from __future__ import annotations

import functools
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

GENERIC = "generic"


class Rule(NamedTuple):
    """Facts that follow when `pattern` matches. A fact's text may use the groups, as `\\1`."""

    pattern: str
    facts: Mapping[str, str]
    start: str = ""  # in a string rule: the literal text before the pattern
    near: str | None = None  # in a string rule: a C function of the archive member to search


class Query(NamedTuple):
    """A function to call, and what its answer means."""

    function: str
    returns: str  # "int", "text", "buffer" (text through an argument) or "ints" (through pointers)
    rules: Sequence[Rule]


class Setting(NamedTuple):
    """An environment variable that changes the facts of files whose name matches `file`."""

    name: str
    affects: Sequence[str]
    file: str = ""
    default: str | None = None
    rules: Sequence[Rule] = ()
    advice: str = ""
    openmp: Mapping[str, str] = {}  # a family of OpenMP runtimes -> the value that selects it


class Vendor(NamedTuple):
    id: str
    title: str
    precedence: int  # in identification: a library that imitates others comes before them
    rank: int  # in choosing: lower is preferred
    install: str = ""
    suggested: bool = False
    # Signs of the vendor, strongest first.
    defines: Sequence[str] = ()
    imports: Sequence[str] = ()
    needs: str | None = None
    strings: Sequence[str] = ()
    files: str | None = None
    # Where it is installed, and how its files fit together.
    variables: Sequence[str] = ()
    roots: Sequence[str] = ()
    layered: str | None = None  # the part of a file name that each layer's name replaces
    layers: Sequence[Sequence[str]] = ()
    variant_omits: str | None = None  # with this removed, the names of matching files are equal
    portable_lapack: bool = False  # its LAPACK runs on any BLAS
    forwards: bool = False  # it hands its calls to a BLAS chosen at run time
    hidden_imports: Sequence[str] = ()  # what the files that it opens at run time need
    id_omits: Sequence[str] = ()
    # Its facts.
    name_rules: Sequence[Rule] = ()
    string_rules: Sequence[Rule] = ()
    queries: Sequence[Query] = ()
    settings: Sequence[Setting] = ()
    thread_variables: Sequence[str] = ()
    generic_kernels: Sequence[str] = ()
    kernel_variable: str | None = None  # forces a kernel
    untuned: bool = False
    # Building against it.
    main_headers: Sequence[str] = ()
    headers: Mapping[str, Sequence[str]] = {}
    ilp64_definitions: Sequence[str] = ()
    cmake: Mapping[str, Mapping[str, str]] = {}  # a BLA_VENDOR value -> the facts that it implies
    pytorch: str | None = None


def _rules(tables: Sequence[dict[str, Any]]) -> tuple[Rule, ...]:
    return tuple(Rule(**table) for table in tables)


def _with_rules(table: dict[str, Any]) -> dict[str, Any]:
    return {key: _rules(value) if key.endswith("rules") else value for key, value in table.items()}


def _load(path: Path) -> Vendor:
    table = _with_rules(tomllib.loads(path.read_text()))
    table["queries"] = [Query(**_with_rules(query)) for query in table.get("queries", ())]
    table["settings"] = [Setting(**_with_rules(setting)) for setting in table.get("settings", ())]
    return Vendor(id=path.stem, **table)


@functools.cache
def vendors() -> Mapping[str, Vendor]:
    """By id, in the order of identification."""
    loaded = map(_load, (Path(__file__).parent / "vendors").glob("*.toml"))
    return {entry.id: entry for entry in sorted(loaded, key=lambda entry: entry.precedence)}


def is_vendor_file(name: str, vendor_id: str) -> bool:
    files = vendor(vendor_id).files
    return bool(files and re.search(files, name, re.IGNORECASE))


def suggested() -> Vendor:
    """The vendor to recommend to someone who has none."""
    return next(entry for entry in vendors().values() if entry.suggested)


def vendor(name: str = GENERIC) -> Vendor:
    """The vendor with this id. One that only a later release knows is treated as generic."""
    return vendors().get(name) or vendors()[GENERIC]
