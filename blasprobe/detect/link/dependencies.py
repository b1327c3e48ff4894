"""A backend's whole link line, derived from the symbols that its files leave undefined."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from pathlib import Path

from blasprobe import catalog
from blasprobe.binary import (
    Binary,
    Closure,
    close_over,
    read_binary,
    suffers_from_relaxation,
    try_read,
)
from blasprobe.core import Backend, BadInput, Code, Finding, LinkLine, Needed, listed
from blasprobe.detect.link.stubs import load_dlls, shared_files, stubs_for
from blasprobe.detect.link.support_libraries import SupportLibraries, is_default
from blasprobe.detect.search import identify, library_names, read_threading
from blasprobe.host.inputs import exists
from blasprobe.platforms import Loaded, Loader, by_soname, system_of
from blasprobe.platforms.toolchain import Toolchain

UNRESOLVED = Code.SYMBOLS_UNRESOLVED


def loader_for(toolchain: Toolchain) -> Loader:
    system, sysroot = toolchain.system, toolchain.target.sysroot
    # Wine has variables of its own, and another machine's Linux would misread ours.
    inherit = not system.has_run_paths or not (toolchain.cross or sysroot)
    return system.loader(toolchain.machine, sysroot, inherit)


def with_link_line(backend: Backend, toolchain: Toolchain, also: Set[str] = frozenset()) -> Backend:
    """Adds the link line. Only archives need the compiler. `also` are needs that a trial showed."""
    loader = loader_for(toolchain).remembering()
    system = toolchain.system
    binaries = {path: read_binary(path, backend.machine) for path in backend.libraries}
    archives = {path: binary for path, binary in binaries.items() if binary.kind == "archive"}
    shared, absent = shared_files(binaries)
    folders = _folders(binaries, backend)
    support = SupportLibraries(loader, folders, toolchain.library_folders if archives else ())

    if system.has_run_paths:
        loaded, run_paths = _load(shared, folders, loader) if shared else ([], [])
    else:
        loaded, run_paths = load_dlls(shared, backend.vendor, loader, toolchain)
    present = [entry.binary for entry in loaded if entry.binary]
    own = [
        b
        for b in present
        if b in binaries.values() or catalog.is_vendor_file(b.path.name, backend.vendor)
    ]
    needs = {name: binary.path.name for binary in own for name in binary.undefined}
    imports = set(needs)
    hidden_imports: Sequence[str] = ()
    if not system.has_one_namespace:  # a shared library names the source of each of its symbols
        needs = {}
    elif shared:
        hidden_imports = catalog.vendor(backend.vendor).hidden_imports
    also = {*also, *hidden_imports}

    closure, siblings = Closure(), dict[Path, Binary]()
    if archives:
        closure, siblings = _close(backend, archives, present, support)
        needs |= closure.undefined
        imports |= set(closure.undefined) | also
    open_needs = _not_in(present, set(needs) | also)
    taken, unresolved = support.cover(open_needs)

    used = dict.fromkeys([*siblings, *(p.path for p in taken)])
    run_paths += [p.path.parent for p in taken if not p.name and not p.archive]
    if taken and not system.has_run_paths:  # a runtime's import library brings its DLL
        dlls, _ = shared_files({p.path: p.binaries[0] for p in taken})
        more, places = load_dlls(dlls, catalog.vendor().id, loader, toolchain)
        loaded, run_paths = loaded + more, run_paths + places
    run_paths = [folder for folder in dict.fromkeys(run_paths) if not is_default(folder, loader)]
    stubs = stubs_for(binaries, toolchain)
    files = (*dict.fromkeys(stubs.get(path, path) for path in backend.libraries), *siblings)
    from_rpath = [entry.path for entry in loaded if entry.path and entry.path.parent in run_paths]
    companions = [path for path in _found_only_by_us(shared, loaded, loader) if path not in used]
    inputs = (*files, *companions, *(p.name or p.path for p in taken))
    runtimes = (*present, *(binary for p in taken if (binary := try_read(p.path))))
    line = LinkLine(
        inputs=inputs,
        grouped=len(files) if closure.cyclic else 0,
        keep_unused=bool(shared) and len(inputs) > 1,
        rpath=tuple(map(toolchain.on_target, run_paths)),
        rpath_link=tuple(run_paths) if toolchain.cross or toolchain.target.sysroot else (),
        relax=not any(map(suffers_from_relaxation, (archives | siblings).values())),
        needed=_needed([*shared, *inputs, *from_rpath], toolchain),
        stubs=tuple((stub, library) for library, stub in stubs.items()),
        global_scope=tuple(
            b.soname for b in runtimes if b.soname and not b.defined.isdisjoint(hidden_imports)
        ),
    )
    reasons = "; ".join(f"{p.title} for {listed(sorted(s), 2)}" for p, s in taken.items())
    backend = replace(backend, support_libraries=tuple(used), run_paths=tuple(run_paths))
    backend = toolchain.linker.linking(backend, line).knowing(
        "read",
        reasons or "its files name everything that they need",
        link_flags=toolchain.linker.flags(line),
    )
    if not closure.opaque:
        backend = read_threading(backend, imports, "it imports")
    # Without a look at the compiler's own libraries, only the trial can tell what is left.
    unresolved = unresolved if support.implicit or not unresolved else set()
    lacking = {name: needs.get(name, "") for name in unresolved}
    for finding in _findings(backend, [*absent, *loaded], lacking):
        backend = backend.noting(finding)
    return backend


def with_shared_link_line(backend: Backend, toolchain: Toolchain) -> Backend:
    """A damaged file fails this backend, not the whole search."""
    try:
        linked = with_link_line(backend, toolchain)
    except BadInput as error:
        return backend.noting(error.finding)
    return linked.knowing("read", "it is a shared library", position_independent=True)


def _folders(binaries: Mapping[Path, Binary], backend: Backend) -> list[Path]:
    """The BLAS's folder first: a LAPACK that asks for libblas.so.3 must get the one there."""
    gemm = catalog.mangle("dgemm", backend.spelling)
    ordered = sorted(binaries, key=lambda path: gemm not in binaries[path].defined)
    return list(dict.fromkeys(path.parent for path in ordered))


