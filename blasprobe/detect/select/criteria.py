"""Holding a backend against what the user asked for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from blasprobe import catalog
from blasprobe.errors import WrongUsage
from blasprobe.model import APIS, Backend, Wanted
from blasprobe.wording import did_you_mean

_FACTS = ("vendor", "interface", "linkage", "threading")
_CHOICES = {
    "interface": ("lp64", "ilp64"),
    "linkage": ("shared", "static"),
    "threading": ("sequential", "pthreads", "openmp", "tbb"),
}


def normalised(wanted: Wanted) -> Wanted:
    """In the catalog's own words, or WrongUsage with the nearest ones."""
    wanted = _from_cmake_name(wanted)
    changes: dict[str, Any] = {"id": wanted.id.strip().lower() if wanted.id else None}
    for fact, options in {"vendor": tuple(catalog.vendors()), **_CHOICES}.items():
        if value := getattr(wanted, fact):
            changes[fact] = value = value.strip().lower()
            if value not in options:
                fix = did_you_mean(value, options, f"use one of {', '.join(sorted(options))}")
                raise WrongUsage(f"unknown-{fact}", f"there is no {fact} {value}", fix=fix)
    words = (word for item in wanted.require for word in item.replace(",", " ").split())
    require = tuple(dict.fromkeys(map(_requirement, words)))
    return replace(wanted, require=require, **changes)


def _from_cmake_name(wanted: Wanted) -> Wanted:
    """A value of CMake's BLA_VENDOR stands for a vendor, and perhaps for some of its facts."""
    word = (wanted.vendor or "").strip().lower()
    for vendor in () if word in catalog.vendors() else reversed(list(catalog.vendors().values())):
        for name, facts in vendor.cmake.items():
            if name.lower() == word:
                implied: dict[str, Any] = dict(facts)
                for fact, value in facts.items():
                    if (asked := getattr(wanted, fact)) and asked.lower() != value:
                        raise WrongUsage(
                            "conflicting-options",
                            f"{name} is {value}, but {asked} was asked for",
                            fix="make them agree; in CMake, BLA_SIZEOF_INTEGER sets the width",
                        )
                return replace(wanted, vendor=vendor.id, **implied)
    return wanted


def _requirement(word: str) -> str:
    if word.lower() in APIS:
        return word.lower()
    if routine := catalog.canonical(word):
        return routine
    options = [*APIS, *(routine for api in APIS for routine in catalog.routines_of(api))]
    raise WrongUsage(
        "unknown-routine",
        f"{word} is neither an API nor a BLAS or LAPACK routine",
        fix=did_you_mean(word.lower(), options, f"use {', '.join(APIS)} or a name such as cheev"),
    )


def lacking(backend: Backend, wanted: Wanted) -> list[str]:
    """The required APIs and routines that it does not have."""
    return [w for w in wanted.require if w not in backend.apis and w not in backend.routines]


def unmet(backend: Backend, wanted: Wanted) -> Iterator[str]:
    """Each way in which it is known to differ from `wanted`, as a phrase. Unknown facts pass."""
    for fact in _FACTS:
        value, wish = getattr(backend, fact), getattr(wanted, fact)
        if value and wish and value != wish:
            yield f"is {value}, not {wish}"
    for item in lacking(backend, wanted):
        yield f"has no {item.upper() if item in APIS else item}"
    if wanted.position_independent and backend.position_independent is False:
        yield "was built without -fPIC, so it suits executables only"


def wants_lapack(wanted: Wanted) -> bool:
    named_pair = "+" in (wanted.id or "")
    return named_pair or any("lapack" in (w, catalog.api_of(w)) for w in wanted.require)


def is_named(backend: Backend, wanted: Wanted) -> bool:
    """A pair also answers to the ID of its BLAS."""
    return wanted.id in (None, backend.id, backend.id.partition("+")[0])
