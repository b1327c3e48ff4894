"""Which files a system's loader would load, in its order, worked out without running anything."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from blasprobe.binary import Binary, per_binary, read_binary, reading, try_read
from blasprobe.core import BadInput
from blasprobe.host import inputs
from blasprobe.platforms.loaders.records import Binding, Loaded, Reason
from blasprobe.platforms.systems import System, system_of

_Self = TypeVar("_Self", bound="Loader")
_LONGEST_ROUTE = 32


@dataclass(frozen=True)
class Loader:
    """A loader for one machine, with the settings that steer its search."""

    system: ClassVar[System]
    minds_executable_stacks: ClassVar[bool] = False  # some versions refuse such a plug-in
    knows_sonames: ClassVar[bool] = True  # a library that was opened by its path answers to one

    machine: str
    library_path: tuple[str, ...] = ()  # the user's: LD_LIBRARY_PATH, PATH or DYLD_LIBRARY_PATH
    root: Path = Path("/")
    preload: tuple[str, ...] = ()  # LD_PRELOAD, which only `start` heeds
    program: Loaded | None = None  # of the process in which libraries are opened
    _memory: dict[object, Any] | None = field(default=None, compare=False, repr=False)

    @classmethod
    def here(cls, machine: str, sysroot: Path | None = None) -> Loader:
        """The loader as this process's environment sets it up."""
        raise NotImplementedError

    @classmethod
    def bare(cls, machine: str, sysroot: Path | None = None) -> Loader:
        """The loader of a process that has no variables set."""
        return cls(machine, root=sysroot.absolute() if sysroot else Path("/"))

    def remembering(self: _Self) -> _Self:
        """A copy that makes each search once, for use while no file changes."""
        return replace(self, _memory={})

    @property
    def path_variable(self) -> str:
        """The variable that `library_path` comes from."""
        return self.system.library_path_variable

    @property
    def is_installed(self) -> bool:
        """Whether all that the system itself gives a program is known here."""
        return True

    def can_open(self, binary: Binary) -> bool:
        """Whether the file is a shared library for this system and machine."""
        is_shared = binary.kind == "shared"
        return is_shared and binary.machine == self.machine and self.system.owns(binary)

    def refuses_executable_stack(self, library: Loaded) -> bool:
        """Whether dlopen would refuse this library, if it needs an executable stack."""
        return False

    @property
    def default_folders(self) -> list[Path]:
        """The folders that are built into the loader."""
        return []

    def system_folders(self) -> list[Path]:
        """The folders whose libraries every program finds."""
        return self.default_folders

    def cached_libraries(self) -> Iterator[Path]:
        """One file for each name in the loader's cache."""
        return iter(())

    def candidates(
        self, name: str, parent: Loaded | None, rpath: Sequence[Path] = ()
    ) -> Iterator[tuple[Path, Reason]]:
        """Every place that the loader tries for this name, and why."""
        raise NotImplementedError

    def advice(self, entry: Loaded, found: Path | None) -> str:
        """How to make the loader find a missing library, which may have been `found` elsewhere."""
        if found:
            return f"add {found.parent} to {self.path_variable}, or link with a run path to it"
        return f"install it, or add its folder to {self.path_variable}"

    def start(self, program: Path) -> list[Loaded]:
        """A new process, in the order of symbol look-up: the program, preloads, what they need."""
        binary = read_binary(program, self.machine)
        # The kernel resolves links, so a program's own folder is where its file really is.
        origin = binary.path if binary.kind == "executable" else program
        main = Loaded(str(program), binary, origin, Reason("the program"))
        return replace(self, program=main)._started(main)

    def _started(self, main: Loaded) -> list[Loaded]:
        return self._complete([main], ())

    def _requesters(self, parent: Loaded | None) -> list[Loaded]:
        """The file that asks for a library, those that led to it, and the program."""
        chain = [*(parent.lineage() if parent else ()), self.program]
        return list(dict.fromkeys(filter(None, chain)))

    def load(
        self, files: Sequence[Path], rpath: Sequence[Path] = (), present: Sequence[Loaded] = ()
    ) -> list[Loaded]:
        """These files and then, breadth first, all they need, under a program with this run path.

        A library among `present` is already in the process, and is not searched for. Those that
        are taken to be there, and those that may be absent and are, are left out.
        """
        order = [
            Loaded(str(file), try_read(file, self.machine), file, Reason("given")) for file in files
        ]
        return self._complete(order, rpath, present)

    def _key(self, name: str, parent: Loaded | None) -> str:
        """A request, in the form in which the loader compares it with what it has loaded."""
        return name

    def _keys(self, entry: Loaded) -> list[str]:
        """The requests that a loaded file answers without a search."""
        soname = entry.binary.soname if entry.binary else None
        return [self._key(entry.name, entry.parent), *([soname] if soname else [])]

    def _needs(self, entry: Loaded) -> Sequence[str]:
        return entry.binary.needed if entry.binary else ()

    def _complete(
        self, order: list[Loaded], rpath: Sequence[Path], present: Sequence[Loaded] = ()
    ) -> list[Loaded]:
        known = {key for entry in order if entry.binary for key in self._keys(entry)}
        resident = {key: entry for entry in present if entry.binary for key in self._keys(entry)}
        files = {_identity(entry.binary) for entry in order if entry.binary}
        for parent in order:
            for name in self._needs(parent):
                if (key := self._key(name, parent)) in known:
                    continue
                entry = resident.get(key) or self.find(name, parent, rpath)
                if not entry.binary and parent.binary and name in parent.binary.weak_needs:
                    continue
                known.update([key, *self._keys(entry)])
                if not entry.binary:
                    order += [] if entry.is_assumed else [entry]
                elif (file := _identity(entry.binary)) not in files:
                    files.add(file)
                    order.append(entry)
        return order

    def find(self, name: str, parent: Loaded | None = None, rpath: Sequence[Path] = ()) -> Loaded:
        """The file that the loader would take for this name."""
        refused = None
        for path, reason in self.candidates(name, parent, rpath):
            inputs.consulted(path)
            if not os.access(path, os.R_OK):
                continue
            binary: Binary | None = None
            try:
                binary = read_binary(path, self.machine)
            except BadInput as error:
                fault = error.finding.message
            else:
                if not (unfit := self._unfit(binary)):
                    return Loaded(name, binary, path, reason, parent)
                fault = f"{path} {unfit}"
            entry = Loaded(name, None, path, reason, parent, fault)
            if not self._passes_over(binary):
                return entry
            refused = refused or entry
        return self._not_found(name, parent, refused)

    def _unfit(self, binary: Binary) -> str | None:
        """Why the loader cannot take this file, as the end of a sentence."""
        if binary.format == self.system.format and binary.machine != self.machine:
            return f"is for {' and '.join(binary.machines) or binary.machine}, not {self.machine}"
        if binary.format != self.system.format and binary.kind == "shared":
            return f"is for {system_of(binary).title}"
        return None if self._is_library(binary) else "is not a shared library"

    def _is_library(self, binary: Binary) -> bool:
        return self.can_open(binary)

    def _passes_over(self, binary: Binary | None) -> bool:
        """Whether the search goes on after a file that is unfit, or (None) damaged."""
        return False

    def _not_found(self, name: str, parent: Loaded | None, refused: Loaded | None) -> Loaded:
        return refused or Loaded(name, None, None, Reason("not found"), parent)

    def _later_places(self, entry: Loaded) -> Iterable[tuple[Path, Reason]]:
        return self.candidates(entry.name, entry.parent)

    def shadowed(self, entry: Loaded) -> list[Loaded]:
        """Other files of this name, which the loader would reach only later."""
        seen, found = {entry.binary.path} if entry.binary else set(), []
        for path, reason in self._later_places(entry):
            binary = try_read(path, self.machine) if os.path.exists(path) else None
            if binary and binary.path not in seen and binary.machine == self.machine:
                seen.add(binary.path)
                found.append(Loaded(entry.name, binary, path, reason, entry.parent))
        return found

    def intruders(self, entry: Loaded) -> list[Loaded]:
        """Files that the user's search path puts in the place of a system library's own parts."""
        return []

    def answered(self, symbols: Set[str], user: Binary, library: Binary) -> set[str]:
        """Those of `user`'s references to which this library has a definition that fits."""
        return {name for name in symbols if name in library.defined}

    def missing_versions(
        self, user: Binary, scope: Iterable[Loaded]
    ) -> Iterator[tuple[Loaded, str]]:
        """Each library that lacks a version that `user` needs of it. The loader would stop."""
        return iter(())

    def library_for(self, name: str, user: Loaded, scope: Sequence[Loaded]) -> Loaded:
        """The entry in `scope` that answers one of a file's needs, or else what a search finds."""
        key = self._key(name, user)
        if known := next((entry for entry in scope if key in self._keys(entry)), None):
            return known
        entry = self.find(name, user)
        same = (other for other in scope if entry.binary and other.binary is entry.binary)
        return next(same, entry)

    def binder(self, scope: Sequence[Loaded]) -> Binder:
        return Binder(self, scope)


