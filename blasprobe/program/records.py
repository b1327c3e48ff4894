"""What a program turns out to call, and who answers."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from blasprobe import detect
from blasprobe.binary import Binary
from blasprobe.catalog import Launcher, api_of, mangle
from blasprobe.core import Backend, Interface
from blasprobe.platforms import PRELOAD_SOURCES, Loaded, Loader, System
from blasprobe.program import abi, python, symbols
from blasprobe.program.installation import Installation

# "plugins" are libraries in a host that is not at hand.
Kind = Literal["executable", "library", "python", "plugins"]


@dataclass(frozen=True, eq=False)
class File:
    """A file that the loader found."""

    binary: Binary
    entry: Loaded

    @property
    def path(self) -> Path:
        """The file's path, with every link resolved."""
        return self.binary.path

    def asks_for(self, other: File) -> bool:
        """Whether this file needs the name under which the other was loaded."""
        return any(map(other.entry.answers, self.binary.needed))

    def dependencies(self, scope: Sequence[File]) -> Iterator[File]:
        """The files in `scope` that this one needs, directly or not, breadth first."""
        reached = [self]
        for user in reached:
            for file in scope:
                is_needed = user.asks_for(file) or file.binary.soname in user.binary.needed
                if is_needed and file not in reached:
                    reached.append(file)
                    yield file


@dataclass(frozen=True, eq=False)
class Use:
    """Routines that one file looks up, and that the loader binds alike."""

    caller: File
    provider: File | None  # None if nothing defines them
    rivals: tuple[File, ...]  # they define them too, but come later
    symbols: Mapping[str, str] = field(repr=False)  # symbol -> routine
    internal: bool  # the caller is itself a BLAS or LAPACK
    scope: tuple[File, ...] = field(repr=False)  # where the loader looks, in order
    via: tuple[File, ...] = ()  # the files that pass the calls on, by forwarders or re-exports
    renamed: Mapping[str, str] = field(default_factory=dict, repr=False)  # by those files

    def export(self, symbol: str) -> str:
        """The provider's name for a symbol."""
        return self.renamed.get(symbol, symbol)


@dataclass(frozen=True, eq=False)
class Provider:
    """A file that serves some of the program's calls, or would if another did not come first."""

    file: File
    symbols: Mapping[str, str] = field(repr=False)  # what it serves: symbol -> routine
    callers: tuple[Path, ...]
    vendor: str  # of this file; a LAPACK may stand on another vendor's BLAS
    backends: tuple[Backend, ...]  # its ABI: one for each mangling, none if that is unknown
    embedded: bool  # part of a BLAS, linked into a library that is something else
    behind: Backend | None = None  # for a facade from gen-env, the backend as it is itself

    def backend_for(self, symbol: str, routine: str) -> Backend | None:
        backend = next((b for b in self.backends if mangle(routine, b.spelling) == symbol), None)
        if backend and backend.cblas_interface and api_of(routine) == "cblas":
            return replace(backend, interface=backend.cblas_interface)
        return backend

    @property
    def serves_only_itself(self) -> bool:
        return self.embedded and self.callers in ((), (self.file.path,))

    @property
    def is_incidental(self) -> bool:
        """Whether it is no BLAS, and serves others at most LAPACK's auxiliary routines."""
        is_minor = self.embedded and all(map(symbols.is_auxiliary, self.symbols.values()))
        return is_minor or self.serves_only_itself

    @functools.cached_property
    def in_use(self) -> list[Backend]:
        """The backends whose mangling the program calls."""
        return [
            backend
            for backend in self.backends
            if any(mangle(name, backend.spelling) in self.symbols for name in self.symbols.values())
        ]


