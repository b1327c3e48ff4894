"""Binds each file's BLAS references as the loader would."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from blasprobe import catalog, detect
from blasprobe.binary import Binary, functions_in, looked_up_by, per_binary
from blasprobe.platforms import PRELOAD_SOURCES, Binder, Binding, Loaded, Loader, Reason
from blasprobe.program import abi, symbols
from blasprobe.program.records import File, Use, found


def load_modules(
    loader: Loader,
    started: Sequence[Loaded],
    libraries: Mapping[Path, Binary],
    packaged: bool = True,
) -> list[tuple[Loaded, ...]]:
    """Each module with all it needs, as if it were the first to be imported."""
    readable = {path: binary for path, binary in libraries.items() if loader.can_open(binary)}
    packaged &= loader.knows_sonames
    # A package often opens a library by its path, so that its modules find it already there.
    # Those that auditwheel puts in NAME.libs are for the modules' run paths to find.
    opened = {
        binary.soname.lower(): Loaded(binary.soname, binary, path, Reason("opened by its package"))
        for path, binary in readable.items()
        if binary.soname and packaged and not path.parent.name.endswith(".libs")
    }
    modules, reached = [], set[Path]()
    # Modules come first: their RPATH serves the libraries that lie among them.
    for path in sorted(readable, key=_is_named_like_a_library):
        if readable[path].path in reached or symbols.is_blas(readable[path]):
            continue
        order = loader.load([path], present=started)
        missing = (entry.name.lower() for entry in order if not entry.binary)
        if helps := [opened[name] for name in missing if name in opened]:
            order = loader.load([path], present=[*helps, *started])
        reached.update(file.path for file in found(order))
        modules.append((replace(order[0], reason=Reason("extension module")), *order[1:]))
    return modules


def _is_named_like_a_library(path: Path) -> bool:
    return path.name.startswith("lib") or path.suffix.lower() == ".dll"


def behind_facades(
    loader: Loader, started: Sequence[Loaded], modules: Sequence[Sequence[Loaded]]
) -> Iterator[Loaded]:
    seen: set[Path] = set()
    for group in (started, *modules):
        for file in found(group):
            if catalog.facade_width(file.binary.defined) and file.path not in seen:
                seen.add(file.path)
                path = file.entry.path or file.path
                yield from detect.opened_by_facade(path, loader, [*started, *group])


def bind(
    loader: Loader, started: Sequence[Loaded], modules: Sequence[Sequence[Loaded]], for_swap: bool
) -> Iterator[Use]:
    """Every use. A module sees what the program started with, and then what it needs itself.

    A file's calls to itself count where another file could take them, as a swap always could.
    """
    bound: set[Path] = set()
    for group in ((), *modules):
        first: dict[Path, File] = {}
        for file in found((*started, *group)):
            first.setdefault(file.path, file)
        scope = tuple(first.values())
        definers = [file for file in scope if symbols.defined_in(file.binary)]
        binder = loader.binder((*started, *group))
        for caller in scope:
            if caller.path not in bound:
                bound.add(caller.path)
                if not loader.system.has_one_namespace:
                    yield from _uses_by_library(binder, caller, scope)
                elif catalog.facade_width(caller.binary.defined):
                    yield from _passed_to_preload(caller, scope)
                elif for_swap or definers != [caller] or symbols.imported_by(caller.binary):
                    yield from _uses_of(loader, caller, scope, definers, at_start=not group)


def looked_up(started: Sequence[Loaded], opened: Sequence[Sequence[Loaded]]) -> Iterator[Use]:
    """The uses of a program that opens BLAS libraries itself, and may call any routine."""
    for entries in opened:
        program, library = found((started[0], entries[0]))
        offered = symbols.defined_in(library.binary).items()
        # A build that renames its routines may have missed a few, which nothing looks up.
        forms = {symbol.replace(name, "*") for symbol, name in offered if name.endswith("dgemm")}
        known = ((symbol, name) for symbol, name in offered if catalog.documented_routine(name))
        names = {symbol: name for symbol, name in known if symbol.replace(name, "*") in forms}
        yield Use(program, library, (), names, False, (library, *found(entries[1:])))


@per_binary
def _calls_to_itself(binary: Binary) -> Mapping[str, str]:
    """A library's calls to its own routines, which go through the loader too."""
    own = symbols.defined_in(binary) if binary.kind == "shared" else {}
    return {symbol: own[symbol] for symbol in own.keys() & looked_up_by(binary)} if own else {}


