"""From folders to components: the files that define BLAS or LAPACK routines."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from blasprobe import catalog
from blasprobe.binary import Binary, mentions, read_binary
from blasprobe.core import (
    Api,
    BadInput,
    Code,
    Evidence,
    Finding,
    Linkage,
    Mangling,
    refuse_shortage,
)
from blasprobe.detect.search.locations import Location, Tier, absolute, promising
from blasprobe.detect.search.vendor_signs import identify
from blasprobe.host import inputs
from blasprobe.host.encoding import TRANSIENT
from blasprobe.host.output import is_generated
from blasprobe.platforms import link_inputs
from blasprobe.platforms.imports import imports_for

LIBRARY_FILE = re.compile(r"\.(so(\.\d[\w.]*)?|a|dll|lib|dylib|tbd)$", re.IGNORECASE)
# Two patterns, since a search is quick only for one that starts with a literal.
_TELLING = (re.compile(b"ge(mm|sv)"), re.compile(b"DGE(MM|SV)"))


@dataclass(frozen=True, eq=False)
class Component:
    """One file's routines in one mangling."""

    path: Path  # the best of the file's names
    location: Location
    vendor_id: str
    sign: Evidence
    mangling: Mangling
    routines: frozenset[str]
    apis: tuple[Api, ...]
    secondary: bool  # the file's main mangling is another
    development_link: bool  # some name of it suits -l
    machine: str
    linkage: Linkage
    import_library: Path | None = None  # the one that came with a DLL
    read: Binary | None = field(default=None, metadata=TRANSIENT)

    @functools.cached_property
    def binary(self) -> Binary:
        """A remembered component's file is read only if it is needed."""
        return self.read or read_binary(self.path, self.machine)

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.import_library, self.path) if self.import_library else (self.path,)

    @functools.cached_property
    def vendor(self) -> catalog.Vendor:
        return catalog.vendor(self.vendor_id)

    @property
    def is_layer(self) -> bool:
        """Whether it is the interface of a layered library, and needs the other layers."""
        return bool(self.vendor.layered and re.search(self.vendor.layered, self.path.name))

    @property
    def is_core(self) -> bool:
        """Whether a backend can be built around it: it is a BLAS, if only a partial one."""
        if self.apis:
            return "blas" in self.apis
        return not self.routines.isdisjoint(catalog.required_of("blas"))


def scan(
    locations: Iterable[Location], sysroot: Path | None, machine: str
) -> tuple[list[Component], dict[Path, Finding]]:
    """The components, and a warning for each file or folder that may hold one but is unreadable."""
    names: dict[Binary, list[tuple[Path, Location]]] = {}
    unread: dict[str, tuple[Path, Finding]] = {}
    import_libraries: dict[Binary, Path] = {}
    telling: dict[tuple[int, int], bool] = {}
    for location in locations:
        if not os.access(location.folder, os.R_OK | os.X_OK) and _is_promising(location):
            message = f"cannot search {location.folder}: Permission denied"
            finding = Finding(Code.FILE_UNREADABLE, "warning", message, "check its permissions")
            unread[str(location.folder)] = location.folder, finding
            continue
        folder = os.path.join(location.folder, "")
        for name in library_names(location.folder):
            suspected = promising().search(name)
            if _is_plugin(name) if suspected else not location.thorough:
                continue
            if sysroot and _escapes(location.folder / name, sysroot):
                continue
            # Most files end here, and to make a Path for each would cost more than to stamp it.
            if not suspected and not _may_hold_routines(folder + name, telling):
                continue
            path = location.folder / name
            try:
                files = link_inputs(path, sysroot) if suspected else [path]
                if files != [path] and is_generated(path):  # a script that repeats a choice
                    continue
                for file in files:
                    real, binary = _followed(file, machine, import_libraries)
                    names.setdefault(binary, []).append((real, location))
            except BadInput as error:
                if suspected:
                    finding = replace(error.finding, severity="warning")
                    unread.setdefault(os.path.realpath(path), (path, finding))
    components = [
        replace(component, import_library=import_libraries.get(binary))
        for binary, found in names.items()
        if binary.kind not in ("executable", "object") and not _is_ours(binary)
        for component in components_of(binary, [path for path, _ in found], found[0][1])
        if component.apis or promising().search(component.path.name)
    ]
    return components, dict(unread.values())


def _followed(
    path: Path, machine: str, import_libraries: dict[Binary, Path]
) -> tuple[Path, Binary]:
    """The library that does the work, behind an import library and a DLL that only forwards."""
    files = {path: (binary := read_binary(path, machine))}
    while (
        behind := imports_for(binary.format).library_behind(path, binary)
    ) and behind not in files:
        files[behind] = read_binary(behind, machine)
        if binary.kind == "import-library":
            import_libraries.setdefault(files[behind], path)
        path, binary = behind, files[behind]
    return path, binary


