"""A request for a library, and a loader's answer."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from blasprobe.binary import Binary

Source = Literal[
    "the program",
    "given",
    "extension module",
    "opened by its package",
    "LD_PRELOAD",
    "ld.so.preload",
    "named by path",
    "RPATH",
    "LD_LIBRARY_PATH",
    "RUNPATH",
    "ld.so.cache",
    "default folder",
    "ld-musl.path",
    "the program's folder",
    "its own folder",
    "system folder",
    "the working folder",
    "PATH",
    "WINEPATH",
    "its package's folder",
    "conda's folder",
    "LC_RPATH",
    "DYLD_LIBRARY_PATH",
    "DYLD_FRAMEWORK_PATH",
    "DYLD_FALLBACK_LIBRARY_PATH",
    "DYLD_FALLBACK_FRAMEWORK_PATH",
    "the system",
    "the interpreter",
    "not found",
]
PRELOAD_SOURCES: tuple[Source, ...] = ("LD_PRELOAD", "ld.so.preload")
_ASSUMED = ("the system", "the interpreter")
_COMMON = ("ld.so.cache", "default folder", "ld-musl.path", "system folder", *_ASSUMED)


class Reason(NamedTuple):
    """Why the loader tries a file."""

    source: Source
    owner: str | None = None  # the file whose RPATH or RUNPATH it is

    @property
    def is_systems(self) -> bool:
        """Whether every program gets this file, wherever it lies itself."""
        return self.source in _COMMON

    @property
    def is_library_path(self) -> bool:
        """Whether the user's search path leads to this file."""
        return self.source.endswith("PATH") and not self.source.endswith(("RPATH", "RUNPATH"))

    def __str__(self) -> str:
        return f"{self.source} of {self.owner}" if self.owner else self.source


@dataclass(frozen=True, eq=False)
class Loaded:
    """One request for a library, and its answer. `binary` is None if nothing could be loaded."""

    name: str
    binary: Binary | None
    path: Path | None  # as the loader writes it; without `binary`, the file that stopped it
    reason: Reason
    parent: Loaded | None = field(default=None, repr=False)
    error: str | None = None  # what is wrong with that file

    @property
    def is_assumed(self) -> bool:
        """Whether it is taken to be there, though no file was read."""
        return not self.binary and not self.error and self.reason.source in _ASSUMED

    @property
    def is_delayed(self) -> bool:
        """Whether the program starts without it, and asks for it at some call."""
        user = self.parent
        if not user or not user.binary:
            return False
        return self.name in user.binary.delayed_needs or user.is_delayed

    def answers(self, name: str) -> bool:
        """Whether this is the library that a file in the same process needs under that name."""
        if name == self.name or not self.binary or self.binary.format == "elf":
            return name == self.name
        # Windows ignores case, and on macOS each file has its own way to a library.
        return name.rpartition("/")[2].lower() == self.name.rpartition("/")[2].lower()

    def lineage(self) -> list[Loaded]:
        """This entry, the one that asked for it, and so on."""
        return [self, *self.parent.lineage()] if self.parent else [self]


class Binding(NamedTuple):
    """Where a reference to one library's symbol ends."""

    route: tuple[Loaded, ...]  # the library that is named, and each that it passes the name to
    symbol: str  # as the last of them knows it
    is_defined: bool | None  # None if the last has no file to look in
