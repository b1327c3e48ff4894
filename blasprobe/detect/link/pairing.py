"""Backends that complete each other: a BLAS and a LAPACK, an archive and its shared library."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from blasprobe.binary import read_binary
from blasprobe.detect.link import assembly
from blasprobe.detect.link.assembly import Candidate
from blasprobe.detect.search import Component, read_threading, with_archive_threading
from blasprobe.model import Backend, Evidence, Finding

_ABI_FACTS = ("interface", "complex_return", "float_return")
_INHERITED = (*_ABI_FACTS, "threading", "version")


def pair_with_lapack(
    candidate: Candidate, others: Sequence[Candidate], components: Sequence[Component], machine: str
) -> Candidate | None:
    """A BLAS with the first portable LAPACK that may be of its width."""
    blas, core, _ = candidate
    owners = {path: other for other in others for path in other.backend.libraries}
    lapacks = (c for c in components if "lapack" in c.apis and c.vendor.portable_lapack)
    offers = [c for c in lapacks if not c.is_core and assembly.fits(c, core)]
    for lapack in sorted(offers, key=lambda offer: offer.path not in owners):
        owner = owners.get(lapack.path)
        if owner and (not owner.backend.usable or _differ(owner.backend, blas)):
            continue
        parts = [c for c in components if c.path in blas.libraries and c.mangling == core.mangling]
        extra = [part for part in parts if part is not core]
        layers = [path for path in blas.libraries if path not in {p.path for p in parts}]
        pair = assembly.sketch(core, [*extra, lapack], layers, machine)
        name = f"{blas.id}+{owner.name if owner else lapack.vendor.id}"
        facts = {fact: getattr(blas, fact) for fact in _INHERITED}
        evidence = {**pair.evidence, **{f: e for f, e in blas.evidence.items() if f in _INHERITED}}
        pair = replace(pair, id=name, blas_id=blas.id, evidence=evidence, **facts)
        message = f"its BLAS has no LAPACK, and is paired with {lapack.path}"
        fix = "to pair it with another, name both files with --lib"
        return Candidate(pair.noting(Finding("paired", "note", message, fix)), core, name)
    return None


def _differ(one: Backend, other: Backend) -> bool:
    return any(len({getattr(one, fact), getattr(other, fact)} - {None}) > 1 for fact in _ABI_FACTS)


def with_guesses_from(archive: Backend, shared: Backend | None) -> Backend:
    """An archive is not run until it is chosen. The shared build beside it is most likely alike."""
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
    """As it was before `with_guesses_from`."""
    guessed = [fact for fact, known in backend.evidence.items() if known.from_shared]
    evidence = {fact: known for fact, known in backend.evidence.items() if fact not in guessed}
    unknown: dict[str, Any] = dict.fromkeys(guessed)
    doubted = replace(backend, evidence=evidence, **unknown)
    return with_archive_threading(doubted) if "threading" in guessed else doubted
