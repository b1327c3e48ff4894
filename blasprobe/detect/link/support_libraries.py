"""The libraries that could supply what a BLAS leaves undefined, and the fewest that do."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from blasprobe import catalog
from blasprobe.binary import Binary, close_over, try_read
from blasprobe.core import BadInput
from blasprobe.detect.search import library_names
from blasprobe.host.inputs import exists
from blasprobe.platforms import Loader, default_system, link_inputs

_FROM_THE_LINKER = re.compile(
    r"_GLOBAL_OFFSET_TABLE_|_DYNAMIC|__dso_handle|__ehdr_start|_e(nd|data|text)|__(start|stop)_\w+"
    r"|_TLS_MODULE_BASE_|\.TOC\.|__ImageBase"
)


@dataclass(frozen=True, eq=False)
class SupportLibrary:
    path: Path
    name: str | None  # for -l, if the compiler finds it so
    binaries: tuple[Binary, ...]  # several, behind a linker script
    archive: Path | None = None  # what a -static link takes in its place

    @property
    def title(self) -> str:
        return " ".join(default_system().linker.library(self.name)) if self.name else self.path.name

    def among(self, symbols: Set[str]) -> set[str]:
        return {name for name in symbols if any(name in b.defined for b in self.binaries)}

    def needs_for(self, symbols: Set[str]) -> set[str]:
        archive = self.archive and try_read(self.archive)
        return set(close_over([archive], symbols).undefined) - symbols if archive else set()


class SupportLibraries:
    """Looks in the compiler's folders if any are given, beside the backend, then as the loader."""

    def __init__(
        self, loader: Loader, beside: Sequence[Path], compiler_folders: Sequence[Path] = ()
    ) -> None:
        self._loader, self._compiler_folders = loader, compiler_folders
        self._beside = [folder for folder in beside if not is_default(folder, loader)]
        self._offers: dict[str, SupportLibrary | None] = {}
        self._listing = functools.cache(lambda folder: frozenset(library_names(folder)))

    @functools.cached_property
    def implicit(self) -> list[SupportLibrary]:
        """What every C program is linked to."""
        system = self._loader.system
        linked = [self._from_compiler(n, self._compiler_folders) for n in system.implicit_libraries]
        if not linked[0] and system.has_one_namespace:
            libc = self._loader.find(system.usual_libraries[0])
            loaded = self._loader.load([libc.path]) if libc.path else []
            linked[0] = self._library(libc.path, [entry.path for entry in loaded if entry.path])
        return list(filter(None, linked))

    def beyond_implicit(self, symbols: Iterable[str]) -> set[str]:
        left = {name for name in symbols if not _FROM_THE_LINKER.fullmatch(name)}
        for library in self.implicit if left else ():
            left -= library.among(left)
        return left

    def cover(self, symbols: Iterable[str]) -> tuple[dict[SupportLibrary, set[str]], set[str]]:
        """The providers in link order, each with what it supplies, and what none supplies."""
        asked = self.beyond_implicit(symbols)
        left = set(asked)
        taken: dict[SupportLibrary, set[str]] = {}
        while left and (best := self._next(left, taken)):
            supplied = best.among(left)
            taken.setdefault(best, set()).update(supplied)
            left = (left - supplied) | self.beyond_implicit(best.needs_for(supplied))
            left -= set().union(*taken.values())
        names = (name for kind in catalog.support_kinds() for name in kind.libraries)
        ordered = dict.fromkeys(self._offers.get(name) for name in names)
        return {p: taken[p] for p in ordered if p in taken}, left & asked

    def _next(self, left: Set[str], taken: dict[SupportLibrary, set[str]]) -> SupportLibrary | None:
        # Basic libraries first, so that no runtime is taken for a name that libm also has.
        # A runtime is not even read while the marks of another are left.
        def is_unlikely(kind: catalog.SupportKind) -> bool:
            return kind.runtime and not any(name.startswith(tuple(kind.marks)) for name in left)

        basic_first = catalog.support_kinds()[::-1]
        for kind in sorted(basic_first, key=is_unlikely):
            offers = [offer for name in kind.libraries if (offer := self._offer(name, kind))]
            if kind.exclusive:
                offers = [offer for offer in offers if offer in taken] or offers
            best = max(offers, key=lambda offer: len(offer.among(left)), default=None)
            if best and best.among(left):
                return best
        return None

    def _offer(self, name: str, kind: catalog.SupportKind) -> SupportLibrary | None:
        if name not in self._offers:
            # The compiler's own runtimes, then the vendor's, then the system's.
            private = [f for f in self._compiler_folders if not is_default(f, self._loader)]
            self._offers[name] = (
                self._from_compiler(name, private)
                or next(self._from_beside(name), None)
                or self._from_compiler(name, self._compiler_folders)
                or next(self._from_loader(name, kind), None)
            )
        return self._offers[name]

    def _from_compiler(self, name: str, folders: Sequence[Path]) -> SupportLibrary | None:
        names = self._loader.system.link_files(name)
        for folder in folders:
            if self._listing(folder).isdisjoint(names):
                continue
            archive = folder / self._loader.system.archive_file(name)
            for path in filter(exists, (folder / file for file in names)):
                try:
                    files = link_inputs(path, self._loader.root)
                except BadInput:
                    continue
                if library := self._library(files[0], files, name, archive):
                    return library
        return None

    def _from_beside(self, name: str) -> Iterator[SupportLibrary]:
        wanted = re.compile(
            rf"lib{re.escape(name)}\.(so(\.\d+)?|dylib|(dll\.)?a)|(lib)?{re.escape(name)}\.lib"
        )
        for folder in self._beside:
            names = sorted(
                filter(wanted.fullmatch, self._listing(folder)), key=lambda n: (n[-1] == "a", n)
            )
            for path in (folder / file for file in names):
                archive = path if self._loader.system.is_archive(path) else None
                if library := self._library(path, [path], archive=archive):
                    yield library

    def _from_loader(self, name: str, kind: catalog.SupportKind) -> Iterator[SupportLibrary]:
        for soname in kind.sonames:
            if soname.startswith(f"lib{name}.so") and (path := self._loader.find(soname).path):
                linkable = is_default(path.parent, self._loader) and exists(path.with_suffix(""))
                if library := self._library(path, [path], name if linkable else None):
                    yield library

    def _library(
        self,
        path: Path | None,
        files: Sequence[Path],
        name: str | None = None,
        archive: Path | None = None,
    ) -> SupportLibrary | None:
        system, machine = self._loader.system, self._loader.machine
        read = (try_read(file, machine) for file in files)
        binaries = tuple(
            b for b in read if b and b.machine == machine and (system.owns(b) or b.members)
        )
        return SupportLibrary(path, name, binaries, archive) if path and binaries else None


def is_default(folder: Path, loader: Loader) -> bool:
    """Whether the loader looks in this folder anyway."""
    return os.path.realpath(folder) in _real_defaults(loader)


@functools.cache
def _real_defaults(loader: Loader) -> frozenset[str]:
    return frozenset(map(os.path.realpath, loader.default_folders))
