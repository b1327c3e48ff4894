"""What a file turns out to be."""

from __future__ import annotations

import mmap
import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

Data = bytes | mmap.mmap
Kind = Literal["shared", "executable", "object", "archive", "import-library"]


class Damaged(ValueError):
    """The bytes contradict their format. The text says how."""

    fix = "check that it is the right file, or reinstall the package that owns it"


class PlainText(Damaged):
    """The file is text, and no linker script."""

    fix = "check that it is the right file; if it is a log, ask blasprobe explain"


class Member(NamedTuple):
    """One object in an archive."""

    name: str
    defined: frozenset[str] = frozenset()
    undefined: frozenset[str] = frozenset()
    opaque: bool = False  # compiler bytecode, whose needs cannot be read


class Members(Protocol):
    """An archive's objects, decoded on demand."""

    is_thin: bool  # they are files of their own

    def defining(self, symbol: str) -> Member | None: ...
    def undefined(self) -> set[str]: ...
    def referencing(self, symbol: str) -> Iterator[Member]: ...
    def holding(self, pattern: re.Pattern[bytes]) -> Iterator[bytes]: ...
    def contents(self, symbol: str) -> bytes: ...


@dataclass(frozen=True, eq=False)
class Binary:
    """A library, a program or an object. Two are equal only if they are the same reading."""

    path: Path  # with every link resolved
    format: Literal["elf", "pe", "mach-o", "bitcode"]
    kind: Kind
    machine: str
    defined: Set[str] = field(repr=False)  # what a new link can bind to
    undefined: frozenset[str] = field(default=frozenset(), repr=False)  # archives: see `members`
    optional: frozenset[str] = field(default=frozenset(), repr=False)  # weak references
    superseded: frozenset[str] = field(default=frozenset(), repr=False)  # non-default versions
    needed: tuple[str, ...] = ()
    soname: str | None = None  # or the install name; for an import library, its DLL
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    interpreter: str | None = None
    skips_default_folders: bool = False  # linked with -z nodefaultlib, or a recent macOS SDK
    executable_stack: bool = False  # it asks for one, or by its silence gets one
    link_obstacle: str | None = None  # why a linker may refuse it
    members: Members | None = field(default=None, repr=False)
    # PE and Mach-O files bind each symbol to one library. All of these libraries are in `needed`.
    imports: Mapping[str, str] = field(default_factory=dict, repr=False)  # symbol -> library
    # An export that is another library's: that library, and the name there.
    forwards: Mapping[str, tuple[str, str]] = field(default_factory=dict, repr=False)
    reexports: tuple[str, ...] = ()  # libraries whose every export is its own too
    weak_needs: frozenset[str] = frozenset()  # it loads without them
    delayed_needs: frozenset[str] = frozenset()  # opened by the first call
    variables: frozenset[str] = field(default=frozenset(), repr=False)  # a DLL's exported data
    ordinals: Mapping[int, str] = field(default_factory=dict, repr=False)  # "" if it has no name
    ordinal_imports: tuple[tuple[str, int], ...] = field(default=(), repr=False)  # with the DLL
    stranded: frozenset[str] = field(default=frozenset(), repr=False)  # imports from no DLL
    # An import library's symbols that stand for an export of another name.
    renames: Mapping[str, str] = field(default_factory=dict, repr=False)
    machines: tuple[str, ...] = ()  # of every slice of a universal file, or target of a stub
    is_stub: bool = False  # a .tbd file, which describes a library and holds no code
    # The offset and size of each part that may hold strings, where `sections_of` does not tell.
    constants: tuple[tuple[int, int], ...] = field(default=(), repr=False)


class SymbolVersions(NamedTuple):
    default: Mapping[
        str, str
    ]  # of a file's references and default definitions, where they have one
    older: frozenset[tuple[str, str]]  # its other definitions, each with its version


class VersionTables(NamedTuple):
    offers: frozenset[str]  # the versions that a file defines
    requires: tuple[tuple[str, str], ...]  # a needed library, and a version of it


class Section(NamedTuple):
    address: int
    offset: int
    size: int
