"""ELF libraries, programs and objects. pyelftools reads their structure; see also symbols.py."""

from __future__ import annotations

import contextlib
import functools
import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from elftools.common.exceptions import ELFError
from elftools.common.utils import struct_parse
from elftools.construct import Container
from elftools.elf.constants import VER_FLAGS
from elftools.elf.enums import ENUM_D_TAG, ENUM_DT_FLAGS_1, ENUM_E_MACHINE
from elftools.elf.gnuversions import GNUVerDefSection, GNUVerNeedSection
from elftools.elf.hash import GNUHashTable
from elftools.elf.structs import ELFStructs

from blasprobe.binary.records import Binary, Damaged, Data, Linking
from blasprobe.binary.symbols import LONGEST_NAME, VERSION_HIDDEN, View

_MOST_VERSIONS = 1 << 12


class _Strings(bytes):
    """A string table for pyelftools, whose own would lose a path that is not UTF-8."""

    def get_string(self, at: int) -> str:
        return self[at : self.index(0, at, at + LONGEST_NAME)].decode(errors="surrogateescape")


@functools.cache
def _structs(bits: int, order: str) -> ELFStructs:
    structs = ELFStructs(little_endian=order == "<", elfclass=bits)
    structs.create_basic_structs()
    structs.create_advanced_structs()
    return structs


