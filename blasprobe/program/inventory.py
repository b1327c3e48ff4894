"""What many programs come to: each BLAS, each OpenMP runtime and each caller, once."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from blasprobe import catalog
from blasprobe.binary import Binary
from blasprobe.core import Backend, Finding
from blasprobe.platforms import Loader
from blasprobe.program import abi, openmp, symbols
from blasprobe.program.providers import Providers
from blasprobe.program.records import File, Program, Provider, found
from blasprobe.program.stand_ins import is_stand_in


@dataclass
class Library:
    """A file that has BLAS or LAPACK routines in it."""

    path: Path
    vendor: str
    version: str | None = None
    interface: str | None = None
    threading: str | None = None
    compiled_in: bool = False  # the file is something else, and was linked statically to them
    behind: tuple[Path, ...] = ()  # for an environment's library, its backend's files
    openmp: tuple[Path, ...] = ()  # the runtimes that it needs
    callers: list[Path] = field(default_factory=list)


@dataclass
class Runtime:
    path: Path
    family: str
    soname: str
    users: list[Path] = field(default_factory=list)


@dataclass(frozen=True)
class Caller:
    path: Path
    interface: str | None
    basis: str | None
    evidence: str | None


class Inventory:
    def __init__(self, providers: Providers) -> None:
        self._providers = providers
        self.libraries: dict[Path, Library] = {}
        self.runtimes: dict[Path, Runtime] = {}
        self.callers: dict[Path, Caller] = {}
        self.examined: set[Path] = set()
        self.foreign: list[Path] = []  # libraries for another system

    def add(self, program: Program) -> None:
        files = program.files()
        fresh = [file for file in files if file.path not in self.examined]
        self.examined.update(file.path for file in fresh if not is_stand_in(file.binary))
        for provider in program.servers:
            library = self._library(provider, files)
            library.callers += provider.callers
            if not provider.callers:  # it is the BLAS under a LAPACK, say
                uses = (use for use in program.uses if _is_served(use.provider, provider))
                library.callers += (u.caller.path for u in uses if u.caller.path != library.path)
        for file in program.holders:
            vendor = self._providers.vendor_inside(file)
            runtimes = _runtimes_of(file, files)
            held = Library(file.path, vendor, compiled_in=True, openmp=runtimes)
            self.libraries.setdefault(file.path, held)
        for file in openmp.runtimes_among(files):
            family, soname = openmp.family_of(file.binary) or "", file.binary.soname or ""
            runtime = self.runtimes.setdefault(file.path, Runtime(file.path, family, soname))
            runtime.users += (f.path for f in fresh if f.asks_for(file))
        for path, claims in program.claims.items():
            width = abi.width_of(claims)
            known = (width.value, width.basis, width.detail) if width else (None, None, None)
            self.callers.setdefault(path, Caller(path, *known))

    def add_idle(self, program: Binary) -> None:
        """Adds a program that calls no routine, and loads the same files as an earlier one."""
        self.examined.add(program.path)
        for runtime in self.runtimes.values():
            if runtime.soname in program.needed and any(
                user.parent == program.path.parent for user in runtime.users
            ):
                runtime.users.append(program.path)

    def add_unused(self, path: Path, loader: Loader) -> None:
        """Adds a vendor's file that no program here loads."""
        files = found(loader.load([path]))
        self.examined.add(files[0].path)
        is_ours = path.name.startswith("libblasprobe_")
        # One that only forwards is listed as the file behind it, which is found on its own.
        is_front = not symbols.defined_in(files[0].binary).keys() - files[0].binary.forwards.keys()
        if symbols.is_blas(files[0].binary) and not is_ours and not is_front:
            self._library(self._providers.of(files[0], tuple(files), loader, {}, ()), files)

    def listed_libraries(self) -> list[Library]:
        """The libraries, those with the most callers first."""
        each = (replace(x, callers=list(dict.fromkeys(x.callers))) for x in self.libraries.values())
        return sorted(each, key=lambda x: (-len(x.callers), not x.compiled_in, x.path))

    def _library(self, provider: Provider, files: list[File]) -> Library:
        path = provider.file.path
        if path not in self.libraries:
            backends: list[Backend] = [*provider.in_use, *provider.backends]
            library = Library(path, provider.vendor, compiled_in=provider.embedded)
            library.openmp = _runtimes_of(provider.file, files)
            for backend in backends[:1]:
                library.interface = backend.interface
                if backend.vendor == provider.vendor:  # or it stands on another vendor's
                    library.version, library.threading = backend.version, backend.threading
            library.behind = provider.behind.libraries if provider.behind else ()
            self.libraries[path] = library
        return self.libraries[path]


def _is_served(by: File | None, provider: Provider) -> bool:
    return bool(by and by.path == provider.file.path)


def _runtimes_of(user: File, files: Iterable[File]) -> tuple[Path, ...]:
    runtimes = openmp.runtimes_among(files)
    loaded_by = (file for file in runtimes if user.asks_for(file))
    return tuple(file.path for file in loaded_by)[:1]


def title_of(library: Library) -> str:
    """A library in words, as in "OpenBLAS 0.3.21, lp64, pthreads"."""
    name = " ".join(filter(None, [catalog.vendor(library.vendor).title, library.version]))
    if library.compiled_in:
        is_known = library.vendor != catalog.vendor().id
        name = f"{name if is_known else 'routines'}, compiled into this file"
    return ", ".join(filter(None, [name, library.interface, library.threading]))


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each cause, with all the files that it concerns. The gravest first."""
    groups: dict[object, tuple[Finding, dict[Path, None]]] = {}
    for finding in findings:
        groups.setdefault(finding.identity, (finding, {}))[1].update(dict.fromkeys(finding.files))
    whole = (replace(finding, files=tuple(files)) for finding, files in groups.values())
    return sorted(whole, key=lambda finding: finding.rank)
