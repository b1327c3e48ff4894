"""What this machine has that could mend a build."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from blasprobe import catalog, detect
from blasprobe.binary import Binary, try_read
from blasprobe.core import Backend, Criteria, Interface, Linkage, Scope, Target
from blasprobe.explain import subjects
from blasprobe.explain.logs import patterns
from blasprobe.explain.subjects import Call
from blasprobe.host.system import join_words
from blasprobe.platforms import link_dialects
from blasprobe.platforms.link_dialects import Dialect
from blasprobe.platforms.toolchain import Toolchain


class Machine:
    """The backends in scope are run as `detect` runs them. A file that a log names is only read."""

    def __init__(self, scope: Scope, criteria: Criteria, target: Target) -> None:
        self.scope, self.criteria = scope, detect.normalised(criteria)
        self.toolchain = Toolchain(target)
        self.linker, self.system = self.toolchain.linker, self.toolchain.system
        self.loader = detect.loader_for(self.toolchain)
        self.dialect = link_dialects.of_target(self.system, self.linker)

    def is_target(self, dialect: Dialect | None) -> bool:
        """Whether a build in this dialect could use the libraries that are found here."""
        return not dialect or dialect.system.format == self.system.format

    def reading(self, prefixes: Sequence[Path]) -> Machine:
        """The same machine, for prefixes that a log names."""
        target = replace(self.toolchain.target, run=False)
        return Machine(Scope(tuple(prefixes)), self.criteria, target)

    @functools.cached_property
    def _found(self) -> detect.Discovery:
        with_pairs = replace(self.criteria, require=("lapack", "lapacke"))
        return detect.discover(self.scope, self.toolchain.target, with_pairs)

    @functools.cached_property
    def backends(self) -> list[Backend]:
        """The usable ones that meet the user's criteria, best first."""
        return [b for b in detect.shortlist(self._found, self.criteria) if b.usable]

    @functools.cached_property
    def files(self) -> list[Path]:
        """Every BLAS and LAPACK library, those of the best backends first."""
        parts = (c.path for c in self._found.searched.components)
        paths = dict.fromkeys([*(path for b in self.backends for path in b.libraries), *parts])
        return [path for path in paths if self.suits(try_read(path))]

    @functools.cached_property
    def folders(self) -> list[Path]:
        searched = (location.folder for location in self._found.searched.locations)
        return list(dict.fromkeys([*(path.parent for path in self.files), *searched]))

    @functools.cached_property
    def default_folders(self) -> list[Path]:
        """Where the linker looks without being told."""
        own = self.toolchain.library_folders if self.toolchain.has_compiler else []
        return list(dict.fromkeys([*own, *self.loader.system_folders()]))

    def suits(self, binary: Binary | None) -> bool:
        return bool(binary and self.system.owns(binary) and binary.machine == self.loader.machine)

    def named(self, names: Sequence[str], also: Iterable[Path] = ()) -> Path | None:
        """The first library for this machine that has one of these file names."""
        paths = (folder / name for folder in (*also, *self.folders) for name in names)
        return next((path for path in paths if self.suits(try_read(path))), None)

    def versions_of(self, file: str, also: Iterable[Path] = ()) -> list[Path]:
        """The shared libraries whose names are this one with some version, the shortest first."""
        stem = f"{self.system.unversioned(file)}."
        for folder in (*also, *self.folders):
            names = os.listdir(folder) if os.access(folder, os.R_OK) and folder.is_dir() else ()
            paths = (folder / name for name in sorted(names, key=len) if name.startswith(stem))
            if found := [path for path in paths if self.suits(try_read(path))]:
                return found
        return []

    def width_of(self, path: Path) -> tuple[Interface, str] | None:
        """A library's integer width, and how that is known."""
        if not (binary := try_read(path)):
            return None
        known = (b for b in self._found.backends if try_read(b.libraries[0]) is binary)
        for backend in (*known, *detect.describe(path, binary).families):
            if backend.interface:
                evidence = backend.evidence["interface"]
                return backend.interface, f"{evidence.basis}: {evidence.detail}"
        return ("ilp64", "guessed: its name") if subjects.width_named(path.name) else None

    def serving(
        self,
        calls: Sequence[Call],
        width: Interface,
        linked: Sequence[str],
        linkage: Linkage | None = None,
        near: Sequence[Binary] = (),
    ) -> Backend | None:
        """The best backend for code that makes these calls and was `linked` to those libraries.

        One that holds the files `near` comes first, and then one of the same vendor.
        """
        vendors = (v for v in map(subjects.vendor_of, linked) if v and v is not catalog.vendor())
        vendor = next(vendors, catalog.vendor())
        # Code that was written for a vendor with conventions of its own relies on them.
        facts = (f for name, f in vendor.link_names.items() if any(name in w for w in linked))
        returns = next(facts, {}).get("complex_return", "value")

        def suits(backend: Backend) -> bool:
            return (
                (backend.vendor == vendor.id or not vendor.own_conventions)
                and (backend.complex_return or "value", backend.interface) == (returns, width)
                and backend.float_return != "double"
                and linkage in (None, backend.linkage)
                and all(_defines(backend, call.symbol) for call in calls)
            )

        def distance(backend: Backend) -> tuple[bool, ...]:
            is_apart = {*map(try_read, backend.libraries)}.isdisjoint(near)
            return is_apart, backend.vendor != vendor.id, backend.linkage != "shared"

        ranked = map(self.linked, sorted(filter(suits, self.backends), key=distance))
        return next((backend for backend in ranked if backend.usable and suits(backend)), None)

    def meeting(self, criteria: Criteria) -> list[Backend]:
        return [b for b in self.backends if not any(detect.unmet(b, criteria))]

    def linked(self, backend: Backend) -> Backend:
        """An archive has no link line until it is proven."""
        if backend.link_flags or not self.toolchain.has_compiler:
            return backend
        return detect.prove(backend, Criteria(), self.toolchain)

    def choice_of(self, backend: Backend) -> tuple[str, ...]:
        """The options with which other commands choose this backend."""
        return self.in_scope(("--backend", backend.id, *choice_of_width(backend.interface)))

    def in_scope(self, choice: tuple[str, ...]) -> tuple[str, ...]:
        """These options, after those that say where to look unless they say so themselves."""
        saved = (self.scope.saved,) if self.scope.saved else ()
        named = {"--prefix": self.scope.prefixes, "--lib": self.scope.libraries, "--from": saved}
        if not named.keys().isdisjoint(choice):
            return choice
        pairs = ((option, str(path.absolute())) for option in named for path in named[option])
        return (*itertools.chain(*pairs), *choice)

    @property
    def target_options(self) -> tuple[str, ...]:
        """The options with which other commands build for the same target."""
        target = self.toolchain.target
        named = {
            "--cc": join_words(target.cc),
            "--sysroot": str(target.sysroot.absolute()) if target.sysroot else "",
            "--emulator": join_words(target.emulator),
        }
        return tuple(word for pair in named.items() if pair[1] for word in pair)

    def reach(self, path: Path) -> tuple[str, ...]:
        """The flags that let a program find this library when it starts."""
        is_found = self.system.is_archive(path) or detect.is_default(path.parent, self.loader)
        return () if is_found else self.linker.run_path(path.parent)


