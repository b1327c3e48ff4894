"""Whether a built program will really run on the expected backend."""

from __future__ import annotations

import filecmp
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from blasprobe import catalog
from blasprobe.binary import is_same_code, read_binary, search_constants, try_read
from blasprobe.check.mismatch import RELINK, mismatch, trail
from blasprobe.check.records import Result, failed, passed
from blasprobe.core import Backend, Code, Finding, listed
from blasprobe.program import Program, Provider, is_vendors_own, stand_ins


def loaded_backends(program: Program) -> list[Backend]:
    return [p.behind or backend for p in program.servers for backend in p.in_use]


def without_parts(every: Iterable[Backend]) -> list[Backend]:
    """The backends, without any that is only a part of another, as a BLAS is of the LAPACK on
    it."""
    kept: list[Backend] = []
    for backend in sorted(every, key=lambda backend: -len(backend.libraries)):
        if not any(_files(backend) <= _files(k) and backend.spelling == k.spelling for k in kept):
            kept.append(backend)
    return kept


def identity(backend: Backend) -> object:
    return frozenset(_files(backend)), backend.spelling


def footprint(program: Program) -> object:
    """Equal for programs that call the same files by the same kind of names."""
    own = frozenset(file.path for file in program.files() if is_vendors_own(file.binary))
    return own, tuple((p.file.path, *(b.spelling for b in p.in_use)) for p in program.servers)


def is_loaded(program: Program, backend: Backend) -> bool:
    return not _absent_layers(program, backend) and any(
        _is_part(program, provider, backend)
        and (provider.behind or not _symbols(backend).isdisjoint(provider.symbols))
        for provider in program.serving
    )


def loads(program: Program, expected: Sequence[Backend]) -> Iterator[Result]:
    """Every call must reach the expected files, and they must have every routine."""
    names = listed(backend.id for backend in expected)
    if lacking := sorted(_lacking(program, expected)):
        fix = "choose a backend that has them, or name each library that it needs with --lib"
        callers = (use.caller.path for use in program.calls if use.symbols.keys() & lacking)
        files = tuple(dict.fromkeys(callers))
        subject = program.named if program.has_host else files[0]
        message = f"{subject.name} calls {listed(lacking)}, which {names} lacks"
        yield failed("imports", Finding(Code.ROUTINE_MISSING, "error", message, fix, files=files))
    else:
        yield passed("imports", f"{names} has every routine that it calls")
    strangers = [
        provider
        for provider in program.servers
        if not any(_is_part(program, provider, backend) for backend in expected)
    ]
    libraries = [path for backend in expected for path in backend.libraries]
    if strangers:
        yield mismatch(program, strangers, expected[0].vendor, libraries)
    elif absent := [name for backend in expected for name in _absent_layers(program, backend)]:
        message = f"{program.named.name} would not load {listed(absent)}, a layer of {names}"
        evidence = tuple(f"expected: {path}" for path in libraries)
        finding = Finding(
            Code.PROGRAM_MISMATCH, "error", message, RELINK, evidence, (program.binary.path,)
        )
        yield failed("loads", finding)
    else:
        yield from _right(program)


def _lacking(program: Program, expected: Sequence[Backend]) -> set[str]:
    """The called symbols that the expected backends lack. A routine counts under any name, but one
    file may offer both integer widths under different names, and then a call to it must use the
    expected ones."""
    routines = {routine for backend in expected for routine in backend.routines}
    offered = {symbol for backend in expected for symbol in _symbols(backend)}
    lacking = set()
    for use in program.calls:
        provider = program.provider(use.provider) if use.provider else None
        if provider and provider.is_incidental:
            continue
        is_direct = provider and not provider.behind
        is_direct = is_direct and any(_is_part(program, provider, b) for b in expected if provider)
        for symbol, routine in use.symbols.items():
            by_name = is_direct and catalog.demangle(symbol)  # unless it is an alias, such as DGEMM
            if use.export(symbol) not in offered and (by_name or routine not in routines):
                lacking.add(symbol)
    return lacking