def _load(
    shared: Sequence[Path], folders: Sequence[Path], loader: Loader
) -> tuple[list[Loaded], list[Path]]:
    run_paths = [folder for folder in folders if folder in {path.parent for path in shared}]
    loaded = loader.load(shared, run_paths)
    missing = [entry.name for entry in loaded if not entry.binary]
    # A library in lib/atlas/ may rely on one in lib/.
    above = [f.parent for f in folders if any(exists(f.parent / name) for name in missing)]
    return (
        (loader.load(shared, run_paths + above), run_paths + above)
        if above
        else (loaded, run_paths)
    )


def _found_only_by_us(
    shared: Sequence[Path], loaded: Sequence[Loaded], loader: Loader
) -> list[Path]:
    """What its files need, and cannot find without our RPATH. A linker that meets them behind a
    shared library does not search that RPATH for them, so that library must name them itself."""
    if not loader.system.has_one_namespace:
        return []
    missing = {entry.name for entry in loader.load(shared) if not entry.binary}
    return [entry.path for entry in loaded if entry.path and entry.binary and entry.name in missing]


def _not_in(binaries: Iterable[Binary], symbols: set[str]) -> set[str]:
    for binary in binaries:
        symbols = {s for s in symbols if s not in binary.defined and s not in binary.superseded}
    return symbols


def _close(
    backend: Backend, archives: dict[Path, Binary], present: list[Binary], support: SupportLibraries
) -> tuple[Closure, dict[Path, Binary]]:
    """What all the routines of an archive need, and the sibling archives that add what no runtime
    has."""
    own = list(archives.values())
    mangled = (catalog.mangle(routine, backend.spelling) for routine in backend.routines)
    roots = [name for name in mangled if any(name in archive.defined for archive in own)]
    siblings: dict[Path, Binary] = {}
    while True:
        closure = close_over([*own, *siblings.values()], roots)
        _, left = support.cover(_not_in(present, set(closure.undefined)))
        sibling = left and best_sibling(
            backend.libraries, backend.vendor, left, {*own, *siblings.values()}
        )
        if not sibling:
            return closure, siblings
        siblings[sibling] = read_binary(sibling)


def best_sibling(
    files: Sequence[Path], vendor: str, symbols: Set[str], used: Set[Binary]
) -> Path | None:
    """The archive near these files that defines most of `symbols`; the vendor's own if any does."""
    near = [path.parent for path in files]
    folders = dict.fromkeys([*near, *(f.parent for f in near if not f.name.startswith("lib"))])
    is_archive = system_of(next(iter(used))).is_archive
    paths = [f / name for f in folders for name in library_names(f) if is_archive(name)]
    machines = {binary.machine for binary in used}
    for group in ([path for path in paths if catalog.is_vendor_file(path.name, vendor)], paths):
        scores = {
            path: count
            for path in group
            if (binary := try_read(path)) and binary not in used and binary.machine in machines
            if (count := sum(name in binary.defined for name in symbols))
            if not catalog.manglings_in(binary.defined)  # never another BLAS
            if "__libc_start_main" not in binary.defined  # nor a second C library
        }
        if scores:
            return max(scores, key=scores.__getitem__)
    return None


def _needed(files: Iterable[Path | str], toolchain: Toolchain) -> tuple[Needed, ...]:
    first: dict[Binary, Path] = {}
    for file in files:
        binary = try_read(file) if isinstance(file, Path) else None
        if binary and binary.kind == "shared" and not binary.is_stub:
            first.setdefault(binary, by_soname(Path(file), binary))
    return tuple(Needed(file, toolchain.on_target(file)) for file in first.values())


def _findings(
    backend: Backend, loaded: Sequence[Loaded], unresolved: Mapping[str, str]
) -> Iterable[Finding]:
    missing = [entry for entry in loaded if not entry.binary]
    for entry in missing:
        user = Path(entry.parent.name).name if entry.parent else "it"
        message = f"{user} needs {entry.name}, which the loader does not find"
        yield Finding(
            Code.DEPENDENCY_MISSING, "warning", message, "install the package that has it"
        )
    if unresolved and not missing:
        names = sorted(unresolved)
        used = catalog.support_used_by(names)
        yield Finding(
            UNRESOLVED,
            "warning",
            f"{unresolved[names[0]] or 'it'} needs {listed(names, 3)}, which no library here has",
            f"install {used[0].install}" if used else "add the library that has them with --lib",
        )
    gemm = catalog.mangle("dgemm", backend.spelling)
    for entry in loaded if system_of(backend).has_one_namespace else ():
        if entry.parent and entry.binary and gemm in entry.binary.defined:
            other = identify(entry.binary, backend.spelling)[0]
            if other.id != backend.vendor:
                yield Finding(
                    Code.OTHER_BLAS_LOADED,
                    "note",
                    f"{os.path.basename(entry.parent.name)} also loads {entry.binary.path} "
                    f"({other.title}), but the backend comes first and serves the calls",
                    "none is needed",
                )
                return