def _uses_of(
    loader: Loader, caller: File, scope: tuple[File, ...], definers: list[File], at_start: bool
) -> Iterator[Use]:
    if not definers and not symbols.imported_by(caller.binary):
        return
    adopted = _as_adopted(caller, scope, definers) or _as_alone(caller, scope, definers, at_start)
    order = adopted or definers
    key = tuple(weakref.ref(file.binary) for file in order)
    if key not in (known := _bindings(caller.binary)):
        known[key] = _grouped(loader, caller.binary, [file.binary for file in order])
    wanted = {symbol: routine for names in known[key].values() for symbol, routine in names.items()}
    internal = symbols.is_blas(caller.binary) or _serves_a_blas(caller, wanted)
    groups: dict[tuple[int, ...], Mapping[str, str]] = known[key]
    if adopted:  # only the first counts
        groups = {}
        for positions, names in known[key].items():
            groups[positions[:1]] = {**groups.get(positions[:1], {}), **names}
    for positions, names in groups.items():
        files = tuple(order[at] for at in positions)
        yield Use(caller, files[0] if files else None, files[1:], names, internal, scope)


def _uses_by_library(binder: Binder, caller: File, scope: tuple[File, ...]) -> Iterator[Use]:
    """Where each reference names its library, no other file is a rival for it."""
    files = {file.binary: file for file in scope}
    named = dict(binder.imports(caller.entry))
    for symbol in symbols.imported_by(caller.binary).keys() - named.keys():  # any library will do
        having = (file.entry for file in scope if symbol in file.binary.defined)
        named[symbol] = next(having, Loaded(symbol, None, None, Reason("not found")))
    groups: dict[tuple[File | None, tuple[File, ...]], tuple[dict[str, str], dict[str, str]]] = {}
    for symbol, library in sorted(named.items()):
        binding = binder.bind(symbol, library)
        if routine := _routine_behind(symbol, binding):
            route = [files[e.binary] for e in binding.route if e.binary and e.binary in files]
            provider = route.pop() if binding.is_defined else None
            names, renamed = groups.setdefault((provider, tuple(route)), ({}, {}))
            names[symbol] = routine
            if binding.symbol != symbol:
                renamed[symbol] = binding.symbol
    for (provider, via), (names, renamed) in groups.items():
        internal = symbols.is_blas(caller.binary) or _serves_a_blas(caller, names)
        yield Use(caller, provider, (), names, internal, scope, via, renamed)


def _routine_behind(symbol: str, binding: Binding) -> str | None:
    """A name such as dgemm or DGEMM counts if it is asked of a BLAS."""
    routine = catalog.well_known_symbols().get(symbol)
    library = binding.route[-1]
    if not routine and library.binary:
        routine = symbols.defined_in(library.binary).get(binding.symbol)
    if not routine and (known := catalog.demangle(symbol, plain=True)):
        binary = library.binary
        is_blas = symbols.is_blas(binary) if binary else detect.promising().search(library.name)
        routine = known[0] if is_blas else None
    return None if routine in catalog.ERROR_HANDLERS else routine


@per_binary
def _bindings(binary: Binary) -> dict[object, dict[tuple[int, ...], Mapping[str, str]]]:
    """Room for a file's `_grouped`, by definers: many programs load it with the same ones."""
    return {}