def _defines(backend: Backend, symbol: str) -> bool:
    return any(binary and symbol in binary.defined for binary in map(try_read, backend.libraries))


def choice_of_width(width: Interface | None) -> tuple[str, ...]:
    """Only 64-bit integers have to be asked for."""
    return ("--interface", "ilp64") if width == "ilp64" else ()


def choice_of_files(paths: Iterable[Path]) -> tuple[str, ...]:
    return tuple(word for path in dict.fromkeys(paths) for word in ("--lib", str(path)))


def how_to_install(name: str | None, dialect: Dialect = link_dialects.GNU) -> str:
    """The advice for a library that is named so; without a name, for any BLAS."""
    if runtime := subjects.runtime_named(name or ""):
        return f"install {runtime.install}"
    vendor = catalog.vendors().get(name or "") or subjects.vendor_of(name or "")
    if elsewhere := patterns.tools()[dialect.name].install:
        is_any = not vendor or vendor in (catalog.vendor(), catalog.suggested())
        return f"install {vendor.title}" if vendor and not is_any else f"install one ({elsewhere})"
    if vendor is catalog.vendor():
        vendor = next(v for v in catalog.vendors().values() if v.portable_lapack and v.install)
    vendor = vendor or catalog.suggested()
    return f"install {vendor.title}" + (f" ({vendor.install})" if vendor.install else "")
