"""One search: every backend in a scope, proven where that is cheap, best first."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from blasprobe import catalog
from blasprobe.binary import read_binary, search_constants
from blasprobe.detect.link import assembly
from blasprobe.detect.link import ids as naming
from blasprobe.detect.link.headers import with_headers
from blasprobe.detect.link.link_line import with_link_line
from blasprobe.detect.probe.calls import PROVABLE_MACHINES
from blasprobe.detect.probe.loading import prove_by_loading
from blasprobe.detect.search import scanning
from blasprobe.detect.search.identify import TWIN, read_threading
from blasprobe.detect.search.locations import Location, Tier, locations_in
from blasprobe.detect.search.scanning import Component
from blasprobe.detect.select import criteria as wishes
from blasprobe.detect.select import ranking
from blasprobe.errors import BadInput
from blasprobe.model import Backend, Criteria, Finding, Scope, Target
from blasprobe.toolchain import Toolchain

_TWIN_FACTS = ("interface", "complex_return", "float_return", "threading", "version")


@dataclass(frozen=True)
class Discovery:
    backends: tuple[Backend, ...]
    findings: tuple[Finding, ...]  # about the search; each backend carries its own
    locations: tuple[Location, ...]
    components: tuple[Component, ...]
    cores: dict[str, Component]  # by backend ID
    scope: Scope
    toolchain: Toolchain


def search(scope: Scope, target: Target, criteria: Criteria, quick: bool = False) -> Discovery:
    toolchain = Toolchain(target)
    locations: list[Location] = []
    findings: list[Finding] = []
    if scope.libraries:
        given = scanning.given_files(scope.libraries, target.sysroot)
        components = scanning.given_components(given)
    else:
        locations, findings = locations_in(scope, toolchain)
        components, damaged = scanning.scan(locations, target.sysroot)
        given, findings = None, [*findings, *damaged, *_fruitless(locations, components)]
    assembled = list(assembly.assemble(components, toolchain.machine, given))
    backends = list(naming.numbered(backend for backend, _ in assembled))
    cores = {backend.id: core for backend, (_, core) in zip(backends, assembled, strict=True)}

    pairing = wishes.wants_lapack(criteria)
    in_play = [b for b in backends if not quick or _may_matter(b, criteria, pairing)]
    if quick and criteria.linkage:
        # A shared library is then run only to guess at the width of the archive beside it.
        unsure = {b.id for b in in_play if b.linkage == criteria.linkage and not b.interface}
        in_play = [
            b for b in in_play if b.linkage == criteria.linkage or b.id + naming.STATIC in unsure
        ]
    proven = {backend.id: backend for backend in prove_shared(in_play, toolchain)}
    known = {backend.id: proven.get(backend.id, backend) for backend in backends}
    backends = [_from_twin(b, known) if b.id in proven else b for b in known.values()]
    if pairing:
        pairs = list(_pairs(backends, cores, components, criteria, toolchain.machine))
        cores |= {pair.id: cores[pair.id.partition("+")[0]] for pair in pairs}
        backends += prove_shared(pairs, toolchain)
    backends = ranking.ranked([with_build_facts(with_headers(b)) for b in backends], cores)
    return Discovery(
        tuple(backends),
        tuple(findings),
        tuple(locations),
        tuple(components),
        cores,
        scope,
        toolchain,
    )


def with_build_facts(backend: Backend) -> Backend:
    """The values of BLA_VENDOR that its facts, as now known, allow."""
    names = (
        name
        for name, facts in catalog.vendor(backend.vendor).cmake.items()
        if all(getattr(backend, fact) in (value, None) for fact, value in facts.items())
    )
    return replace(backend, cmake_vendors=tuple(names))


def _fruitless(locations: Sequence[Location], components: Sequence[Component]) -> Iterator[Finding]:
    variables = (p.origin for p in locations if p.tier == Tier.NAMED and p.origin != "--prefix")
    fruitful = {component.location.origin for component in components}
    for variable in dict.fromkeys(variables):
        if variable not in fruitful:
            folder = next(location.folder for location in locations if location.origin == variable)
            message = f"{variable} names {folder}, which holds no BLAS library"
            yield Finding("variable-wrong", "warning", message, f"correct or unset {variable}")


def _may_matter(backend: Backend, criteria: Criteria, pairing: bool) -> bool:
    if pairing and catalog.vendor(backend.vendor).portable_lapack:
        return True
    twins = (backend, replace(backend, id=backend.id + naming.STATIC))
    named = any(wishes.is_named(twin, replace(criteria, id=_blas_id(criteria))) for twin in twins)
    return named and criteria.vendor in (None, backend.vendor)


def _blas_id(criteria: Criteria) -> str | None:
    return criteria.id and criteria.id.partition("+")[0]


def prove_shared(backends: Sequence[Backend], toolchain: Toolchain) -> list[Backend]:
    """Shared backends get their link line and are run. Archives wait until they are chosen."""
    result = {backend.id: backend for backend in backends}
    shared = [_linked(b, toolchain) for b in backends if b.usable and b.linkage == "shared"]
    runnable = [b for b in shared if b.usable and b.machine in PROVABLE_MACHINES]
    ran: list[Backend] = []
    if toolchain.runner == ():
        ran = prove_by_loading(runnable)
    elif toolchain.runner:
        from concurrent.futures import ThreadPoolExecutor

        from blasprobe.detect.probe.trial import prove_by_linking

        with ThreadPoolExecutor(4) as pool:
            ran = list(pool.map(lambda backend: prove_by_linking(backend, toolchain), runnable))
    return list((result | {backend.id: backend for backend in (*shared, *ran)}).values())


def _linked(backend: Backend, toolchain: Toolchain) -> Backend:
    try:
        linked = with_link_line(backend, toolchain)
    except BadInput as error:
        return backend.noting(error.finding)
    return linked.knowing("read", "it is a shared library", position_independent=True)


def _from_twin(backend: Backend, backends: dict[str, Backend]) -> Backend:
    if backend.linkage != "static" or backend.status == "foreign":
        return backend
    twin = backends.get(backend.id.removesuffix(naming.STATIC))
    if twin and twin.usable and twin.libraries[-1].parent == backend.libraries[-1].parent:
        if not twin.link_flags:  # it was not asked for, and so not looked into
            twin = read_threading(twin, read_binary(twin.libraries[-1]).undefined, "it imports")
        known = (f for f in _TWIN_FACTS if getattr(twin, f) and not getattr(backend, f))
        facts = {fact: getattr(twin, fact) for fact in known}
        backend = backend.knowing("guessed", f"{TWIN}, {twin.id}", **facts)
    return with_archive_threading(backend)


def with_archive_threading(backend: Backend) -> Backend:
    """From a search of its bytes, which is far quicker than following its members' needs."""
    if backend.threading:
        return backend
    marks = [
        mark for runtime in catalog.support_kinds() if runtime.threading for mark in runtime.marks
    ]
    archives = [read_binary(path) for path in backend.libraries]
    found = (mark for mark in marks if any(search_constants(file, mark) for file in archives))
    return read_threading(backend, itertools.islice(found, 1), "it mentions")


