"""The GNU C library's loader."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

from blasprobe.binary import Binary, symbol_versions, try_read, version_tables
from blasprobe.host import inputs
from blasprobe.platforms import ldso
from blasprobe.platforms.loaders.base import Loader
from blasprobe.platforms.loaders.linux import LinuxLoader
from blasprobe.platforms.loaders.records import Loaded, Reason
from blasprobe.platforms.systems import GLIBC, default_system

_REFUSES_EXECUTABLE_STACKS = "GLIBC_2.41"
_EVERYWHERE = re.compile(r"(lib(c|m|mvec|dl|rt|util|pthread|gcc_s|stdc\+\+|z)|ld-linux.*)\.so\.\d")
_TOKEN = re.compile(r"\$(ORIGIN|LIB|PLATFORM)\b|\$\{(ORIGIN|LIB|PLATFORM)\}")


@dataclass(frozen=True)
class GlibcLoader(LinuxLoader):
    system = GLIBC
    minds_executable_stacks = True

    tunables: str = ""  # GLIBC_TUNABLES

    @classmethod
    def here(cls, machine: str, sysroot: Path | None = None) -> Loader:
        """The loader as this process's environment sets it up."""
        folders = os.environ.get("LD_LIBRARY_PATH")
        return cls(
            machine,
            tuple(re.split("[:;]", folders)) if folders else (),
            sysroot or Path("/"),
            tuple(re.findall("[^ :]+", os.environ.get("LD_PRELOAD", ""))),
            tunables=os.environ.get("GLIBC_TUNABLES", ""),
        )

    @functools.cached_property
    def is_installed(self) -> bool:
        """Whether the system has a C library for this machine."""
        return bool(self.c_library().binary)

    def c_library(self, parent: Loaded | None = None) -> Loaded:
        return self.find("libc.so.6", parent)

    def refuses_executable_stack(self, library: Loaded) -> bool:
        """Whether dlopen would refuse this library, if it needs an executable stack."""
        libc = self.c_library(library).binary
        return bool(libc and _REFUSES_EXECUTABLE_STACKS in version_tables(libc).offers)

    def system_folders(self) -> list[Path]:
        """The folders whose libraries every program finds."""
        return [*ldso.configured_folders(self.root), *self.default_folders]

    def cached_libraries(self) -> Iterator[Path]:
        """One file for each name in ld.so.cache."""
        return (self.root / paths[0].lstrip("/") for paths in self._cache.values())

    @functools.cached_property
    def _cache(self) -> Mapping[str, Sequence[str]]:
        return ldso.cache(self._settings, self.machine, self._builtin.subfolders)

    @functools.cached_property
    def _builtin(self) -> ldso.Builtin:
        binary = self.program.binary if self.program else None
        interpreter = binary.interpreter if binary else None
        return ldso.builtin(self.machine, self.root, self.tunables, interpreter)

    def _cached(self, name: str) -> list[Path]:
        return [self.root / path.lstrip("/") for path in self._cache.get(name, ())]

    @property
    def _settings(self) -> Path:
        return self.root / self._builtin.settings

    @functools.cached_property
    def default_folders(self) -> list[Path]:
        return [self.root / name for name in self._builtin.folders]

    def _system_preloads(self) -> Sequence[str]:
        return ldso.system_preloads(self._settings)

    def _interpreter(self, main: Loaded) -> list[Loaded]:
        """The loader is in the process already, wherever its file is."""
        name = main.binary.interpreter if main.binary else None
        entry = self.find(name, main) if name else None
        soname = entry.binary.soname if entry and entry.binary else None
        return [replace(entry, name=soname)] if entry and soname else []

    def find(self, name: str, parent: Loaded | None = None, rpath: Sequence[Path] = ()) -> Loaded:
        """The first candidate for this machine. A broken one ends the search."""
        if self._memory is None or rpath or "$" in name:
            return super().find(name, parent, rpath)
        owners = self._owners(parent)
        titles = [os.path.basename(owner.name) for owner in owners]
        program = self.program.binary if self.program else None
        no_defaults = parent and parent.binary and parent.binary.skips_default_folders
        interpreter = program and program.interpreter
        key = (name, self.library_path, interpreter, bool(no_defaults), *map(_search_key, owners))
        if self.program and any("$" in folder for folder in self.library_path):
            key += (self.program.path,)
        if key not in self._memory:
            entry = super().find(name, parent, rpath)
            owner = entry.reason.owner
            self._memory[key] = entry.path, entry.reason.source, owner and titles.index(owner)
            return entry
        path, source, position = self._memory[key]
        if not path or not (binary := try_read(path)) or not self.can_open(binary):
            return super().find(name, parent, rpath)
        reason = Reason(source, None if position is None else titles[position])
        return Loaded(name, binary, path, reason, parent)

    def _owners(self, parent: Loaded | None) -> list[Loaded]:
        """The files whose run paths count in a search for what `parent` needs, in order."""
        if parent and parent.binary and parent.binary.runpath:
            return [parent]
        return [
            owner
            for owner in self._requesters(parent)
            if owner.binary and owner.binary.rpath and not owner.binary.runpath
        ]

    def _passes_over(self, binary: Binary | None) -> bool:
        return bool(binary and binary.format == "elf" and binary.machine != self.machine)

    def _not_found(self, name: str, parent: Loaded | None, refused: Loaded | None) -> Loaded:
        has_none_to_look_in = default_system() is not GLIBC and self.root == Path("/")
        if has_none_to_look_in and _EVERYWHERE.fullmatch(name):
            return Loaded(name, None, None, Reason("the system"), parent)
        return super()._not_found(name, parent, None)

    def _later_places(self, entry: Loaded) -> Iterable[tuple[Path, Reason]]:
        cached = ((path, Reason("ld.so.cache")) for path in self._cached(entry.name))
        return *super()._later_places(entry), *cached

    def answered(self, symbols: Set[str], user: Binary, library: Binary) -> set[str]:
        """Those of `user`'s references to which this library has the right version."""
        found = {name for name in symbols if name in library.defined or name in library.superseded}
        if not found:
            return found
        wanted = symbol_versions(user).default

        def fits(name: str) -> bool:
            if name not in wanted:
                return name in library.defined
            offer = symbol_versions(library)
            # A definition without a version answers a request for any.
            default = name in library.defined and offer.default.get(name) in (None, wanted[name])
            return default or (name, wanted[name]) in offer.older

        return set(filter(fits, found))

    def missing_versions(
        self, user: Binary, scope: Iterable[Loaded]
    ) -> Iterator[tuple[Loaded, str]]:
        """Each library that lacks a version that `user` needs of it. The loader would stop."""
        by_name = {name: entry for entry in scope for name in self._keys(entry)}
        for name, version in version_tables(user).requires:
            entry = by_name.get(name)
            offers = version_tables(entry.binary).offers if entry and entry.binary else None
            if entry and offers and version not in offers:
                yield entry, version

    def candidates(
        self, name: str, parent: Loaded | None, rpath: Sequence[Path] = ()
    ) -> Iterator[tuple[Path, Reason]]:
        """Every place that the loader tries for this name, and why."""
        if "/" in name:
            yield from ((path, Reason("named by path")) for path in self._expand(name, parent))
            return
        for folder, reason in self._folders(parent, rpath):
            yield from ((path, reason) for path in self._within(folder, name))
        defaults = not (parent and parent.binary and parent.binary.skips_default_folders)
        for path in self._cached(name)[:1]:  # even if that file is gone
            if defaults or not any(map(path.is_relative_to, self.default_folders)):
                yield path, Reason("ld.so.cache")
        for folder in self.default_folders if defaults else ():
            yield from ((path, Reason("default folder")) for path in self._within(folder, name))

    def _folders(
        self, parent: Loaded | None, rpath: Sequence[Path]
    ) -> Iterator[tuple[Path, Reason]]:
        def listed(texts: Sequence[str], owner: Loaded | None) -> Iterator[Path]:
            # An empty element means the working folder, but an empty list means nothing.
            if tuple(texts) != ("",):
                yield from (folder for text in texts for folder in self._expand(text, owner))

        runpath = parent.binary.runpath if parent and parent.binary else ()
        if not runpath:
            for owner in self._owners(parent):
                reason = Reason("RPATH", os.path.basename(owner.name))
                texts = owner.binary.rpath if owner.binary else ()
                yield from ((folder, reason) for folder in listed(texts, owner))
            yield from ((folder, Reason("RPATH", "the program")) for folder in rpath)
        for folder in listed(self.library_path, self.program):
            yield folder, Reason("LD_LIBRARY_PATH")
        if parent:
            reason = Reason("RUNPATH", os.path.basename(parent.name))
            yield from ((folder, reason) for folder in listed(runpath, parent))

    def _within(self, folder: Path, name: str) -> Iterator[Path]:
        subfolders = self._builtin.subfolders
        memory = {} if self._memory is None else self._memory
        if (key := (str(folder), subfolders)) not in memory:
            tops = {subfolder.partition("/")[0] for subfolder in subfolders}
            memory[key] = any(inputs.exists(f"{folder}/{top}") for top in tops)
        if memory[key]:
            yield from (folder / subfolder / name for subfolder in subfolders)
        yield folder / name

    def _expand(self, text: str, owner: Loaded | None) -> list[Path]:
        """Under a sysroot an absolute path is tried there first, and then as it is, as in qemu."""
        values = {
            "ORIGIN": str(owner.path.absolute().parent) if owner and owner.path else ".",
            "LIB": self._builtin.lib,
            "PLATFORM": self._builtin.platform,
        }
        path = Path(_TOKEN.sub(lambda token: values[token[1] or token[2]], text))
        if text.startswith("/") and self.root != Path("/"):
            return [self.root / str(path).lstrip("/"), path]
        return [path]


def _search_key(owner: Loaded) -> object:
    binary = owner.binary
    return binary and (binary.rpath, binary.runpath, os.path.dirname(owner.path or ""))
