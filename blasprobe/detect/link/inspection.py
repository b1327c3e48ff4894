"""One file on its own: what it is, and what one symbol in it needs. Nothing is run."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from blasprobe import catalog
from blasprobe.binary import SLIM_LTO, Binary, close_over, read_binary, reading
from blasprobe.core import Backend, BadInput, Code, Evidence
from blasprobe.detect.link import assembly
from blasprobe.detect.link.dependencies import best_sibling
from blasprobe.detect.link.support_libraries import SupportLibraries
from blasprobe.detect.search import (
    Location,
    Tier,
    identify,
    read_facts,
    read_threading,
    scanner,
    with_archive_threading,
)
from blasprobe.platforms import Loaded, Loader, Reason, system_of
from blasprobe.platforms.toolchain import Toolchain

_TELLING_ROUTINES = ("dgemm", "cblas_dgemm", "dgesv", "LAPACKE_dgesv")


@dataclass(frozen=True)
class Description:
    vendor: catalog.Vendor
    sign: Evidence
    families: tuple[Backend, ...]  # its routines, one entry for each mangling
    behind: tuple[str, ...] = ()  # for a facade or a forwarder, the files that the rest describes


@dataclass(frozen=True)
class SymbolReport:
    name: str
    state: Literal["defined", "undefined", "absent"]
    member: str | None = None
    referenced_by: tuple[str, ...] = ()
    needs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by providing library
    provider: str | None = None  # of an undefined symbol
    note: str | None = None
    similar: tuple[str, ...] = ()


def describe(path: Path, binary: Binary) -> Description:
    if binary.kind == "object" and SLIM_LTO in binary.defined:
        raise BadInput(
            Code.FILE_UNREADABLE,
            f"cannot read the symbols of {path}: it holds only compiler bytecode",
            fix="compile it without -flto, or with -ffat-lto-objects",
        )
    if catalog.facade_width(binary.defined):
        entries = behind_facade(path, system_of(binary).loader(binary.machine))
        core = entries[-1]
        if not core.path or not core.binary:
            message = f"{path} stands in front of {core.name}, which cannot be loaded"
            raise BadInput(Code.BACKEND_VANISHED, message, fix="run blasprobe gen-env again")
        names = tuple(str(entry.path) for entry in entries)
        return replace(describe(core.path, core.binary), behind=names)
    if (binary.forwards or binary.reexports) and (forwarded := _forwarded(path, binary)):
        return forwarded
    return _own_description(path, binary)


def _own_description(path: Path, binary: Binary) -> Description:
    location, system = Location(path.parent, "inspect", Tier.NAMED), system_of(binary)
    families = []
    for component in scanner.components_of(binary, [path], location):
        family = assembly.sketch(component, (), (), binary.machine, system)
        if component.is_core and not binary.is_stub and binary.kind != "import-library":
            if binary.members:
                family = with_archive_threading(family)
            elif not any(catalog.is_vendor_file(name, family.vendor) for name in binary.needed):
                family = read_threading(family, binary.undefined, "it imports")
        families.append(family)
    if families:
        first = families[0]
        return Description(catalog.vendor(first.vendor), first.evidence["vendor"], tuple(families))
    return Description(*identify(binary, catalog.STANDARD), ())


def _forwarded(path: Path, binary: Binary) -> Description | None:
    """A library whose routines are another's, by forwarders or re-exports, is that one's vendor."""
    loader = system_of(binary).loader(binary.machine)
    loaded = loader.load([path])
    binder = loader.binder(loaded)
    samples = (catalog.mangle(name, m) for m in catalog.WELL_KNOWN for name in _TELLING_ROUTINES)
    bindings = (binder.bind(symbol, loaded[0]) for symbol in samples)
    routes = [binding.route for binding in bindings if binding.is_defined is not False]
    if not routes or any(len(route) == 1 for route in routes):
        return None
    last, own = routes[0][-1], _own_description(path, binary).families
    names = tuple(str(entry.path or entry.name) for entry in routes[0][1:])
    if last.binary and last.path:
        whole = _own_description(last.path, last.binary)
        parts = [
            replace(family, routines=part.routines, apis=part.apis)
            for part in own
            for family in whole.families
            if family.spelling == part.spelling
        ]
        families = whole.families if binary.reexports else tuple(parts or own)
        return replace(whole, families=families, behind=names) if whole.families else None
    # With no file to read, only the name tells.
    absent = replace(binary, path=Path(last.name), defined=frozenset(), needed=(), is_stub=True)
    vendor, sign = identify(absent, catalog.STANDARD)
    if not own and vendor is catalog.vendor():
        return None
    families = tuple(replace(family, vendor=vendor.id) for family in own)
    names = (*names[:-1], names[-1] if last.is_assumed else f"{last.name}, which was not found")
    return Description(vendor, sign, families, names)


def describe_names(binary: Binary) -> Iterator[Backend]:
    """A library of which only the name and the symbols are known: a backend for each mangling."""
    location = Location(binary.path.parent, "the system", Tier.NAMED)
    for position, mangling in enumerate(catalog.manglings_in(binary.defined)):
        routines = catalog.routines_in(binary.defined, mangling)
        vendor, sign = identify(binary, mangling)
        component = scanner.Component(
            binary.path,
            location,
            vendor.id,
            sign,
            mangling,
            routines,
            catalog.complete_apis(routines),
            secondary=position > 0,
            development_link=True,
            machine=binary.machine,
            linkage="shared",
            read=binary,
        )
        yield assembly.sketch(component, (), (), binary.machine, system_of(binary))


def as_read(backend: Backend, core: Binary) -> Backend:
    """A backend for another target, with what a reader on that target would know of it."""
    if backend.status != "foreign":
        return backend
    return read_facts(replace(backend, status="read", machine=core.machine), core)


def opened_by_facade(path: Path, loader: Loader, present: Sequence[Loaded] = ()) -> list[Loaded]:
    """The file that holds or names its backend, and then all that this needs."""
    loaded = loader.load([path], present=present)
    width = catalog.facade_width(read_binary(path).defined) or "lp64"
    for entry in loaded:
        if entry.path and entry.binary and catalog.adopter_symbol(width) in entry.binary.defined:
            anchor = entry.path.with_name(Path(entry.binary.needed[1]).name)
            return loader.load([anchor], present=present)
    return loaded


def behind_facade(path: Path, loader: Loader, present: Sequence[Loaded] = ()) -> list[Loaded]:
    """The files of a facade's backend, down to the BLAS or to one that is missing."""
    first, *loaded = opened_by_facade(path, loader, present)
    defined = first.binary.defined if first.binary else None
    if (
        not first.binary
        or not defined
        or (_has_gemm(defined) and not catalog.facade_width(defined))
    ):
        return [first]
    entries = []
    for name in first.binary.needed:
        real = Path(os.path.realpath(name))
        found = (e for e in loaded if e.binary and (e.name == name or e.binary.path == real))
        entries.append(entry := next(found, Loaded(name, None, None, Reason("not found"))))
        if not entry.binary or _has_gemm(entry.binary.defined):
            break
    return entries


