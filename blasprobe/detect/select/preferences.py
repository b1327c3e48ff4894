"""Which backend comes first, and why."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from blasprobe import catalog
from blasprobe.core import Backend, Interface, Threading
from blasprobe.detect.search import Component

_WIDTHS: tuple[Interface | None, ...] = ("lp64", None, "ilp64")
_THREADINGS: tuple[Threading | None, ...] = ("pthreads", "openmp", "tbb", None, "sequential")


def _has_vendor_name(backend: Backend) -> bool:
    return any(catalog.is_vendor_file(path.name, backend.vendor) for path in backend.libraries)


# Lower is better. The first that differs decides, and its phrase is the explanation.
_PREFERENCES: Sequence[tuple[str, Callable[[Backend, Component], int]]] = (
    ("is the only usable one", lambda b, _: (b.status == "foreign") + (not b.usable)),
    ("has all of BLAS", lambda b, _: "blas" not in b.apis),
    ("has LAPACK", lambda b, _: "lapack" not in b.apis),
    ("has the usual 32-bit integers", lambda b, _: _WIDTHS.index(b.interface)),
    ("was found through {origin}", lambda _, core: core.location.tier),
    ("is meant for linking", lambda _, core: core.path.parent.name.endswith(".libs")),
    ("is from the better-tuned vendor", lambda b, _: catalog.vendor(b.vendor).rank),
    ("has a LAPACK of its own", lambda b, _: b.blas_id is not None),
    ("is a shared library", lambda b, core: "static" in (b.linkage, core.linkage)),
    ("needs no adapters", lambda b, _: b.needs_adapters),
    ("does not depend on the environment", lambda b, _: bool(b.environment)),
    ("is the vendor's own file", lambda b, _: not _has_vendor_name(b)),
    ("has the preferred threading", lambda b, _: _THREADINGS.index(b.threading)),
)


def _sort_key(backend: Backend, core: Component) -> tuple[int, ...]:
    return tuple(score(backend, core) for _, score in _PREFERENCES)


def ranked(backends: Sequence[Backend], cores: dict[str, Component]) -> list[Backend]:
    """The backends, best first. Saved ones have no cores, and keep their order."""
    return sorted(backends, key=lambda b: _sort_key(b, cores[b.id]) if cores else ())


def could_beat(unusable: Backend, other: Backend, cores: dict[str, Component]) -> bool:
    """Had it worked, with each fact that is still unknown at its best."""
    at_best = replace(
        unusable,
        status="proven",
        interface=unusable.interface or _WIDTHS[0],
        threading=unusable.threading or _THREADINGS[0],
    )
    return _sort_key(at_best, cores[unusable.id]) <= _sort_key(other, cores[other.id])


def why_first(backends: Sequence[Backend], cores: dict[str, Component]) -> str:
    """What sets the first of these ranked backends above the second."""
    first = backends[0]
    if len(backends) == 1:
        return f"{first.id} is the only one"
    keys = (_sort_key(backend, cores[backend.id]) for backend in backends[:2])
    for position, ((phrase, _), ours, theirs) in enumerate(zip(_PREFERENCES, *keys, strict=True)):
        if ours != theirs:
            reason = phrase.format(origin=cores[first.id].location.origin)
            return f"{first.id} {reason}" + (f", unlike {backends[1].id}" if position else "")
    return f"{first.id} equals {backends[1].id}, and was found first"


def main_choices(backends: Sequence[Backend], cores: dict[str, Component]) -> list[Backend]:
    """These ranked backends, with only the best of a layered library's combinations for each
    width, threading and linkage. One that cannot be used is never left out."""
    kept, seen = [], set()
    for backend in backends:
        core = cores.get(backend.id)
        if core and core.vendor.layered and backend.usable:
            choice = (core.path.parent, backend.interface, backend.threading, backend.linkage)
            if core.is_layer or core.secondary:
                if choice in seen:
                    continue
                seen.add(choice)
        kept.append(backend)
    return kept