def _may_hold_routines(path: str, known: dict[tuple[int, int], bool]) -> bool:
    """Searches a file's names once, however many links lead to it."""
    inputs.consulted(path)
    try:
        status = os.stat(path)
    except OSError as error:
        refuse_shortage(error, f"read {path}")
        return False
    if (key := (status.st_dev, status.st_ino)) not in known:
        known[key] = mentions(path, _TELLING)
    return known[key]


def _is_promising(location: Location) -> bool:
    name = location.folder.name
    pointed_at = location.tier < Tier.INSTALLED and (location.thorough or name.startswith("lib"))
    return pointed_at or bool(promising().search(name))


def _is_plugin(name: str) -> bool:
    return any(v.plugins and re.search(v.plugins, name) for v in catalog.vendors().values())


def _is_ours(binary: Binary) -> bool:
    """A forwarder, an archive of adapters or an AD runtime only stands for some backend."""
    return binary.path.name.startswith(("libblasprobe_", "blasprobe_"))


def library_names(folder: Path) -> list[str]:
    inputs.consulted(folder)
    try:
        return sorted(filter(LIBRARY_FILE.search, os.listdir(folder)))
    except OSError as error:
        refuse_shortage(error, f"list {folder}")
        return []


def _escapes(path: Path, sysroot: Path) -> bool:
    """An absolute link in a sysroot means the target's file, but here leads to the host's."""
    inputs.consulted(path)
    inside = absolute(sysroot)
    real = Path(os.path.realpath(path))
    return path.is_relative_to(inside) and not real.is_relative_to(inside.resolve())


def given(
    paths: Iterable[Path], sysroot: Path | None, machine: str
) -> tuple[list[Component], list[Path]]:
    """The components of the libraries that the user named, and each of those libraries under a
    name in its own folder."""
    files: dict[Binary, Path] = {}
    import_libraries: dict[Binary, Path] = {}
    for path in map(absolute, paths):
        inputs.consulted(path)
        if os.path.isdir(path):
            raise BadInput(Code.FILE_UNREADABLE, f"{path} is a folder", fix="name it with --prefix")
        for named in link_inputs(path, sysroot):
            file, binary = _followed(named, machine, import_libraries)
            if binary.kind in ("executable", "object"):
                message = f"{file} is an {binary.kind}, not a library"
                raise BadInput(Code.NOT_A_LIBRARY, message, fix="look at it with blasprobe inspect")
            if catalog.facade_width(binary.defined):
                message = f"{file} is from gen-env, and only stands in front of a backend"
                raise BadInput(Code.NOT_A_LIBRARY, message, fix="name its environment with --from")
            files.setdefault(binary, _home_names(binary, [file])[0])
    components = [
        replace(component, import_library=import_libraries.get(binary))
        for binary, path in files.items()
        for component in components_of(binary, [path], Location(path.parent, "--lib", Tier.NAMED))
    ]
    return components, [*files.values(), *import_libraries.values()]


def _home_names(binary: Binary, names: list[Path]) -> list[Path]:
    """The names beside the file itself: a link elsewhere may be switched to another library."""
    home = [name for name in names if os.path.samefile(name.parent, binary.path.parent)]
    same_named = filter(inputs.exists, (binary.path.with_name(name.name) for name in names))
    return (
        home or [n for n in same_named if Path(os.path.realpath(n)) == binary.path] or [binary.path]
    )


def components_of(binary: Binary, names: list[Path], location: Location) -> Iterator[Component]:
    if catalog.facade_width(binary.defined):
        return
    for position, mangling in enumerate(catalog.manglings_in(binary.defined)):
        routines = catalog.routines_in(binary.defined, mangling)
        apis = catalog.complete_apis(routines)
        vendor, sign = identify(binary, mangling, whole=bool(apis))
        path = min(_home_names(binary, names), key=lambda name: _name_order(name.name, vendor))
        linkable = any(not re.search(r"\.so\.\d", name.name) for name in names)
        linkable |= inputs.exists(path.with_name(path.name.partition(".so.")[0] + ".so"))
        yield Component(
            path,
            location,
            vendor.id,
            sign,
            mangling,
            routines,
            apis,
            position > 0,
            linkable,
            binary.machine,
            "static" if binary.kind == "archive" else "shared",
            read=binary,
        )


def _name_order(name: str, vendor: catalog.Vendor) -> tuple[bool, int, str]:
    """The vendor's own name, and the shortest: the one most likely to outlive an upgrade."""
    return not catalog.is_vendor_file(name, vendor.id), len(name), name
