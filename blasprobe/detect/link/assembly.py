"""Components into backends: a BLAS, with the LAPACK, C interfaces and layers that belong to it."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from blasprobe import catalog
from blasprobe.binary import try_read
from blasprobe.core import Api, Backend, Code, Evidence, Finding, Linkage, listed
from blasprobe.detect.link import ids as ids
from blasprobe.detect.search import Component, Found, read_facts
from blasprobe.platforms import System, default_system, system_of

_LINK_ORDER: tuple[Api, ...] = ("blas", "lapack", "cblas", "lapacke")  # last to first


class Candidate(NamedTuple):
    backend: Backend
    core: Component
    name: str  # its ID without the linkage: an archive shares it with the shared library beside it


def assemble(found: Found, machine: str, system: System) -> list[Candidate]:
    """The candidates in the order of the search. If files were given, no other may take part."""
    assembled = list(_assemble(found.components, machine, system, found.given))
    names = ids.numbered((candidate.name, candidate.backend.linkage) for candidate in assembled)
    return [
        Candidate(replace(backend, id=ids.id_of(name, backend.linkage)), core, name)
        for (backend, core, _), name in zip(assembled, names, strict=True)
    ]


def _assemble(
    components: Sequence[Component], machine: str, system: System, given: Sequence[Path] | None
) -> Iterator[Candidate]:
    cores = [component for component in components if component.is_core]
    parts = [component for component in components if not component.is_core]
    exact = given is not None and len({core.path for core in cores}) == 1
    for core in cores:
        owner = _owner(core, cores, system)
        if given and exact:
            chosen = [part for part in parts if _same_names(part, core)]
            known = {path for component in (core, *chosen) for path in component.files}
            layerings = [tuple(path for path in given if path not in known)]
        else:
            chosen = list(_companions(core, parts))
            layerings = _layerings(core, given) or [()]
        for layers in layerings:
            backend = sketch(core, chosen, layers, machine, system, owner)
            if core.secondary and _repeats_width(backend, core):
                continue
            name = ids.name_for(core, layers, machine, system, owner)
            yield Candidate(_checked(backend, core, layers), core, name)


def _owner(core: Component, cores: Sequence[Component], target: System) -> System:
    """The system that a library is for. An archive names no C library, but the shared build beside
    it does."""
    place = (core.path.parent, ids.stem(core.path))
    beside = (c for c in cores if (c.path.parent, ids.stem(c.path)) == place)
    alike = [c.binary for c in beside if c.binary.format == core.binary.format]
    other = next((binary for binary in (core.binary, *alike) if not target.owns(binary)), None)
    # Compiler bytecode says nothing of its system; the trial link will.
    return system_of(other) if other and other.format != "bitcode" else target


def sketch(
    core: Component,
    parts: Sequence[Component],
    others: Sequence[Path],
    machine: str,
    system: System | None = None,
    owner: System | None = None,
) -> Backend:
    """A backend with all that reading its files tells. It is foreign unless it is for this machine
    and `system`, by default the host's."""
    system = system or default_system()
    owner = owner or _owner(core, (), system)
    ordered = sorted(parts, key=lambda part: -min(map(_LINK_ORDER.index, part.apis), default=1))
    libraries = (*(path for part in (*ordered, core) for path in part.files), *others)
    binaries = [binary for path in libraries if (binary := try_read(path, core.machine))]
    beside = (binary for binary in binaries if binary is not core.binary)
    routines = core.routines.union(*(catalog.routines_in(b.defined, core.mangling) for b in beside))
    static = any(binary.kind == "archive" for binary in binaries)
    static &= all(binary.kind != "import-library" for binary in binaries)
    linkage: Linkage = "static" if static else "shared"
    backend = Backend(
        id=ids.id_of(ids.name_for(core, others, machine, system, owner), linkage),
        vendor=core.vendor.id,
        machine=machine if core.binary.format == "bitcode" else core.binary.machine,
        linkage=linkage,
        libraries=libraries,
        format=owner.format,
        c_library=owner.c_library,
        spelling=core.mangling,
        apis=catalog.complete_apis(routines),
        routines=routines,
        pytorch_name=core.vendor.pytorch,
        evidence={
            "vendor": core.sign,
            "libraries": Evidence("read", f"found through {core.location.origin}"),
            "routines": Evidence("read", "the symbol tables"),
        },
    )
    if owner is not system or backend.machine != machine:
        backend = replace(backend, status="foreign")
    return read_facts(backend, core.binary)


