"""A link line as its parts. The linker in platforms/ spells it for each build system."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Needed(NamedTuple):
    """A shared library that a program must load."""

    file: Path
    on_target: Path  # a name that outlives an upgrade, as the target sees it


@dataclass(frozen=True)
class LinkLine:
    inputs: tuple[Path | str, ...]  # in order: a file, or a library's name
    grouped: int = 0  # this many of the first inputs are archives that need each other
    keep_unused: bool = False  # shared files use each other without saying so
    rpath: tuple[Path, ...] = ()  # as the target sees them
    rpath_link: tuple[Path, ...] = ()  # the same on this machine, in a cross build
    hidden_archives: tuple[str, ...] = ()  # their symbols must not be exported
    pie: bool = True  # it can go into a position-independent executable
    relax: bool = True  # the linker may rewrite references to the GOT
    needed: tuple[Needed, ...] = ()  # the shared files, then what they take from the RPATH
    global_scope: tuple[str, ...] = ()  # sonames whose symbols files opened later must see
    # Each input that only stands for a shared library, with that library.
    stubs: tuple[tuple[Path, Path], ...] = ()

    @property
    def files(self) -> list[Path]:
        return [item for item in self.inputs if isinstance(item, Path)]
