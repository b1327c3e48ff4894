"""Tells a file's type by its content, and reads it once."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from blasprobe.binary import archive, coff, macho, pe, script, tbd
from blasprobe.binary.elf import Elf
from blasprobe.binary.files import reading
from blasprobe.binary.records import (
    Binary,
    Damaged,
    Data,
    Kind,
    PlainText,
    Section,
    SymbolVersions,
    VersionTables,
)
from blasprobe.binary.symbols import ELF_MAGIC
from blasprobe.core import BadInput
from blasprobe.host import inputs
from blasprobe.host.cache import digest
from blasprobe.host.files import map_file

_ARCHIVES = (archive.MAGIC, archive.THIN_MAGIC)
_LONGEST_CONSTANT = 256
_SEARCHED_WHOLE = 32 << 10  # up to this size, that is quicker than finding its table of names
_T = TypeVar("_T")
_in_use: weakref.WeakValueDictionary[object, Binary] = weakref.WeakValueDictionary()


def read_binary(path: Path, machine: str | None = None) -> Binary:
    """What a file is. Raises BadInput, with the cause, for anything but a sound binary.

    Of a file for several machines, this is the part for `machine` if it has one, or else the first.
    """
    inputs.consulted(path)
    with reading(path):
        status = os.stat(path)
        version = (status.st_dev, inputs.stamp_of(status))
        # A file keeps its stamp when a link or a folder on the way to it moves.
        real_path = _resolved(str(path), (version, inputs.epoch()))
        binary = _read(real_path, version, None)
        if machine != binary.machine and machine in binary.machines:
            binary = _read(real_path, version, machine)
    if binary.members and binary.members.is_thin:
        inputs.doubt(f"{path} is a thin archive")
    return binary


def slices(path: Path) -> list[Binary]:
    """The file's part for each of its machines. Most files have one."""
    first = read_binary(path)
    return [read_binary(path, machine) for machine in first.machines] or [first]


def try_read(path: Path, machine: str | None = None) -> Binary | None:
    try:
        return read_binary(path, machine)
    except BadInput:
        return None


@functools.lru_cache(maxsize=4096)
def _resolved(path: str, _version: object) -> str:
    return os.path.realpath(path)


@functools.lru_cache(maxsize=256)  # each archive holds a descriptor open
def _read(real_path: str, version: object, machine: str | None) -> Binary:
    key = real_path, version, machine
    binary = _in_use[key] = _in_use.get(key) or _decode(Path(real_path), machine)
    return binary


def _slice(path: Path, data: Data, start: int, size: int) -> archive.Archive | macho.MachO:
    if data[start : start + 8] == archive.MAGIC:
        return archive.Archive(path, data[start : start + size])
    return macho.MachO(data, start, size)


def _decode(path: Path, machine: str | None) -> Binary:
    data = map_file(path)
    head = data[:8]
    if head.startswith(ELF_MAGIC):
        return Elf(data).binary(path)
    if head in _ARCHIVES:
        return archive.Archive(path, data).binary()
    if head.startswith(pe.MAGIC):
        return pe.Pe(data).binary(path)
    if head.startswith(macho.MAGICS):
        return macho.MachO(data).binary(path)
    if head.startswith(macho.UNIVERSAL_MAGICS):
        parts = macho.universal_slices(data)
        machine = machine or next(iter(parts))
        part = _slice(path, data, *parts[machine])
        binary = part.binary() if isinstance(part, archive.Archive) else part.binary(path)
        return replace(binary, format="mach-o", machine=machine, machines=tuple(parts))
    if coff.machine_of(data[:20]):
        return coff.Coff(data[:]).binary(path)
    if tbd.is_stub(data):
        return tbd.read_stub(path, data, machine)
    if names := script.named_inputs(data):
        raise Damaged(f"it is a linker script that stands for {', '.join(names)}")
    if len(data) > script.LARGEST and b"\0" not in data[: script.LARGEST]:
        most = script.LARGEST >> 10
        raise PlainText(f"it is text, and a linker script may have {most} KB at most")
    kind = PlainText if head and b"\0" not in data[: script.LARGEST] else Damaged
    raise kind("it is not a library, a program or an object" if head else "it is empty")


def is_linker_script(path: Path) -> bool:
    with contextlib.suppress(BadInput), reading(path):
        return script.is_script(map_file(path))
    return False


def script_inputs(path: Path) -> list[str]:
    """The files and libraries that a linker script names; none if the file is no script."""
    with reading(path):
        return script.named_inputs(map_file(path))


def mentions(path: Path | str, patterns: Sequence[re.Pattern[bytes]]) -> bool:
    """Whether some symbol's name may match one of these. Far cheaper than reading the symbols."""

    def holds(data: Data) -> bool:
        return any(pattern.search(data) for pattern in patterns)

    try:
        with reading(path):
            data = map_file(path)
            head = data[:8]
            if head.startswith((ELF_MAGIC, *_ARCHIVES)):
                if len(data) < _SEARCHED_WHOLE and not holds(data):
                    return False
                if head.startswith(ELF_MAGIC):
                    return holds(Elf(data).dynamic_names)
            return any(map(holds, _name_tables(Path(path), data)))
    except BadInput:
        return False