def _same_names(part: Component, core: Component) -> bool:
    # A file with only Fortran names does not show its C suffix.
    return replace(part.mangling, c_suffix="") == replace(core.mangling, c_suffix="")


def fits(part: Component, core: Component) -> bool:
    """Whether the two could be linked together."""
    same_target = part.machine == core.machine and system_of(part.binary) is system_of(core.binary)
    same_kind = part.binary.kind == core.binary.kind and part.binary.format == core.binary.format
    return same_target and same_kind and _same_names(part, core)


def _companions(core: Component, parts: Sequence[Component]) -> Iterator[Component]:
    if not (omits := core.vendor.variant_omits):
        return

    def variant(name: str) -> str:
        return re.sub(omits, "", name)

    def belongs(part: Component) -> bool:
        if not fits(part, core):
            return False
        here, there = core.path.parent, part.path.parent
        # Debian keeps blas64/ beside lapack64/.
        beside = here.parent == there.parent and variant(here.name) == variant(there.name)
        related = part.vendor in (core.vendor, catalog.vendor())
        # A reference LAPACK also asks for libblas.so.3, but goes with a BLAS only on request.
        related |= core.binary.soname in part.binary.needed and not part.vendor.portable_lapack
        return (
            related
            and (here == there or beside)
            and variant(ids.stem(part.path)) == variant(ids.stem(core.path))
        )

    have = set(core.apis)
    for part in sorted(filter(belongs, parts), key=lambda p: p.path.parent != core.path.parent):
        if not have.issuperset(part.apis):
            have.update(part.apis)
            yield part


def _layerings(core: Component, given: Sequence[Path] | None) -> list[tuple[Path, ...]]:
    if not core.is_layer:
        return []

    def layer_file(layer: str) -> Path | None:
        for name in (core.path.name, core.binary.path.name):
            path = core.path.with_name(re.sub(core.vendor.layered or "", layer, name))
            if path in given if given else try_read(path):
                return path
        return None

    options = [list(filter(None, map(layer_file, choices))) for choices in core.vendor.layers]
    return list(itertools.product(*options))


def _repeats_width(backend: Backend, core: Component) -> bool:
    """An ILP64 file may offer its routines again under suffixed names, which adds nothing."""
    rules = (rule for rule in core.vendor.name_rules if "interface" in rule.facts)
    named = next(
        (r.facts["interface"] for r in rules if re.search(r.pattern, core.path.as_posix())), None
    )
    return named is not None and named == backend.interface


def _checked(backend: Backend, core: Component, layers: Sequence[Path]) -> Backend:
    if backend.status == "foreign":
        return backend
    for path in backend.libraries:
        binary = try_read(path, backend.machine)
        if binary and binary.format != "bitcode" and binary.machine != backend.machine:
            message = f"{path.name} is for {binary.machine}, not {backend.machine}"
            return backend.noting(Finding(Code.MIXED_MACHINES, "error", message, "leave it out"))
        if binary and binary.link_obstacle:
            message = f"linkers may refuse {path.name}: {binary.link_obstacle}"
            fix = "repair or reinstall it"
            backend = backend.noting(Finding(Code.LINK_OBSTACLE, "warning", message, fix))
    for choices in core.vendor.layers if core.is_layer else ():
        if not any(choice in path.name for choice in choices for path in layers):
            message = f"{core.path.name} is one layer, and needs {' or '.join(choices)} with it"
            fix = "install that layer, or name each layer with --lib"
            return backend.noting(Finding(Code.LAYER_MISSING, "error", message, fix))
    if missing := sorted(catalog.required_of("blas") - backend.routines):
        message = f"it lacks part of BLAS: {listed(missing)}"
        fix = "use it only for the routines that it has"
        backend = backend.noting(Finding(Code.BLAS_INCOMPLETE, "warning", message, fix))
    packaged = any(part.endswith("-packages") for part in core.path.parts)
    if not core.development_link and not packaged:
        message = f"{core.path.name} has no unversioned .so link, and is linked by its full path"
        fix = "none is needed; its development package would add the link and headers"
        backend = backend.noting(Finding(Code.RUNTIME_ONLY, "note", message, fix))
    return backend
