"""A backend from a backend.json: finding it again, and telling how it has changed."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from blasprobe import catalog
from blasprobe.core import (
    Backend,
    BadInput,
    Code,
    Criteria,
    Finding,
    Scope,
    Target,
    backend_json,
    listed,
)
from blasprobe.detect.select.discovery import discover_installed, prove
from blasprobe.host import inputs
from blasprobe.platforms.toolchain import Toolchain

# Not the kernel, which differs from one processor to the next, nor the compiler's own paths.
_FACTS = (
    "vendor",
    "version",
    "machine",
    "format",
    "linkage",
    "interface",
    "complex_return",
    "float_return",
    "threading",
    "forwards_to",
)


class Difference(NamedTuple):
    fact: str
    saved: str
    now: str

    def __str__(self) -> str:
        return f"{self.fact} was {self.saved}, and is now {self.now}"


def load_saved(path: Path) -> tuple[Backend, ...]:
    inputs.consulted(path / "backend.json" if os.path.isdir(path) else path)
    backends, _ = backend_json.load(path)
    if not backends or not all(backend.libraries for backend in backends):
        message = f"cannot use {path}: it names no library"
        raise BadInput(Code.SAVED_DAMAGED, message, fix="save it again with blasprobe gen-cmake")
    backends = tuple(map(_in_lower_case, backends))
    for backend in backends:
        if not re.fullmatch(r"[a-z0-9][a-z0-9+._-]*", backend.id):  # it goes into generated files
            message = f"cannot use {path}: {backend.id!r} is not an ID"
            raise BadInput(Code.SAVED_DAMAGED, message, fix="use only letters, digits and + . _ -")
    return backends


def _in_lower_case(backend: Backend) -> Backend:
    words = {name: getattr(backend, name) for name in ("id", "blas_id", "vendor")}
    return replace(backend, **{name: word and word.strip().lower() for name, word in words.items()})


def refresh(saved: Backend, target: Target) -> Backend:
    """Detects a saved backend afresh. If its files are gone or damaged, the result has failed."""
    fix = "install it again, or choose another backend without --from"
    if gone := [str(path) for path in saved.libraries if not inputs.exists(path)]:
        message = f"it is no longer there: {listed(gone)} cannot be found"
        return saved.noting(Finding(Code.BACKEND_VANISHED, "error", message, fix))
    try:
        found = discover_installed(Scope(libraries=saved.libraries), target, Criteria()).backends
    except BadInput as error:
        return saved.noting(error.finding)
    if not found:
        return saved.noting(
            Finding(Code.BACKEND_CHANGED, "error", "its files hold no BLAS now", fix)
        )
    backend = min(found, key=lambda b: b.spelling != saved.spelling)
    backend = replace(backend, id=saved.id, blas_id=saved.blas_id)
    if backend.interface is None and saved.interface:
        return backend.knowing("given", "the saved file", interface=saved.interface)
    return backend


def rediscover(saved: Backend, target: Target) -> Backend:
    """Detects and proves a saved backend afresh. The result may have failed, or drifted."""
    backend = refresh(saved, target)
    return prove(backend, Criteria(), Toolchain(target)) if backend.usable else backend


def held_to(saved: Backend, now: Backend) -> Backend:
    """The backend as it is now, marked as failed if it has drifted from the saved one."""
    differences = drift(saved, now) if now.usable else []
    if not differences:
        return now
    message = f"its {listed(d.fact for d in differences)} changed since it was saved"
    fix = "restore it, or choose it afresh without --from"
    return now.noting(
        Finding(Code.BACKEND_CHANGED, "error", message, fix, tuple(map(str, differences)))
    )


def drift(saved: Backend, now: Backend) -> list[Difference]:
    """Facts that were unknown when it was saved, or cannot be known now, do not count."""
    pairs = {fact: tuple(getattr(b, fact) for b in (saved, now)) for fact in _FACTS}
    if saved.from_first_release:
        if saved.vendor in (catalog.vendor().id, catalog.vendor(now.vendor).built_on):
            del pairs["vendor"]
        if _is_shortened(saved.version or "", now.version or ""):
            del pairs["version"]
    pairs["spelling"] = tuple(catalog.mangle("dgemm", b.spelling) for b in (saved, now))
    pairs["apis"] = tuple(", ".join(b.apis) or "none" for b in (saved, now))
    pairs["libraries"] = tuple(", ".join(map(str, b.libraries)) for b in (saved, now))
    current = {variable.name: variable for variable in now.environment}
    for variable in saved.environment:
        if variable.name in current:
            both = (variable, current[variable.name])
            pairs[variable.name] = tuple(v.value or v.default or "unset" for v in both)
    differences = [
        Difference(fact, before, after)
        for fact, (before, after) in pairs.items()
        if before and after and before != after
        if saved.basis(fact) != "guessed" or now.basis(fact) == "guessed" or fact == "interface"
        if fact not in ("spelling", "apis") or saved.routines
    ]
    if lost := sorted(saved.routines - now.routines):
        differences.append(Difference("routines", f"with {listed(lost)}", "without them"))
    return differences


def _is_shortened(saved: str, now: str) -> bool:
    """Whether the saved version is a short form of the present one, as 25.7 is of 25.07.1."""
    short, whole = ([part.lstrip("0") for part in text.split(".")] for text in (saved, now))
    return len(short) == 2 and whole[:2] == short
