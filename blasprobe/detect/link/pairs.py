"""Backends that complete each other: a BLAS and a LAPACK, an archive and its shared library."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from blasprobe.binary import read_binary
from blasprobe.core import Api, Backend, Code, Evidence, Finding, listed
from blasprobe.detect.link import assembly
from blasprobe.detect.link.assembly import Candidate
from blasprobe.detect.search import Component, read_threading, with_archive_threading
from blasprobe.platforms import system_of

_ABI_FACTS = ("interface", "complex_return", "float_return")
_INHERITED = (*_ABI_FACTS, "threading", "version")


def paired(
    candidate: Candidate,
    apis: Sequence[Api],
    others: Sequence[Candidate],
    components: Sequence[Component],
) -> Candidate | None:
    """A BLAS with a portable library for each of `apis` that it lacks. None if nothing is added."""
    blas, core, _ = candidate
    owners = {path: other for other in others for path in other.backend.libraries}
    added: dict[Api, Component] = {}
    name = blas.id
    for api in apis:
        if api in blas.apis or any(api in part.apis for part in added.values()):
            continue
        if not (offer := _first_offer(api, candidate, owners, components)):
            break
        added[api] = offer
        owner = owners.get(offer.path)
        name += "+" + (api if api == "lapacke" else owner.name if owner else offer.vendor.id)
    if not added:
        return None
    parts = [c for c in components if c.path in blas.libraries and c.mangling == core.mangling]
    extra = [part for part in parts if part is not core]
    layers = [path for path in blas.libraries if all(path not in p.files for p in parts)]
    pair = assembly.sketch(core, [*extra, *added.values()], layers, blas.machine, system_of(blas))
    facts = {fact: getattr(blas, fact) for fact in _INHERITED}
    evidence = {**pair.evidence, **{f: e for f, e in blas.evidence.items() if f in _INHERITED}}
    pair = replace(pair, id=name, blas_id=blas.id, evidence=evidence, **facts)
    lacking, files = " or ".join(map(str.upper, added)), listed(str(c.path) for c in added.values())
    message = f"its BLAS has no {lacking}, and is paired with {files}"
    fix = "to pair it with another, name both files with --lib"
    return Candidate(pair.noting(Finding(Code.PAIRED, "note", message, fix)), core, name)


def _first_offer(
    api: Api, blas: Candidate, owners: Mapping[Path, Candidate], components: Sequence[Component]
) -> Component | None:
    """The first that may be of its width, and of its own vendor if there is one."""

    def may_serve(offer: Component) -> bool:
        if owner := owners.get(offer.path):
            return owner.backend.status != "failed" and not _differ(owner.backend, blas.backend)
        # LAPACKE takes the width of the LAPACK that it names.
        wide = any(
            "64" in name for name in (offer.path.name, *offer.binary.needed) if "lapack" in name
        )
        return api != "lapacke" or wide == (blas.backend.interface == "ilp64")

    offers = (
        offer
        for offer in components
        if api in offer.apis and not offer.is_core and assembly.fits(offer, blas.core)
        if offer.vendor.portable_lapack
        or (offer.vendor is blas.core.vendor and offer.path not in owners)
        if api == "lapack" or "lapack" not in offer.apis
    )
    ordered = sorted(offers, key=lambda c: (c.vendor is not blas.core.vendor, c.path not in owners))
    return next(filter(may_serve, ordered), None)


def _differ(one: Backend, other: Backend) -> bool:
    return any(len({getattr(one, fact), getattr(other, fact)} - {None}) > 1 for fact in _ABI_FACTS)


def with_guesses_from(archive: Backend, shared: Backend | None) -> Backend:
    """An archive is not run until it is chosen. The shared build beside it is most likely alike."""
    if shared and shared.status == "undetermined" and not archive.interface:
        return archive.undetermined(shared.findings[-1])  # its rank rests on that guess
    if shared and shared.usable and shared.libraries[-1].parent == archive.libraries[-1].parent:
        if not shared.link_flags:  # it was not asked for, and so not looked into
            imports = read_binary(shared.libraries[-1]).undefined
            shared = read_threading(shared, imports, "it imports")
        known = (f for f in _INHERITED if getattr(shared, f) and not getattr(archive, f))
        facts = {fact: getattr(shared, fact) for fact in known}
        guess = Evidence("guessed", f"the shared library beside it, {shared.id}", from_shared=True)
        evidence = {**archive.evidence, **dict.fromkeys(facts, guess)}
        archive = replace(archive, evidence=evidence, **facts)
    return with_archive_threading(archive)


def without_guesses(backend: Backend) -> Backend:
    """An archive as it was before `with_guesses_from`."""
    guessed = [fact for fact, known in backend.evidence.items() if known.from_shared]
    evidence = {fact: known for fact, known in backend.evidence.items() if fact not in guessed}
    unknown: dict[str, Any] = dict.fromkeys(guessed)
    doubted = replace(backend, evidence=evidence, **unknown)
    return with_archive_threading(doubted) if "threading" in guessed else doubted