def _grouped(
    loader: Loader, binary: Binary, definers: Sequence[Binary]
) -> dict[tuple[int, ...], Mapping[str, str]]:
    """A file's routines, by the positions of the definers that have them."""
    wanted = {**symbols.imported_by(binary), **_calls_to_itself(binary)}
    for library in definers:
        offered = symbols.defined_in(library)
        references = filter(offered.__contains__, (*binary.undefined, *binary.optional))
        wanted |= {symbol: offered[symbol] for symbol in references}
        if not symbols.is_blas(binary):
            wanted |= symbols.aliases_in(library, binary.undefined)
    answers = [loader.answered(wanted.keys(), binary, library) for library in definers]
    groups: dict[tuple[int, ...], dict[str, str]] = {}
    for symbol in sorted(wanted):
        positions = tuple(at for at, names in enumerate(answers) if symbol in names)
        groups.setdefault(positions, {})[symbol] = wanted[symbol]
    return dict(groups)


def _passed_to_preload(facade: File, scope: tuple[File, ...]) -> Iterator[Use]:
    """A facade hands its calls to a preloaded library that has the standard names."""
    preloads = (file for file in scope if file.entry.reason.source in PRELOAD_SOURCES)
    for file in (file for file in preloads if "dcopy_" in file.binary.defined):
        offered = symbols.defined_in(file.binary).items()
        names = {symbol: name for symbol, name in offered if catalog.is_swappable(name)}
        yield Use(facade, file, (), names, True, scope)


def _as_adopted(caller: File, scope: Sequence[File], definers: list[File]) -> list[File]:
    """Code that was built in an environment has its other libraries bound again as it starts: to
    the facade if they ask for the system's BLAS, and otherwise to the BLAS that they name.

    Returns the order that then holds for the caller, or nothing if it is not such a library.
    """
    for width in catalog.FACADE_MARKS:
        adopters = (f for f in scope if catalog.adopter_symbol(width) in f.binary.undefined)
        if not any(caller in adopter.dependencies(scope) for adopter in adopters):
            continue
        first = [file for file in definers if file.entry.reason.source in PRELOAD_SOURCES]
        if width == "lp64" and not catalog.standard_sonames().keys().isdisjoint(
            caller.binary.needed
        ):
            first += (
                file for file in definers if catalog.facade_width(file.binary.defined) == width
            )
        first += (file for file in (caller, *caller.dependencies(scope)) if file in definers)
        return list(dict.fromkeys([*first, *definers]))
    return []


def _as_alone(
    caller: File, scope: Sequence[File], definers: list[File], at_start: bool
) -> list[File]:
    """A library that was linked directly binds its own calls, and its backend's, as if it had no
    host. It cannot if the backend has by then started on another BLAS's variables.

    Returns the order that then holds for the caller, or nothing if that is the loader's.
    """
    if len(definers) < 2:
        return []
    preloads = [file for file in definers if file.entry.reason.source in PRELOAD_SOURCES]
    for library in scope[1 : scope.index(caller) + 1] if caller in definers else {caller}:
        calls = library is caller or symbols.imported_by(library.binary)
        if library is scope[0] or not calls or not _is_linked_directly(library.binary):
            continue
        own = [file for file in (library, *library.dependencies(scope)) if file in definers]
        blas = next((file for file in own if symbols.is_blas(file.binary)), library)
        if own == definers[: len(own)] or caller not in (library, *own):
            continue
        if at_start and blas is not library:
            backend, earlier = blas.binary, definers[: definers.index(blas)]
            variables = (backend.defined & looked_up_by(backend)) - functions_in(backend)
            if any(not variables.isdisjoint(file.binary.defined) for file in earlier):
                continue
        return list(dict.fromkeys([*preloads, *own, *definers]))
    return []


@per_binary
def _is_linked_directly(binary: Binary) -> bool:
    return abi.build_mark(binary) is not None


def _serves_a_blas(caller: File, wanted: Mapping[str, str]) -> bool:
    parent = caller.entry.parent
    if parent and parent.binary and symbols.is_blas(parent.binary):
        return True
    own = symbols.defined_in(caller.binary)
    return wanted.keys() <= own.keys() and not symbols.significant(set(wanted.values()))
