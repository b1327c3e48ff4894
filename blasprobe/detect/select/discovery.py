"""Every backend in a scope: searched for, linked, probed where that is cheap, and ranked."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from blasprobe import catalog
from blasprobe.core import Api, Backend, Criteria, Scope, Target
from blasprobe.detect import link, probe, search
from blasprobe.detect.select import preferences
from blasprobe.detect.select.criteria import blas_named, unmet, wants_lapack, wants_lapacke
from blasprobe.platforms.toolchain import Toolchain


@dataclass(frozen=True)
class Discovery:
    backends: tuple[Backend, ...]  # best first
    cores: dict[str, search.Component]  # by backend ID
    searched: search.Found  # its findings are about the search; each backend carries its own
    scope: Scope
    target: Target

    @functools.cached_property
    def toolchain(self) -> Toolchain:
        return Toolchain(self.target)


def discover_installed(
    scope: Scope, target: Target, criteria: Criteria, quick: bool = False
) -> Discovery:
    toolchain = Toolchain(target)
    searched = search.find_components(scope, toolchain)
    candidates = link.assemble(searched, toolchain.machine, toolchain.system)
    in_play = _worth_running(candidates, criteria) if quick else candidates
    candidates = _probed(candidates, in_play, toolchain)
    if wants_lapack(criteria):
        candidates += _pairs(candidates, searched, criteria, toolchain)
    cores = {candidate.backend.id: candidate.core for candidate in candidates}
    backends = [with_cmake_vendors(link.with_headers(c.backend)) for c in candidates]
    return Discovery(tuple(preferences.ranked(backends, cores)), cores, searched, scope, target)


def _pairs(
    candidates: Sequence[link.Candidate],
    searched: search.Found,
    criteria: Criteria,
    toolchain: Toolchain,
) -> list[link.Candidate]:
    """Backends that lack a required LAPACK or LAPACKE, completed with portable ones."""
    apis: list[Api] = ["lapack", "lapacke"] if wants_lapacke(criteria) else ["lapack"]
    pairs = [
        pair
        for blas in candidates
        if blas.backend.status not in ("foreign", "failed") and _may_be_meant(blas, criteria)
        if (pair := link.paired(blas, apis, candidates, searched.components))
    ]
    proven = link_and_probe([pair.backend for pair in pairs], toolchain)
    return [pair._replace(backend=backend) for pair, backend in zip(pairs, proven, strict=True)]


def link_and_probe(backends: Sequence[Backend], toolchain: Toolchain) -> list[Backend]:
    """Archives come back as they are."""
    linked = [
        link.with_shared_link_line(b, toolchain) if probe.is_loadable(b) else b for b in backends
    ]
    return probe.prove_shared(linked, toolchain)


def prove(backend: Backend, criteria: Criteria, toolchain: Toolchain) -> Backend:
    """All that is done to a backend only once it is chosen. It may fail, or miss the criteria."""
    if criteria.interface and backend.basis("interface") in (None, "guessed"):
        backend = backend.knowing("given", "--interface", interface=criteria.interface)
    proven = probe.prove_link_line(backend, toolchain, criteria.position_independent)
    return with_cmake_vendors(proven)


def with_cmake_vendors(backend: Backend) -> Backend:
    """The values of BLA_VENDOR that its facts, as now known, allow."""
    names = (
        name
        for name, facts in catalog.vendor(backend.vendor).cmake.items()
        if not any(unmet(backend, replace(Criteria(), **facts)))
    )
    return replace(backend, cmake_vendors=tuple(names))


def _may_be_meant(candidate: link.Candidate, criteria: Criteria) -> bool:
    """Whether the criteria may mean this candidate, or the archive beside it."""
    ids = (None, candidate.backend.id, link.id_of(candidate.name, "static"))
    return blas_named(criteria) in ids and criteria.vendor in (None, candidate.backend.vendor)


def _worth_running(
    candidates: Sequence[link.Candidate], criteria: Criteria
) -> list[link.Candidate]:
    pairing = wants_lapack(criteria)
    kept = [
        candidate
        for candidate in candidates
        if _may_be_meant(candidate, criteria) or (pairing and candidate.core.vendor.portable_lapack)
    ]
    if not criteria.linkage:
        return kept
    # A shared library is then run only to guess at the width of the archive beside it.
    unsure = {c.name for c in kept if c.backend.linkage == "static" and not c.backend.interface}
    return [
        candidate
        for candidate in kept
        if candidate.backend.linkage == criteria.linkage
        or (criteria.linkage == "static" and candidate.name in unsure)
    ]


def _probed(
    candidates: Sequence[link.Candidate], in_play: Sequence[link.Candidate], toolchain: Toolchain
) -> list[link.Candidate]:
    probed = {b.id: b for b in link_and_probe([c.backend for c in in_play], toolchain)}
    shared = {
        name: probed.get(backend.id, backend)
        for backend, _, name in candidates
        if backend.linkage == "shared"
    }
    result = []
    for backend, core, name in candidates:
        if backend.id in probed and backend.linkage == "static" and backend.status != "foreign":
            backend = link.with_guesses_from(backend, shared.get(name))
        else:
            backend = probed.get(backend.id, backend)
        result.append(link.Candidate(backend, core, name))
    return result