def _has_gemm(defined: Set[str]) -> bool:
    return any(catalog.mangle("dgemm", m) in defined for m in catalog.manglings_in(defined))


def explain(
    binary: Binary, name: str, families: Sequence[Backend], toolchain: Toolchain
) -> SymbolReport:
    with reading(binary.path):
        users = tuple(m.name for m in binary.members.referencing(name)) if binary.members else ()
        member = binary.members.defining(name) if binary.members else None
    if member:
        closure = close_over([binary], [name])
        note: str | None = "some of its code is compiler bytecode, whose needs cannot be read"
        needs = _by_provider(binary, set(closure.undefined), toolchain)
        return SymbolReport(
            name, "defined", member.name, users, needs, note=note if closure.opaque else None
        )
    if name in binary.defined:
        is_object = binary.kind == "object"
        needs = _by_provider(binary, set(binary.undefined), toolchain) if is_object else {}
        library, export = binary.forwards.get(name, (binary.soname, binary.renames.get(name)))
        note = f"it stands for {export} in {library}" if export else None
        return SymbolReport(name, "defined", needs=needs, note=note)
    if name in binary.superseded:
        return SymbolReport(name, "defined", note="only in an old version, which no new link takes")
    if users or name in binary.undefined or name in binary.optional:
        provider = next(iter(_by_provider(binary, {name}, toolchain)), "the C library")
        note = "it is a weak reference, and may stay undefined" if name in binary.optional else None
        return SymbolReport(name, "undefined", None, users, provider=provider, note=note)
    routine = catalog.canonical(name)
    mangled = (catalog.mangle(routine, family.spelling) for family in families if routine)
    similar = tuple(symbol for symbol in mangled if symbol in binary.defined)
    with reading(binary.path):
        first = binary.members and binary.members.defining(min(binary.defined, default=""))
    note = "it is not defined; references to it cannot be read" if first and first.opaque else None
    return SymbolReport(name, "absent", note=note, similar=similar)


def _by_provider(
    binary: Binary, symbols: set[str], toolchain: Toolchain
) -> dict[str, tuple[str, ...]]:
    """Leaves out what the C library provides."""
    found: dict[str, set[str]] = {}
    for symbol in symbols & binary.imports.keys():
        found.setdefault(binary.imports[symbol], set()).add(symbol)
    symbols = symbols - binary.imports.keys()
    if not toolchain.system.owns(binary):
        found["a library of its own system"] = symbols
        return {owner: tuple(sorted(names)) for owner, names in found.items() if names}
    loader = toolchain.system.loader(binary.machine, toolchain.target.sysroot)
    for entry in loader.load([binary.path])[1:]:
        if entry.binary and (supplied := symbols & entry.binary.defined):
            found[str(entry.path)], symbols = supplied, symbols - supplied
    usable = toolchain.has_compiler and toolchain.machine == binary.machine
    support = SupportLibraries(
        loader, [binary.path.parent], toolchain.library_folders if usable else ()
    )
    taken, left = support.cover(symbols)
    for provider, supplied in taken.items():
        found[provider.path.name.partition(".")[0]] = supplied & symbols
    for symbol in sorted(left):
        if routine := catalog.demangle(symbol, plain=True):
            found.setdefault(f"a {str(catalog.api_of(routine[0])).upper()} library", set()).add(
                symbol
            )
            left.remove(symbol)
    vendor, used = identify(binary, catalog.STANDARD)[0].id, {binary}
    while binary.members and left and (sibling := best_sibling([binary.path], vendor, left, used)):
        used.add(read_binary(sibling))
        found[sibling.name] = {name for name in left if name in read_binary(sibling).defined}
        left -= found[sibling.name]
    found["some library that was not found"] = left
    return {owner: tuple(sorted(names)) for owner, names in found.items() if names}
