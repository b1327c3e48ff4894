"""Tells a file's type by its content, and reads it once."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from blasprobe.binary import archive, foreign, script
from blasprobe.binary.files import map_file, reading
from blasprobe.binary.records import Binary, Damaged, Data, Linking
from blasprobe.binary.symbols import ELF_MAGIC
from blasprobe.errors import BadInput
from blasprobe.wording import listed

if TYPE_CHECKING:
    from blasprobe.binary.elf import Elf

_ARCHIVES = (archive.MAGIC, archive.THIN_MAGIC)
_DEEPEST_SCRIPT = 8
_LONGEST_CONSTANT = 256
_SEARCHED_WHOLE = 2 << 20  # up to this size, that is quicker than finding its table of names


def _elf(data: Data) -> AbstractContextManager[Elf]:
    from blasprobe.binary import elf  # pyelftools is slow to import, and archives do without it

    return elf.opened(data)


def read_binary(path: Path) -> Binary:
    """Raises BadInput, with the cause, for anything that is not a sound binary."""
    with reading(path):
        status = os.stat(path)
        version = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns)
        return _read(_resolved(str(path), version), version)


def try_read(path: Path) -> Binary | None:
    try:
        return read_binary(path)
    except BadInput:
        return None


@functools.lru_cache(maxsize=4096)
def _resolved(path: str, _version: tuple[int, ...]) -> str:
    return os.path.realpath(path)


@functools.lru_cache(maxsize=256)  # each archive holds a descriptor open
def _read(real_path: str, _version: tuple[int, ...]) -> Binary:
    path = Path(real_path)
    data = map_file(path)
    head = data[:8]
    if head.startswith(ELF_MAGIC):
        with _elf(data) as elf:
            return elf.binary(path)
    if head in _ARCHIVES:
        return archive.Archive(path, data).binary()
    if head.startswith(foreign.PE_MAGIC):
        return foreign.read_pe(path, data)
    if head.startswith((*foreign.MACHO_MAGICS, foreign.MACHO_UNIVERSAL_MAGIC)):
        return foreign.read_macho(path, data)
    if names := script.named_inputs(data):
        raise Damaged(f"it is a linker script that stands for {', '.join(names)}")
    if len(data) > script.LARGEST and b"\0" not in data[: script.LARGEST]:
        raise Damaged(f"it is text, and a linker script may have {script.LARGEST >> 10} KB at most")
    raise Damaged("it is not a library, a program or an object" if head else "it is empty")


def link_inputs(path: Path, sysroot: Path | None = None) -> list[Path]:
    """The files that a linker reads when given this one: itself, or what its script names."""
    inputs: dict[Path, None] = {}
    followed: set[str] = set()

    def follow(file: Path, depth: int) -> None:
        with reading(file):
            names = script.named_inputs(map_file(file))
            if not names:
                inputs[file] = None
                return
            if (real := os.path.realpath(file)) in followed:
                return
            if depth == _DEEPEST_SCRIPT:
                limit = f"or through more than {_DEEPEST_SCRIPT} scripts"
                raise Damaged(f"it is a linker script that leads back to itself, {limit}")
            places = (script.candidates(name, file, sysroot) for name in dict.fromkeys(names))
            found = [f for files in places if (f := next(filter(os.path.exists, files), None))]
            if not found:
                raise Damaged(f"it is a linker script, and {listed(names)} cannot be found")
        for named in found:
            follow(named, depth + 1)
        followed.add(real)

    follow(path, 0)
    return list(inputs)


def mentions(path: Path, fragments: Sequence[bytes]) -> bool:
    """Whether some symbol's name may hold one of these. Far cheaper than reading the symbols."""

    def holds(data: Data) -> bool:
        return any(data.find(fragment) >= 0 for fragment in fragments)

    try:
        with reading(path):
            names: Data = map_file(path)
            if len(names) <= _SEARCHED_WHOLE and not holds(names):
                return False
            if names[:4] == ELF_MAGIC:
                with _elf(names) as elf:
                    names = elf.dynamic_names
            elif names[:8] in _ARCHIVES:
                names = archive.Archive(path, names).index_bytes() or names
            return holds(names)
    except BadInput:
        return False


def contained_symbols(binary: Binary) -> frozenset[str]:
    """Every name that an ELF file defines, exported or not. Empty once it is stripped."""
    with reading(binary.path), _elf(map_file(binary.path)) as elf:
        return elf.contained_symbols()


@functools.lru_cache(maxsize=256)
def linking(binary: Binary) -> Linking:
    with reading(binary.path), _elf(map_file(binary.path)) as elf:
        return elf.linking()


def inner_calls(libraries: Sequence[Binary]) -> set[str]:
    """The names that these files define, and look up through the loader all the same."""
    looked_up = set().union(*(linking(library).relocated for library in libraries))
    return {name for library in libraries for name in looked_up.intersection(library.defined)}


def functions_in(library: Binary) -> set[str]:
    """Those of a shared library's exports that are plain, global functions."""
    with reading(library.path), _elf(map_file(library.path)) as elf:
        return elf.functions() & library.defined


@functools.lru_cache(maxsize=256)
def _constants(binary: Binary) -> tuple[int, int] | None:
    if binary.format != "elf" or binary.kind not in ("shared", "executable"):
        return None
    with _elf(map_file(binary.path)) as elf:
        return elf.constants()


def search_constants(
    binary: Binary, start: str, pattern: str = "", near: str | None = None
) -> re.Match[str] | None:
    """The first string in the file that holds `start` and goes on as `pattern` says.

    In an archive, `near` narrows the search to the member that defines that symbol.
    """
    with reading(binary.path):
        data: Data
        if near and binary.members:
            data = binary.members.contents(near) if near in binary.defined else b""
        else:
            data = map_file(binary.path)
        at, end = _constants(binary) or (0, len(data))
        needle = start.encode()
        while (at := data.find(needle, min(at, len(data)), min(end, len(data)))) >= 0:
            text = data[at : at + _LONGEST_CONSTANT].decode("latin-1")
            if found := re.match(re.escape(start) + pattern, text):
                return found
            at += 1
    return None