def loads_vendor(program: Program, vendor: str | None) -> Iterator[Result]:
    """Every call must reach this vendor's code, or with none named, a library that is known."""
    if unknown := [p for p in program.servers if p.symbols and not p.in_use]:
        path, callers = unknown[0].file.path, unknown[0].callers
        message = (
            f"{path} serves the calls of {callers[0].name}, and is not a BLAS that can be tested"
        )
        fix = "link a whole BLAS in its place, or ahead of it"
        finding = Finding(
            Code.PROVIDER_UNKNOWN, "error", message, fix, trail(unknown), callers, str(path)
        )
        yield failed("loads", finding)
    elif strangers := [
        provider
        for provider in program.servers
        if vendor not in (None, provider.vendor) and not _only_forwards(provider)
    ]:
        yield mismatch(program, strangers, vendor or "", ())
    else:
        yield from _right(program)


def _only_forwards(provider: Provider) -> bool:
    """A C interface in a file of its own does no arithmetic, whoever made it."""
    apis = {catalog.api_of(routine) for routine in provider.symbols.values()}
    stands_on_another = any(len(backend.libraries) > 1 for backend in provider.backends)
    return stands_on_another and not provider.behind and bool(apis) and apis <= {"cblas", "lapacke"}


def _files(backend: Backend) -> set[Path]:
    return {path.resolve() for path in backend.libraries}


def _symbols(backend: Backend) -> set[str]:
    return {catalog.mangle(routine, backend.spelling) for routine in backend.routines}


def _is_among(file: Path, others: Iterable[Path]) -> bool:
    """Itself, or a copy. auditwheel and its like rename a copy, and edit what it needs."""

    def is_copy(path: Path) -> bool:
        one, other = try_read(file), try_read(path)
        return bool(one and other and is_same_code(one, other)) or filecmp.cmp(file, path, False)

    return any(
        path == file or (path.is_file() and file.is_file() and is_copy(path)) for path in others
    )


def _absent_layers(program: Program, backend: Backend) -> list[str]:
    """Layers serve no call by name, yet decide such things as the threading."""
    names = [name for choices in catalog.vendor(backend.vendor).layers for name in choices]
    shared = backend.libraries if backend.linkage == "shared" else ()
    layers = (path for path in shared if any(name in path.name for name in names))
    return [
        layer.name
        for layer in layers
        if not any(_is_among(file.path, [layer.resolve()]) for file in program.files())
    ]


def _is_part(program: Program, provider: Provider, backend: Backend) -> bool:
    """Whether a provider is one of the backend's files, a copy of one, or another face of it, as
    Debian's libblas.so.3 is."""
    own, file = {path for path in _files(backend) if path.is_file()}, provider.file
    if behind := provider.behind:
        # Archives are linked into a library of the facade's own, and the facade names them.
        named = all(search_constants(file.binary, f"{path}\0") for path in backend.libraries)
        is_same = all(_is_among(path, own) for path in _files(behind))
        return backend.interface in (behind.interface, None) and (
            named if backend.linkage == "static" else is_same
        )
    if _is_among(file.path, own) or stand_ins.is_among(file.binary, own):
        return True
    if provider.vendor != backend.vendor:
        return False
    beneath = (other for other in program.files() if file.asks_for(other))
    return any(other.path in own for other in beneath) or any(
        (path.parent / name).resolve() == file.path
        for path in own
        for name in read_binary(path).needed
    )


def _right(program: Program) -> Iterator[Result]:
    for provider in (provider for provider in program.servers if provider.symbols):
        name = str(provider.file.path)
        if provider.behind:
            name = f"{provider.behind.id}, through {provider.file.path.parent}"
        yield Result("loads", "passed", name, files=provider.callers)
