"""The support libraries that a BLAS may need beside itself, from support.toml."""

from __future__ import annotations

import functools
import tomllib
from collections.abc import Iterable, Mapping, Sequence, Set
from pathlib import Path
from typing import Literal, NamedTuple

from blasprobe.core import Threading

OpenmpFamily = Literal["gnu", "llvm", "microsoft"]
# LLVM's runtime and Intel's are one family, and also answer to GNU's names. So they come first.
_OPENMP_MARKS: dict[OpenmpFamily, str] = {
    "llvm": "__kmpc_fork_call",
    "gnu": "GOMP_parallel",
    "microsoft": "_vcomp_fork",
}


class SupportKind(NamedTuple):
    role: str
    libraries: Sequence[str]  # their names for the linker, as `gfortran`
    sonames: Sequence[str]  # for when the development files are absent
    install: str
    marks: Sequence[str] = ()  # how the names of its symbols begin
    symbols: str | None = None  # a pattern for its symbols, where only a log is at hand
    threading: Threading | None = None
    exclusive: bool = False
    runtime: bool = True  # of a language or of threads, not a basic library
    homes: Mapping[str, str] = {}  # how a symbol begins -> its library, if that is not the first

    def library_for(self, symbol: str) -> str:
        """The one of its libraries that has this symbol, to judge by the name."""
        named = (name for start, name in self.homes.items() if symbol.startswith(start))
        return next(named, self.libraries[0])


@functools.cache
def support_kinds() -> tuple[SupportKind, ...]:
    tables = tomllib.loads(Path(__file__).with_name("support.toml").read_text())["kind"]
    return tuple(SupportKind(**table) for table in tables)


def support_used_by(
    imports: Iterable[str], *, threaded: bool = False
) -> tuple[SupportKind, str] | None:
    """The first kind, or threaded kind, that these imports point to, with the symbol."""
    names = sorted(imports)
    for kind in support_kinds():
        if kind.threading or not threaded:
            marks = tuple(kind.marks)
            if symbol := next((name for name in names if name.startswith(marks)), None):
                return kind, symbol
    return None


def openmp_family(exports: Set[str]) -> OpenmpFamily | None:
    return next((family for family, mark in _OPENMP_MARKS.items() if mark in exports), None)
