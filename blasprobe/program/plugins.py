"""What a plug-in expects of the program that opens it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from blasprobe import catalog
from blasprobe.binary import Binary
from blasprobe.platforms import Loaded
from blasprobe.program import openmp, symbols
from blasprobe.program.records import File, Program, found

_OPENERS = frozenset(
    {"dlopen", "dlmopen", "LoadLibraryA", "LoadLibraryW", "LoadLibraryExA", "LoadLibraryExW"}
)


def undefined_in(files: Iterable[File], scope: Sequence[File]) -> Mapping[File, set[str]]:
    """For each file that has some, the symbols that it needs and that nothing in scope defines.

    Those that it asks of one library are left out.
    """
    lacking = {}
    for file in files:
        names = file.binary.undefined - file.binary.imports.keys()
        for other in scope:
            names -= names & other.binary.defined
            names -= names & other.binary.superseded
        if names:
            lacking[file] = set(names)
    return lacking


def needs_of(program: Program, group: Sequence[Loaded]) -> set[str]:
    """The libraries and symbols that a plug-in, with all that it loads, leaves to a host."""
    lacking = undefined_in(found(group), program.visible_to(group))
    return missing_in(group).union(*lacking.values())


def missing_in(group: Sequence[Loaded]) -> set[str]:
    return {name_of(entry) for entry in group if not entry.binary}


def name_of(entry: Loaded) -> str:
    """A library's name without @rpath or a folder."""
    return entry.name.rpartition("/")[2]


def assumed_hosts(program: Program, group: Sequence[Loaded]) -> list[catalog.PluginHost]:
    """The known programs that a plug-in is for, unless the one that opens it is at hand."""
    return [] if program.has_host else catalog.hosts_wanted_by(needs_of(program, group))


def is_opened(program: Program, group: Sequence[Loaded]) -> bool:
    """Whether dlopen may be what loads it."""
    return group is not program.loaded or not program.has_host


def is_opened_privately(program: Program, group: Sequence[Loaded]) -> bool:
    """Interpreters use RTLD_LOCAL. Another host's file does not show what it uses."""
    return program.runs_any_code or bool(assumed_hosts(program, group))


def can_open_plugins(started: Sequence[Loaded]) -> bool:
    """Whether these files may open plug-ins. A BLAS or an OpenMP runtime opens only its own."""
    binaries = (file.binary for file in found(started))
    return any(
        calls_dlopen(b) and not symbols.is_vendors_own(b) and not openmp.family_of(b)
        for b in binaries
    )


def calls_dlopen(binary: Binary) -> bool:
    return not _OPENERS.isdisjoint(binary.undefined)