class Elf:
    """Stands in for ELFFile, which for each file builds its parsers anew and reads every hash
    table. `stream` and `structs` are what pyelftools' other classes ask of that."""

    def __init__(self, data: Data) -> None:
        self._view = View(data)
        self._decoder = self._view.decoder
        self.stream: Any = io.BytesIO(data) if isinstance(data, bytes) else data
        self.little_endian = self._decoder.order == "<"
        self.structs = _structs(self._decoder.bits, self._decoder.order)
        (self._header,) = self._records(self.structs.Elf_Ehdr, 0, 1)

    def _records(self, shape: Any, offset: int, count: int) -> Iterator[Any]:
        size = shape.sizeof()
        if offset + count * size > self._view.size:
            raise Damaged("it is truncated: a table runs past its end")
        return (struct_parse(shape, self.stream, offset + n * size) for n in range(count))

    def _sections(self) -> Iterator[Any]:
        shape, start = self.structs.Elf_Shdr, self._header.e_shoff
        # A count too large for the header is kept in the first section's size.
        count = start and (self._header.e_shnum or next(self._records(shape, start, 1)).sh_size)
        return self._records(shape, start, count)

    def _contents(self, section: Any) -> bytes:
        return self._view.read(section.sh_offset, section.sh_size)

    @functools.cached_property
    def _segments(self) -> list[Any]:
        segments = list(
            self._records(self.structs.Elf_Phdr, self._header.e_phoff, self._header.e_phnum)
        )
        if any(
            s.p_type == "PT_LOAD" and s.p_offset + s.p_filesz > self._view.size for s in segments
        ):
            raise Damaged("it is truncated: a loadable segment runs past its end")
        return segments

    @functools.cached_property
    def _entries(self) -> list[Any]:
        shape = self.structs.Elf_Dyn
        for segment in self._segments:
            if segment.p_type == "PT_DYNAMIC":
                entries = self._records(shape, segment.p_offset, segment.p_filesz // shape.sizeof())
                return list(itertools.takewhile(lambda entry: entry.d_tag != "DT_NULL", entries))
        return []

    @functools.cached_property
    def _tags(self) -> dict[str, int]:
        return {entry.d_tag: entry.d_val for entry in self._entries}

    def _offset(self, tag: str) -> int:
        """Of the table to which a dynamic tag points."""
        for segment in self._segments:
            within = self._tags[tag] - segment.p_vaddr
            if segment.p_type == "PT_LOAD" and 0 <= within < segment.p_filesz:
                return int(segment.p_offset + within)
        raise Damaged("its dynamic section points outside the file")

    def _table(self, tag: str, size: int) -> bytes:
        return self._view.read(self._offset(tag), size) if tag in self._tags and size else b""

    @functools.cached_property
    def dynamic_names(self) -> _Strings:
        return _Strings(self._table("DT_STRTAB", self._tags.get("DT_STRSZ", 0)))

    def _count_dynamic_symbols(self) -> int:
        for section in self._sections():
            if section.sh_type == "SHT_DYNSYM":
                return int(section.sh_size) // self._decoder.symbol.size
        if "DT_GNU_HASH" in self._tags:
            hashed = GNUHashTable(cast(Any, self), self._offset("DT_GNU_HASH"), cast(Any, None))
            return hashed.get_number_of_symbols()
        return int(
            struct_parse(self.structs.Elf_Hash, self.stream, self._offset("DT_HASH")).nchains
        )

    def _dynamic_symbols(self) -> tuple[bytes, tuple[int, ...]]:
        """The table, and each symbol's version number if it has versions."""
        count = self._count_dynamic_symbols() if "DT_SYMTAB" in self._tags else 0
        table = self._table("DT_SYMTAB", count * self._decoder.symbol.size)
        return table, self._decoder.versions(self._table("DT_VERSYM", 2 * count))

    def _link_tables(self) -> tuple[bytes, bytes]:
        """The symbols that the static linker sees, and their names."""
        sections = list(self._sections())
        for section in sections:
            if section.sh_type == "SHT_SYMTAB":
                return self._contents(section), self._contents(sections[section.sh_link])
        return b"", b""

    def contained_symbols(self) -> frozenset[str]:
        """Every defined name, local ones too. Empty once the file is stripped."""
        symbols = self._decoder.each_symbol(*self._link_tables())
        return frozenset(name for name, _, defined in symbols if defined)

    def functions(self) -> set[str]:
        return self._decoder.functions(self._dynamic_symbols()[0], self.dynamic_names)

    def constants(self) -> tuple[int, int] | None:
        """Where its string literals lie, if its sections tell."""
        sections, position = list(self._sections()), self._header.e_shstrndx
        names = self._contents(sections[position]) if 0 < position < len(sections) else b""
        for section in sections:
            if names.startswith(b".rodata\0", section.sh_name):
                return section.sh_offset, section.sh_offset + section.sh_size
        return None

    def _versions(self, kind: Any, tag: str) -> Iterator[tuple[Any, Any]]:
        """Each version record with each of its names. Found as by the loader: not by section."""
        if tag not in self._tags:
            return
        count = self._tags[f"{tag}NUM"]
        header = Container(sh_offset=self._offset(tag), sh_info=count)
        header.update({"sh_flags": 0, "sh_size": 0, "sh_addralign": 0})
        versions = kind(header, tag, self, self.dynamic_names).iter_versions()
        pairs = ((version, name) for version, names in versions for name in names)
        yield from itertools.islice(pairs, _MOST_VERSIONS)
        if next(pairs, None):
            raise Damaged("its list of symbol versions does not end")

    def _relocated(self) -> set[int]:
        tags, decoder = self._tags, self._decoder
        unnamed = tags.get("DT_RELACOUNT", 0) * 3 * decoder.bits // 8  # these come first
        numbers = set()
        for start, size, with_addends, skipped in (
            ("DT_RELA", "DT_RELASZ", True, unnamed),
            ("DT_REL", "DT_RELSZ", False, 0),
            ("DT_JMPREL", "DT_PLTRELSZ", tags.get("DT_PLTREL") == ENUM_D_TAG["DT_RELA"], 0),
        ):
            table = self._table(start, tags.get(size, 0))[skipped:]
            numbers |= decoder.relocated(table, with_addends)
        return numbers

    def linking(self) -> Linking:
        offers: dict[int, str] = {}
        for version, name in self._versions(GNUVerDefSection, "DT_VERDEF"):
            if not version["vd_flags"] & VER_FLAGS.VER_FLG_BASE:
                offers.setdefault(version["vd_ndx"], name.name)  # its parents follow
        needs = list(self._versions(GNUVerNeedSection, "DT_VERNEED"))
        titles = offers | {need["vna_other"]: need.name for _, need in needs}
        table, numbers = self._dynamic_symbols()
        named = self._relocated()
        relocated, versions, older = set(), {}, set()
        symbols = self._decoder.each_symbol(table, self.dynamic_names)
        for index, (symbol, is_global, defined) in enumerate(symbols):
            if is_global and index in named:
                relocated.add(symbol)
            if is_global and numbers and (title := titles.get(numbers[index] & ~VERSION_HIDDEN)):
                if defined and numbers[index] & VERSION_HIDDEN:
                    older.add((symbol, title))
                else:
                    versions[symbol] = title
        requires = tuple(
            (library.name, need.name)
            for library, need in needs
            if not need["vna_flags"] & VER_FLAGS.VER_FLG_WEAK
        )
        return Linking(
            frozenset(relocated), versions, frozenset(older), frozenset(offers.values()), requires
        )

    def _texts(self, tag: str) -> list[str]:
        return [self.dynamic_names.get_string(e.d_val) for e in self._entries if e.d_tag == tag]

    def _folders(self, tag: str) -> tuple[str, ...]:
        return tuple(folder for text in self._texts(tag) for folder in text.split(":"))

    def binary(self, path: Path) -> Binary:
        kind, named = self._header.e_type, self._header.e_machine
        machine = self._decoder.machine(ENUM_E_MACHINE[named] if isinstance(named, str) else named)
        if kind == "ET_REL":
            symbols = self._decoder.global_symbols(*self._link_tables())
            return Binary(path, "elf", "object", machine, *symbols)
        if kind not in ("ET_EXEC", "ET_DYN"):
            raise Damaged("it is an ELF file, but not a library, a program or an object")
        flags = self._tags.get("DT_FLAGS_1", 0)
        table, versions = self._dynamic_symbols()
        interpreters = [
            _Strings(self._view.read(segment.p_offset, segment.p_filesz)).get_string(0)
            for segment in self._segments
            if segment.p_type == "PT_INTERP" and segment.p_filesz
        ]
        is_program = (
            kind == "ET_EXEC"
            or flags & ENUM_DT_FLAGS_1["DF_1_PIE"]
            or (interpreters and "DT_SONAME" not in self._tags)
        )
        has_sections = next(self._sections(), None) is not None
        return Binary(
            path,
            "elf",
            "executable" if is_program else "shared",
            machine,
            *self._decoder.global_symbols(table, self.dynamic_names, versions),
            needed=tuple(self._texts("DT_NEEDED")),
            soname=next(iter(self._texts("DT_SONAME")), None),
            rpath=self._folders("DT_RPATH"),
            runpath=self._folders("DT_RUNPATH"),
            interpreter=next(iter(interpreters), None),
            skips_default_folders=bool(flags & ENUM_DT_FLAGS_1["DF_1_NODEFLIB"]),
            link_obstacle=None if has_sections else "its section headers were stripped",
        )


@contextlib.contextmanager
def opened(data: Data) -> Iterator[Elf]:
    try:
        yield Elf(data)
    except ELFError as error:
        raise Damaged(f"its ELF tables are inconsistent: {error}") from error