def _pairs(
    backends: Sequence[Backend],
    cores: dict[str, Component],
    components: Sequence[Component],
    criteria: Criteria,
    machine: str,
) -> Iterator[Backend]:
    """Each BLAS that has no LAPACK, with the first portable one that may be of its width."""
    lapacks = [c for c in components if "lapack" in c.apis and c.vendor.portable_lapack]
    owners = {path: backend for backend in backends for path in backend.libraries}
    for blas in backends:
        core = cores[blas.id]
        if not blas.usable or "lapack" in blas.apis or not _may_matter(blas, criteria, False):
            continue
        offers = [c for c in lapacks if not c.is_core and assembly.fits(c, core)]
        for lapack in sorted(offers, key=lambda offer: offer.path not in owners):
            owner = owners.get(lapack.path)
            if owner and (not owner.usable or _differ(owner, blas)):
                continue
            parts = [
                c for c in components if c.path in blas.libraries and c.mangling == core.mangling
            ]
            extra = [part for part in parts if part is not core]
            others = [path for path in blas.libraries if path not in {p.path for p in parts}]
            pair = assembly.sketch(core, [*extra, lapack], others, machine)
            name = (owner.id if owner else lapack.vendor.id).removesuffix(naming.STATIC)
            facts = {fact: getattr(blas, fact) for fact in _TWIN_FACTS}
            evidence = {f: blas.evidence[f] for f in _TWIN_FACTS if f in blas.evidence}
            pair = replace(
                pair, id=f"{blas.id}+{name}", evidence={**pair.evidence, **evidence}, **facts
            )
            message = f"its BLAS has no LAPACK, and is paired with {lapack.path}"
            fix = "to pair it with another, name both files with --lib"
            yield pair.noting(Finding("paired", "note", message, fix))
            break


def _differ(one: Backend, other: Backend) -> bool:
    facts = ("interface", "complex_return", "float_return")
    return any(len({getattr(one, fact), getattr(other, fact)} - {None}) > 1 for fact in facts)
