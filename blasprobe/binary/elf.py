"""ELF of either class and byte order.

Tables are decoded in bulk with `struct`: an archive has thousands of members, and pyelftools
takes a hundred times longer over them. The tests hold this reader to pyelftools' answers.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from blasprobe.binary.records import Binary, Damaged, Data, Kind, Linking

MAGIC = b"\x7fELF"
MACHINES = {3: "i386", 40: "arm", 62: "x86_64", 183: "aarch64"}

_ET_REL, _ET_EXEC, _ET_DYN = 1, 2, 3
_PT_LOAD, _PT_DYNAMIC, _PT_INTERP = 1, 2, 3
_SHT_SYMTAB, _SHT_DYNSYM = 2, 11
_DT_NEEDED, _DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ = 1, 4, 5, 6, 10
_DT_SONAME, _DT_RPATH, _DT_RUNPATH = 14, 15, 29
_DT_GNU_HASH, _DT_VERSYM, _DT_FLAGS_1 = 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFB
_DT_PLTRELSZ, _DT_RELA, _DT_RELASZ, _DT_REL, _DT_RELSZ = 2, 7, 8, 17, 18
_DT_PLTREL, _DT_JMPREL, _DT_RELACOUNT = 20, 23, 0x6FFFFFF9
_DT_VERDEF, _DT_VERNEED = 0x6FFFFFFC, 0x6FFFFFFE
_DF_1_NODEFLIB, _DF_1_PIE = 0x800, 0x08000000
_VER_FLG_BASE, _VER_FLG_WEAK = 1, 2
_STB_WEAK = 2
_VERSION_HIDDEN = 0x8000
_LONGEST_CHAIN = 1 << 10
_LONGEST_NAME = 1 << 16  # keeps an unterminated string table from costing quadratic time


class _Layout(NamedTuple):
    header: struct.Struct  # type, machine, phoff, shoff, phnum, shnum, shstrndx
    segment: struct.Struct  # type, offset, address, size
    section: struct.Struct  # name, type, offset, size, link
    symbol: struct.Struct  # name, info, section
    dynamic: struct.Struct


_FORMATS = {
    1: ("16xHH8xII8xH2xHH", "III4xI12x", "II8xIII12x", "I8xBxH", "II"),
    2: ("16xHH12xQQ8xH2xHH", "I4xQQ8xQ16x", "II16xQQI20x", "IBxH16x", "QQ"),
}
_LAYOUTS = {
    (bits, order): _Layout(*(struct.Struct(sign + text) for text in formats))
    for bits, formats in _FORMATS.items()
    for order, sign in ((1, "<"), (2, ">"))
}


class Symbols(NamedTuple):
    defined: frozenset[str]
    undefined: frozenset[str]
    optional: frozenset[str]
    superseded: frozenset[str]


class Elf:
    """A view of `size` bytes at `start`, every read checked against that size."""

    def __init__(self, data: Data, start: int = 0, size: int | None = None) -> None:
        self._data, self._start = data, start
        self._size = len(data) - start if size is None else size
        bits, order = self._bytes(4, 2)
        if (bits, order) not in _LAYOUTS:
            raise Damaged("its ELF class or byte order is invalid")
        self._bits, self._sign = bits, "<" if order == 1 else ">"
        self._layout = layout = _LAYOUTS[bits, order]
        (
            self._type,
            self._machine,
            self._segments_at,
            self._sections_at,
            self._segment_count,
            self._section_count,
            self._names_section,
        ) = layout.header.unpack(self._bytes(0, layout.header.size))

    @property
    def machine(self) -> str:
        name = MACHINES.get(self._machine)
        if name is None:
            from elftools.elf.enums import ENUM_E_MACHINE

            known = (key for key, number in ENUM_E_MACHINE.items() if number == self._machine)
            name = next(known, f"machine{self._machine}").removeprefix("EM_").lower()
        # These share a number between ABIs that cannot be mixed; spell them as uname does.
        variants = {
            ("x86_64", 1, "<"): "x32",
            ("aarch64", 2, ">"): "aarch64_be",
            ("ppc64", 2, "<"): "ppc64le",
            ("s390", 2, ">"): "s390x",
            ("riscv", 2, "<"): "riscv64",
            ("loongarch", 2, "<"): "loongarch64",
        }
        return variants.get((name, self._bits, self._sign), name)

    def _bytes(self, offset: int, size: int) -> bytes:
        if offset + size > self._size:
            raise Damaged("it is truncated: a table runs past its end")
        return self._data[self._start + offset : self._start + offset + size]

    def _table(self, row: struct.Struct, offset: int, count: int) -> list[tuple[int, ...]]:
        return list(row.iter_unpack(self._bytes(offset, count * row.size)))

    def _words(self, code: str, offset: int, count: int) -> tuple[int, ...]:
        raw = self._bytes(offset, count * struct.calcsize(code))
        return struct.unpack(f"{self._sign}{count}{code}", raw)

    def _sections(self) -> list[tuple[int, ...]]:
        if not self._sections_at:
            return []
        row = self._layout.section
        # A count too large for the header is kept in the first section's size.
        count = self._section_count or self._table(row, self._sections_at, 1)[0][3]
        return self._table(row, self._sections_at, count)

    def _decode(self, table: bytes, strings: bytes, versions: Sequence[int] = ()) -> Symbols:
        text = strings.decode("latin-1")
        find = text.index
        rows = self._layout.symbol.iter_unpack(table)
        superseded: frozenset[str] = frozenset()
        if max(versions, default=0) & _VERSION_HIDDEN:
            marked = [
                (row, v & _VERSION_HIDDEN and row[2]) for row, v in zip(rows, versions, strict=True)
            ]
            starts = (row[0] for row, hidden in marked if hidden)
            superseded = frozenset(text[at : find("\0", at, at + _LONGEST_NAME)] for at in starts)
            rows = (row for row, hidden in marked if not hidden)
        defined: list[str] = []
        undefined: list[str] = []
        optional: list[str] = []
        for at, info, section in rows:
            if info >= 16:  # not local
                group = defined if section else optional if info >> 4 == _STB_WEAK else undefined
                group.append(text[at : find("\0", at, at + _LONGEST_NAME)])
        return Symbols(frozenset(defined), frozenset(undefined), frozenset(optional), superseded)

    def _link_tables(self) -> tuple[bytes, bytes]:
        sections = self._sections()
        for _, kind, offset, size, link in reversed(sections):
            if kind == _SHT_SYMTAB:
                return self._bytes(offset, size), self._bytes(*sections[link][2:4])
        return b"", b""

    def link_symbols(self) -> Symbols:
        """The global symbols that the static linker sees."""
        return self._decode(*self._link_tables())

    def link_names(self) -> bytes:
        return self._link_tables()[1]

    def contained_symbols(self) -> frozenset[str]:
        """Every defined name, local ones too. Empty once the file is stripped."""
        table, strings = self._link_tables()
        text = strings.decode("latin-1")
        rows = self._layout.symbol.iter_unpack(table)
        return frozenset(
            text[at : text.index("\0", at, at + _LONGEST_NAME)] for at, _, place in rows if place
        )

    def _segments(self) -> list[tuple[int, ...]]:
        segments = self._table(self._layout.segment, self._segments_at, self._segment_count)
        if any(kind == _PT_LOAD and at + size > self._size for kind, at, _, size in segments):
            raise Damaged("it is truncated: a loadable segment runs past its end")
        return segments

    def _offset(self, address: int) -> int:
        for kind, offset, base, size in self._segments():
            if kind == _PT_LOAD and base <= address < base + size:
                return offset + address - base
        raise Damaged("its dynamic section points outside the file")

    def _dynamic(self) -> list[tuple[int, int]]:
        row = self._layout.dynamic
        for kind, offset, _, size in self._segments():
            if kind == _PT_DYNAMIC:
                entries = self._table(row, offset, size // row.size)
                end = next((i for i, (tag, _) in enumerate(entries) if not tag), len(entries))
                return [(entry[0], entry[1]) for entry in entries[:end]]
        return []

    def dynamic_names(self) -> bytes:
        tags = dict(self._dynamic())
        if _DT_STRTAB not in tags:
            return b""
        return self._bytes(self._offset(tags[_DT_STRTAB]), tags[_DT_STRSZ])

    def _count_dynamic_symbols(self, tags: dict[int, int], sections: list[tuple[int, ...]]) -> int:
        for _, kind, _, size, _ in sections:
            if kind == _SHT_DYNSYM:
                return size // self._layout.symbol.size
        if _DT_GNU_HASH not in tags:
            return self._words("I", self._offset(tags[_DT_HASH]), 2)[1]
        # The GNU table has no count: the last bucket's chain ends at the last symbol.
        table = self._offset(tags[_DT_GNU_HASH])
        buckets, first, bloom_words = self._words("I", table, 3)
        buckets_at = table + 16 + bloom_words * 4 * self._bits
        last = max(self._words("I", buckets_at, buckets), default=0)
        if last < first:
            return first
        while not self._words("I", buckets_at + 4 * (buckets + last - first), 1)[0] & 1:
            last += 1
        return last + 1

    def _dynamic_symbols(
        self, tags: dict[int, int], sections: list[tuple[int, ...]]
    ) -> tuple[bytes, tuple[int, ...]]:
        """The table, and each symbol's version number if it has versions."""
        if _DT_SYMTAB not in tags:
            return b"", ()
        count = self._count_dynamic_symbols(tags, sections)
        table = self._bytes(self._offset(tags[_DT_SYMTAB]), count * self._layout.symbol.size)
        if _DT_VERSYM not in tags:
            return table, ()
        return table, self._words("H", self._offset(tags[_DT_VERSYM]), count)

    def _chain(self, shape: str, offset: int) -> Iterator[tuple[int, ...]]:
        """Each record's offset and fields. The last field is the distance to the next record."""
        row = struct.Struct(self._sign + shape)
        for _ in range(_LONGEST_CHAIN):
            *fields, step = row.unpack(self._bytes(offset, row.size))
            yield offset, *fields
            if not step:
                return
            offset += step
        raise Damaged("its list of symbol versions does not end")

    def _relocated(self, tags: dict[int, int]) -> set[int]:
        """The numbers of the symbols that relocations name."""
        code, shift = ("I", 8) if self._bits == 1 else ("Q", 32)
        word = struct.calcsize(code)
        numbers: set[int] = set()
        for start, size, width, unnamed in (
            (_DT_RELA, _DT_RELASZ, 3, tags.get(_DT_RELACOUNT, 0)),
            (_DT_REL, _DT_RELSZ, 2, 0),
            (_DT_JMPREL, _DT_PLTRELSZ, 3 if tags.get(_DT_PLTREL) == _DT_RELA else 2, 0),
        ):
            count = tags.get(size, 0) // word - unnamed * width
            if start in tags and count > 0:
                words = self._words(code, self._offset(tags[start]) + unnamed * width * word, count)
                numbers.update(info >> shift for info in words[1::width])
        return numbers

    def _version_needs(self, tags: dict[int, int]) -> Iterator[tuple[int, str, str, bool]]:
        """For each version that it needs: its number, the library, its name, and if it is weak."""
        if _DT_VERNEED in tags:
            strings = self.dynamic_names()
            for at, file, first in self._chain("4xIII", self._offset(tags[_DT_VERNEED])):
                for _, flags, number, name in self._chain("4xHHII", at + first):
                    weak = bool(flags & _VER_FLG_WEAK)
                    yield number, _text(strings, file), _text(strings, name), weak

    def linking(self) -> Linking:
        tags = dict(self._dynamic())
        strings = self.dynamic_names()
        offers = {}
        if _DT_VERDEF in tags:
            for at, flags, number, first in self._chain("2xHH6xII", self._offset(tags[_DT_VERDEF])):
                if not flags & _VER_FLG_BASE:
                    offers[number] = _text(strings, self._words("I", at + first, 1)[0])
        needs = list(self._version_needs(tags))
        titles = offers | {number: name for number, _, name, _ in needs}
        table, numbers = self._dynamic_symbols(tags, self._sections())
        named = self._relocated(tags)
        text = strings.decode("latin-1")
        relocated, versions, older = set(), {}, set()
        for index, (at, info, section) in enumerate(self._layout.symbol.iter_unpack(table)):
            version = titles.get(numbers[index] & ~_VERSION_HIDDEN) if numbers else None
            if info >= 16 and (version or index in named):
                name = text[at : text.index("\0", at, at + _LONGEST_NAME)]
                if index in named:
                    relocated.add(name)
                if version and section and numbers[index] & _VERSION_HIDDEN:
                    older.add((name, version))
                elif version:
                    versions[name] = version
        requires = tuple((file, name) for _, file, name, weak in needs if not weak)
        return Linking(
            frozenset(relocated), versions, frozenset(older), frozenset(offers.values()), requires
        )

    def _constants(self, sections: list[tuple[int, ...]]) -> tuple[int, int] | None:
        if not 0 < self._names_section < len(sections):
            return None
        names = self._bytes(*sections[self._names_section][2:4])
        for name, _, offset, size, _ in sections:
            if names.startswith(b".rodata\0", name):
                return offset, offset + size
        return None

    def binary(self, path: Path) -> Binary:
        if self._type == _ET_REL:
            return Binary(path, "elf", "object", self.machine, *self.link_symbols())
        if self._type not in (_ET_EXEC, _ET_DYN):
            raise Damaged("it is an ELF file, but not a library, a program or an object")
        entries = self._dynamic()
        tags = dict(entries)
        sections = self._sections()
        strings = self.dynamic_names()
        table, versions = self._dynamic_symbols(tags, sections)

        def texts(wanted: int) -> list[str]:
            return [_text(strings, at) for tag, at in entries if tag == wanted]

        def folders(wanted: int) -> tuple[str, ...]:
            return tuple(folder for text in texts(wanted) for folder in text.split(":"))

        interpreters = [
            _text(self._bytes(offset, size), 0)
            for kind, offset, _, size in self._segments()
            if kind == _PT_INTERP and size
        ]
        is_program = (
            self._type == _ET_EXEC
            or tags.get(_DT_FLAGS_1, 0) & _DF_1_PIE
            or (interpreters and _DT_SONAME not in tags)
        )
        kind: Kind = "executable" if is_program else "shared"
        return Binary(
            path,
            "elf",
            kind,
            self.machine,
            *self._decode(table, strings, versions),
            needed=tuple(texts(_DT_NEEDED)),
            soname=next(iter(texts(_DT_SONAME)), None),
            rpath=folders(_DT_RPATH),
            runpath=folders(_DT_RUNPATH),
            interpreter=next(iter(interpreters), None),
            skips_default_folders=bool(tags.get(_DT_FLAGS_1, 0) & _DF_1_NODEFLIB),
            link_obstacle=None if sections else "its section headers were stripped",
            constants=self._constants(sections),
        )


def _text(strings: bytes, at: int) -> str:
    return strings[at : strings.index(0, at, at + _LONGEST_NAME)].decode(errors="surrogateescape")