class Binder:
    """Follows references that name their library, among the files of one process."""

    def __init__(self, loader: Loader, scope: Sequence[Loaded]) -> None:
        self._loader, self._scope = loader, scope
        self._libraries: dict[tuple[str, Loaded], Loaded] = {}

    def library(self, name: str, user: Loaded) -> Loaded:
        if (name, user) not in self._libraries:
            self._libraries[name, user] = self._loader.library_for(name, user, self._scope)
        return self._libraries[name, user]

    def imports(self, user: Loaded) -> Iterator[tuple[str, Loaded]]:
        """Each symbol that a file takes from a certain library. A nameless one is "#ORDINAL"."""
        if user.binary:
            for symbol, name in user.binary.imports.items():
                yield symbol, self.library(name, user)
            for name, ordinal in user.binary.ordinal_imports:
                library = self.library(name, user)
                yield _named(library, f"#{ordinal}"), library

    def bind(self, symbol: str, library: Loaded, via: tuple[Loaded, ...] = ()) -> Binding:
        """Where a name that is asked of this library ends, through forwarders and re-exports."""
        route, binary = (*via, library), library.binary
        if not binary:
            return Binding(route, symbol, None)
        if len(route) > _LONGEST_ROUTE:
            return Binding(route, symbol, False)
        if symbol in binary.forwards:
            name, export = binary.forwards[symbol]
            target = self.library(name, library)
            return self.bind(_named(target, export), target, route)
        if symbol in binary.defined or _ordinal(symbol) in binary.ordinals:
            return Binding(route, symbol, True)
        lower = (self.library(name, library) for name in binary.reexports)
        ends = [self.bind(symbol, each, route) for each in lower if each not in route]
        hopeful = [end for end in ends if end.is_defined is not False]
        absent = Binding(route, symbol, False)
        return max(hopeful, key=lambda end: bool(end.is_defined), default=absent)


def _ordinal(symbol: str) -> int | None:
    return int(symbol[1:]) if symbol.startswith("#") and symbol[1:].isdecimal() else None


def _named(library: Loaded, symbol: str) -> str:
    ordinal = _ordinal(symbol)
    return (ordinal and library.binary and library.binary.ordinals.get(ordinal)) or symbol


def by_soname(path: Path, binary: Binary) -> Path:
    """The file under the name that a linked program asks for, which outlives an upgrade."""
    folder = path.parent.resolve() if ".." in path.parts else path.parent
    stable = folder / Path(binary.soname or path.name).name
    return stable if inputs.exists(stable) and stable.samefile(path) else folder / path.name


@per_binary
def _identity(binary: Binary) -> tuple[int, int]:
    """Hard links are one file to the loader."""
    with reading(binary.path):
        status = binary.path.stat()
    return status.st_dev, status.st_ino