def _name_tables(path: Path, data: Data) -> Iterator[Data]:
    """Bytes that hold every symbol's name as C spells it, between zeros."""

    def joined(names: Iterable[str]) -> bytes:
        return "\0".join(["", *names, ""]).encode(errors="surrogateescape")

    head = data[:8]
    if head.startswith(pe.MAGIC):
        yield joined(pe.Pe(data).names())
    elif head.startswith((*_ARCHIVES, *macho.MAGICS, *macho.UNIVERSAL_MAGICS)):
        parts: Iterable[archive.Archive | macho.MachO]
        if head.startswith(macho.UNIVERSAL_MAGICS):
            parts = (_slice(path, data, *at) for at in macho.universal_slices(data).values())
        else:
            parts = [archive.Archive(path, data) if head in _ARCHIVES else macho.MachO(data)]
        for part in parts:
            yield joined(part.names()) if isinstance(part, macho.MachO) else part.names() or data
    elif tbd.is_stub(data):
        yield joined(name.decode() for name in re.findall(rb"\b_([\w$.]+)", data))
    else:
        yield data


def per_binary(function: Callable[[Binary], _T]) -> Callable[[Binary], _T]:
    """Remembers each result for as long as its binary lives, so that a walk's memory is bounded."""
    results: weakref.WeakKeyDictionary[Binary, _T] = weakref.WeakKeyDictionary()

    @functools.wraps(function)
    def remembered(binary: Binary) -> _T:
        try:
            return results[binary]
        except KeyError:
            return results.setdefault(binary, function(binary))

    return remembered


@contextlib.contextmanager
def reopened(path: Path) -> Iterator[Elf]:
    with reading(path):
        yield Elf(map_file(path))


@contextlib.contextmanager
def image_of(binary: Binary) -> Iterator[Elf | pe.Pe | macho.MachO]:
    """The tables of a program or a shared library."""
    with reading(binary.path):
        data = map_file(binary.path)
        if binary.format != "mach-o":
            yield pe.Pe(data) if binary.format == "pe" else Elf(data)
        elif binary.machines:
            yield macho.MachO(data, *macho.universal_slices(data)[binary.machine])
        else:
            yield macho.MachO(data)


def outline_of(path: Path) -> Binary:
    """A file, perhaps without the symbols whose names begin with an underscore."""
    with reading(path):
        data = map_file(path)
        if data[:4] == ELF_MAGIC:
            return Elf(data).binary(Path(os.path.realpath(path)), is_outline=True)
    return read_binary(path)


def may_be_code(head: bytes) -> bool:
    """Whether a file that begins with these bytes may be a program or a shared library."""
    return head.startswith((ELF_MAGIC, pe.MAGIC, *macho.MAGICS, *macho.UNIVERSAL_MAGICS))


def kind_of(path: Path) -> Kind | None:
    """The kind of a file that may be code. For ELF this is far cheaper than reading it."""
    with reading(path):
        data = map_file(path)
        if data[:4] == ELF_MAGIC:
            return Elf(data).kind()
    # Data may begin with those formats' magic by chance, as Java's classes do.
    binary = try_read(path)
    return binary.kind if binary else None


def contained_functions(binary: Binary) -> set[str] | None:
    """A linked file's C and Fortran functions, exported or not. None once it is stripped."""
    if binary.is_stub:
        return set()
    with image_of(binary) as image:
        return image.contained_functions()


@per_binary
def looked_up_by(binary: Binary) -> frozenset[str]:
    """The names that the loader looks up for an ELF file, its own included."""
    with reopened(binary.path) as elf:
        return frozenset(name for name, _ in elf.looked_up().values())


@per_binary
def symbol_versions(binary: Binary) -> SymbolVersions:
    with reopened(binary.path) as elf:
        return elf.symbol_versions()


@per_binary
def version_tables(binary: Binary) -> VersionTables:
    with reopened(binary.path) as elf:
        return elf.version_tables()


@per_binary
def sections_of(binary: Binary) -> Mapping[str, Section]:
    if binary.is_stub or binary.kind not in ("shared", "executable"):
        return {}
    with image_of(binary) as image:
        return image.sections()


def inner_calls(libraries: Sequence[Binary]) -> set[str]:
    """The names that these files define, and look up through the loader all the same."""
    looked_up = set().union(*map(looked_up_by, libraries))
    return {name for library in libraries for name in looked_up.intersection(library.defined)}


def is_same_code(one: Binary, other: Binary) -> bool:
    """Whether two files are copies, though a tool such as patchelf or strip edited one."""
    if one.defined != other.defined or ".text" not in sections_of(one):
        return False
    return all(_digest(one, name) == _digest(other, name) for name in (".text", ".rodata"))


def _digest(binary: Binary, name: str) -> str:
    _, offset, size = sections_of(binary).get(name, (0, 0, 0))
    with reading(binary.path):
        return digest(memoryview(map_file(binary.path))[offset : offset + size])


def functions_in(library: Binary) -> set[str]:
    """Those of a shared library's exports that are plain, global functions."""
    with reopened(library.path) as elf:
        return elf.functions() & library.defined


def search_constants(
    binary: Binary, start: str, pattern: str = "", near: str | None = None
) -> re.Match[str] | None:
    """The first string in the file that holds `start` and goes on as `pattern` says.

    In an archive, `near` narrows the search to the member that defines that symbol.
    """
    if binary.is_stub:
        return None
    with reading(binary.path):
        data: Data
        if near and binary.members:
            data = binary.members.contents(near) if near in binary.defined else b""
        else:
            data = map_file(binary.path)
        sections = {} if binary.constants else sections_of(binary)
        _, *whole = sections.get(".rodata", (0, 0, len(data)))
        needle = start.encode()
        for at, size in binary.constants or [whole]:
            end = min(at + size, len(data))
            while (at := data.find(needle, min(at, len(data)), end)) >= 0:
                text = data[at : at + _LONGEST_CONSTANT].decode("latin-1")
                if found := re.match(re.escape(start) + pattern, text):
                    return found
                at += 1
    return None
