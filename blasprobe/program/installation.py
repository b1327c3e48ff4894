"""What is installed that could supply a symbol or a library that a program lacks."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator, Sequence, Set
from pathlib import Path

from blasprobe import catalog, detect
from blasprobe.binary import Binary, reopened, try_read
from blasprobe.core import Backend, BadInput, Scope, Target
from blasprobe.platforms import Loader, system_of


class Installation:
    """The machine's libraries. They are searched only for a program that lacks something."""

    def __init__(self, target: Target, nearby: Sequence[Path] = ()) -> None:
        self._target = target
        self._nearby = nearby  # the files of the trees that are being examined
        self._names: dict[Path, bytes] = {}

    @functools.cached_property
    def _backends(self) -> Sequence[Backend]:
        target = Target(self._target.cc, self._target.sysroot, run=False)
        backends = detect.discover(Scope(), target).backends
        return [b for b in backends if b.usable and b.linkage == "shared"]

    def _libraries(self, loader: Loader, folders: Iterable[Path]) -> Iterator[Path]:
        yield from self._nearby
        yield from loader.cached_libraries()
        for folder in folders:
            yield from sorted(folder.glob(loader.system.shared_glob))
        for backend in self._backends:
            yield from backend.libraries

    def defining(self, symbols: Set[str], loader: Loader, folders: Iterable[Path]) -> Binary | None:
        """The first library that has the one of these that sorts first."""
        symbol = min(symbols)
        needle = symbol.encode("latin-1") + b"\0"
        for path in self._libraries(loader, folders):
            if path not in self._names:
                self._names[path] = b""
                with contextlib.suppress(BadInput), reopened(path) as elf:
                    self._names[path] = elf.dynamic_names
            binary = try_read(path) if needle in self._names[path] else None
            if binary and loader.can_open(binary) and symbol in binary.defined:
                return binary
        return None

    def named(self, soname: str, loader: Loader, is_blas: bool) -> Path | None:
        """A file of this name in a folder that the loader does not search."""
        name = os.path.basename(soname)
        folders = [p.parent for p in self._nearby if p.name.lower().startswith(name[:5].lower())]
        if is_blas:
            folders += (path.parent for backend in self._backends for path in backend.libraries)
        paths = (folder / name for folder in dict.fromkeys(folders))
        return next(
            (p for p in paths if (b := try_read(p, loader.machine)) and loader.can_open(b)), None
        )

    def equivalent(self, soname: str, symbols: Set[str], loader: Loader) -> Binary | None:
        """One file with these routines and the ABI that the name implies."""
        wanted = catalog.implied_by_soname(soname)
        for backend in self._backends:
            is_kin = catalog.is_vendor_file(soname, backend.vendor)
            # Only a vendor with conventions of its own is known by name to have others.
            if catalog.vendor(backend.vendor).own_conventions and not is_kin:
                continue
            binary = try_read(backend.libraries[0])
            if not binary or not loader.can_open(binary) or not symbols <= binary.defined:
                continue
            if wanted:
                implied = catalog.implied_by_soname(binary.soname or "")
                if (backend.interface or implied.get("interface")) == wanted["interface"]:
                    return binary
            elif is_kin and _is_version_of(binary, soname):
                return binary
        return None


def _is_version_of(binary: Binary, soname: str) -> bool:
    """Whether the file's soname differs from this one only in its version."""
    unversioned = system_of(binary).unversioned
    return unversioned(binary.soname or "") == unversioned(soname)