@dataclass(frozen=True, eq=False)
class Program:
    """A process as the loader would make it: its files, their calls, and who serves those."""

    named: Path  # as the user named it: perhaps a script
    path: Path  # the file that runs, as it would be invoked
    binary: Binary
    kind: Kind
    loader: Loader
    loaded: tuple[Loaded, ...]  # when it starts, in the order of symbol look-up
    modules: tuple[tuple[Loaded, ...], ...]  # each extension module, and then all it needs
    uses: tuple[Use, ...]
    providers: tuple[Provider, ...]  # in the loader's order; those that serve nothing too
    private: tuple[Loaded, ...]  # what a facade opens, where no other file sees it
    installed: Installation
    chosen: frozenset[Path]  # those of its files that the user named, and did not leave to a search
    stated: Interface | None = None  # the integer width, by the user's word
    module_folders: tuple[Path, ...] = ()
    launcher: Launcher | None = None  # of the interpreter that it is
    is_presumed: bool = False  # nothing shows that it opens these modules

    @property
    def system(self) -> System:
        return self.loader.system

    @property
    def is_named(self) -> bool:
        return self.binary.path in self.chosen

    @property
    def has_host(self) -> bool:
        return self.kind in ("executable", "python")

    @property
    def runs_any_code(self) -> bool:
        """Whether it is an interpreter, whose files do not show if it forks or limits threads."""
        return self.kind == "python" or self.launcher is not None

    @functools.cached_property
    def calls(self) -> list[Use]:
        """The program's own uses, without those from one part of a BLAS to another."""
        return [use for use in self.uses if not use.internal]

    @property
    def imports(self) -> dict[str, str]:
        """The routine behind each symbol that the program calls."""
        return {symbol: name for use in self.calls for symbol, name in use.symbols.items()}

    @property
    def serving(self) -> list[Provider]:
        return [provider for provider in self.providers if provider.symbols]

    @functools.cached_property
    def servers(self) -> list[Provider]:
        """The files that serve its calls, and those that serve theirs, as BLAS does LAPACK's."""
        reached = [provider for provider in self.serving if not provider.is_incidental]
        for upper in reached:
            for use in self.uses:
                if use.caller.path == upper.file.path and use.provider and use.internal:
                    lower = self.provider(use.provider)
                    if lower not in reached and not lower.embedded:
                        reached.append(lower)
        return reached

    @functools.cached_property
    def holders(self) -> list[File]:
        """The files that are no BLAS, and have routines compiled in."""
        files = {file.path: file for group in self.groups() for file in found(group)}
        return [file for file in files.values() if symbols.static_trace(file.binary)]

    @functools.cached_property
    def claims(self) -> Mapping[Path, Sequence[abi.Claim]]:
        """For each file that calls a library, what it tells of its own ABI."""
        callers: dict[Binary, dict[str, str]] = {}
        for use in self.calls:
            if use.provider and use.provider.path != use.caller.path:
                callers.setdefault(use.caller.binary, {}).update(use.symbols)
        return {b.path: abi.claims_of(b, calls, self.stated) for b, calls in callers.items()}

    def groups(self) -> tuple[tuple[Loaded, ...], ...]:
        """What is loaded in one go: the start, and then each module."""
        return self.loaded, *self.modules

    @functools.cached_property
    def _callers(self) -> set[Path]:
        return {use.caller.path for use in self.calls}

    def uses_blas(self, group: Sequence[Loaded]) -> bool:
        return any(entry.binary.path in self._callers for entry in group if entry.binary)

    def concerns(self, group: Sequence[Loaded]) -> bool:
        """Whether a group was named or has to do with BLAS. Other faults are not ours to tell."""
        if group and group[0].binary and group[0].binary.path in self.chosen:
            return True
        if any(detect.promising().search(entry.name) for entry in group if not entry.binary):
            return True
        files = (file for file in found(group) if self._has_part_in_blas(file))
        # The test programs of a package share only the BLAS that is compiled into its library.
        if self.kind == "executable":
            return any(
                file.path in self.claims or not python.is_installed(file.path) for file in files
            )
        return any(files)

    def _has_part_in_blas(self, file: File) -> bool:
        return file.path in self._callers or bool(symbols.static_trace(file.binary))

    @functools.cached_property
    def _assumed(self) -> list[Loaded]:
        """A host that is not at hand is taken to have the C library."""
        return [] if self.has_host else list(map(self.loader.find, self.system.usual_libraries))

    def visible_to(self, group: Sequence[Loaded]) -> list[File]:
        """Where the loader looks for the symbols of these files, in order."""
        first: dict[Path, File] = {}
        for file in found((*self.loaded, *group, *self._assumed)):
            first.setdefault(file.path, file)
        return list(first.values())

    def provider(self, file: File) -> Provider:
        return next(provider for provider in self.providers if provider.file.path == file.path)

    def entries(self) -> Iterator[Loaded]:
        """Every request to the loader. A library that several modules need comes several times."""
        yield from self.loaded
        for module in self.modules:
            yield from module
        yield from self.private

    def files(self) -> list[File]:
        return self._files

    @functools.cached_property
    def _files(self) -> list[File]:
        return list({file.path: file for file in found(self.entries())}.values())


def found(entries: Iterable[Loaded]) -> list[File]:
    return [File(entry.binary, entry) for entry in entries if entry.binary]


def why(entry: Loaded) -> str:
    """How the loader comes to this file."""
    reason = entry.reason
    if reason.source in PRELOAD_SOURCES:
        return f"preloaded by {reason}"
    if entry.parent is None:
        return str(reason)
    user = Path(entry.parent.name).name
    if entry.error or reason.source in ("named by path", "opened by its package", "not found"):
        return f"needed by {user}, {entry.error or reason}"
    if reason.source == "the system":
        return f"needed by {user}, and part of the system"
    through = f"its {reason.source}" if reason.owner == user else reason
    return f"needed by {user}, found through {through}"
