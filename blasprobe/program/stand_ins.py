"""Libraries that the system has, though there is no file here to read: Accelerate, for one."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from blasprobe import catalog, detect
from blasprobe.binary import Binary, try_read
from blasprobe.core import Backend, Evidence
from blasprobe.platforms import Loaded, Loader
from blasprobe.program import symbols

Group = tuple[Loaded, ...]


def with_stand_ins(loader: Loader, started: Group, modules: Sequence[Group]) -> list[Group]:
    """The groups, each with the system's BLAS and OpenMP runtime if it uses them."""
    groups = [started, *modules]
    if loader.system.has_one_namespace:
        return groups
    requests: list[dict[str, Loaded]] = []
    names: dict[str, tuple[Binary, str, set[str]]] = {}
    for group in groups:
        binder = loader.binder((*started, *group))
        requests.append({})
        for user in group:
            for symbol, library in binder.imports(user):
                route, export, _ = binder.bind(symbol, library)
                if user.binary and route[-1].is_assumed:
                    name = route[-1].name
                    requests[-1].setdefault(name.lower(), route[-1])
                    names.setdefault(name.lower(), (user.binary, name, set()))[2].add(export)
    made = {key: binary for key, asked in names.items() if (binary := _stand_in(*asked))}
    return [
        (
            *group,
            *(replace(e, binary=made[k], path=made[k].path) for k, e in at.items() if k in made),
        )
        for group, at in zip(groups, requests, strict=True)
    ]


def _stand_in(user: Binary, name: str, asked: set[str]) -> Binary | None:
    """It defines what is asked of it, and a BLAS the reference's routines under the same names."""
    known = filter(None, map(catalog.demangle, symbols.routines_among(asked)))
    manglings = {mangling for _, mangling in known}
    if not manglings and not catalog.openmp_family(asked):
        return None
    routines = itertools.chain(*map(catalog.required_of, ("blas", "cblas", "lapack")))
    usual = {catalog.mangle(routine, m) for routine in routines for m in manglings}
    defined = frozenset(asked | usual)
    return Binary(
        Path(name), user.format, "shared", user.machine, defined, soname=name, is_stub=True
    )


def is_stand_in(binary: Binary) -> bool:
    return binary.is_stub and not binary.machines


def is_among(library: Binary, files: Iterable[Path]) -> bool:
    """Whether it is a stand-in, and one of these is the stub that describes it."""
    stubs = (binary for binary in map(try_read, files) if binary and binary.is_stub)
    return is_stand_in(library) and any(stub.soname == library.soname for stub in stubs)


def backends_of(binary: Binary) -> tuple[Backend, ...]:
    """What its name and its symbols' names tell: one backend for each mangling."""
    return tuple(
        replace(backend, evidence={**backend.evidence, "routines": _ASSUMED})
        for backend in detect.describe_names(binary)
    )


_ASSUMED = Evidence("guessed", "it is part of the system, and has no file to read")
