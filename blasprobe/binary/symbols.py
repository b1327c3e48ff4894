"""ELF symbol tables and archive members, decoded in bulk with `struct`.

pyelftools takes thirty times longer over a symbol table, and a hundred times over an archive.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from blasprobe.binary.records import Damaged, Data

ELF_MAGIC = b"\x7fELF"
MACHINES = {3: "i386", 40: "arm", 62: "x86_64", 183: "aarch64"}
VERSION_HIDDEN = 0x8000
LONGEST_NAME = 1 << 16  # keeps an unterminated string table from costing quadratic time

_SHT_SYMTAB = 2
_STB_WEAK = 2
_FIRST_GLOBAL = 16  # of st_info, whose upper bits are the binding
_GLOBAL_FUNCTION = 0x12
# These share a number between ABIs that cannot be mixed; name them as uname does.
_MACHINE_VARIANTS = {
    ("x86_64", 32, "<"): "x32",
    ("aarch64", 64, ">"): "aarch64_be",
    ("ppc64", 64, "<"): "ppc64le",
    ("s390", 64, ">"): "s390x",
    ("riscv", 64, "<"): "riscv64",
    ("loongarch", 64, "<"): "loongarch64",
}


class Symbols(NamedTuple):
    defined: frozenset[str]
    undefined: frozenset[str]
    optional: frozenset[str]
    superseded: frozenset[str]


class Decoder:
    """For one ELF class and byte order."""

    def __init__(self, bits: int, order: str) -> None:
        self.bits, self.order = bits, order
        wide = bits == 64
        # name, info, section
        self.symbol = struct.Struct(order + ("IBxH16x" if wide else "I8xBxH"))
        # machine, offset and count of the sections
        self.header = struct.Struct(order + ("18xH20xQ12xH2x" if wide else "18xH12xI12xH2x"))
        # type, offset, size, link, info
        self.section = struct.Struct(order + ("4xI16xQQII16x" if wide else "4xI8xIIII8x"))

    def machine(self, number: int) -> str:
        name = MACHINES.get(number)
        if name is None:
            from elftools.elf.enums import ENUM_E_MACHINE

            known = (key for key, value in ENUM_E_MACHINE.items() if value == number)
            name = next(known, f"machine{number}").removeprefix("EM_").lower()
        return _MACHINE_VARIANTS.get((name, self.bits, self.order), name)

    def global_symbols(self, table: bytes, strings: bytes, versions: Sequence[int] = ()) -> Symbols:
        text = strings.decode("latin-1")
        find = text.index
        rows = self.symbol.iter_unpack(table)
        superseded: frozenset[str] = frozenset()
        if max(versions, default=0) & VERSION_HIDDEN:
            marked = [
                (row, v & VERSION_HIDDEN and row[2]) for row, v in zip(rows, versions, strict=True)
            ]
            starts = (row[0] for row, hidden in marked if hidden)
            superseded = frozenset(text[at : find("\0", at, at + LONGEST_NAME)] for at in starts)
            rows = (row for row, hidden in marked if not hidden)
        defined: list[str] = []
        undefined: list[str] = []
        optional: list[str] = []
        for at, info, section in rows:
            if info >= _FIRST_GLOBAL:
                group = defined if section else optional if info >> 4 == _STB_WEAK else undefined
                group.append(text[at : find("\0", at, at + LONGEST_NAME)])
        return Symbols(frozenset(defined), frozenset(undefined), frozenset(optional), superseded)

    def each_symbol(self, table: bytes, strings: bytes) -> Iterator[tuple[str, bool, bool]]:
        """Its name, whether it is global, and whether it is defined."""
        text = strings.decode("latin-1")
        for at, info, section in self.symbol.iter_unpack(table):
            name = text[at : text.index("\0", at, at + LONGEST_NAME)]
            yield name, info >= _FIRST_GLOBAL, bool(section)

    def functions(self, table: bytes, strings: bytes) -> set[str]:
        text = strings.decode("latin-1")
        rows = self.symbol.iter_unpack(table)
        starts = (at for at, info, section in rows if section and info == _GLOBAL_FUNCTION)
        return {text[at : text.index("\0", at, at + LONGEST_NAME)] for at in starts}

    def versions(self, table: bytes) -> tuple[int, ...]:
        """Each symbol's version number."""
        return struct.unpack(f"{self.order}{len(table) // 2}H", table)

    def relocated(self, table: bytes, with_addends: bool) -> set[int]:
        """The numbers of the symbols that these relocations name."""
        code, shift = ("Q", 32) if self.bits == 64 else ("I", 8)
        words = struct.unpack(f"{self.order}{len(table) // (self.bits // 8)}{code}", table)
        return {info >> shift for info in words[1 :: 2 + with_addends]}


_DECODERS = {
    bytes([bits // 32, number]): Decoder(bits, order)
    for bits in (32, 64)
    for number, order in ((1, "<"), (2, ">"))
}


class View:
    """`size` bytes of an ELF file at `start`, every read checked against that size."""

    def __init__(self, data: Data, start: int = 0, size: int | None = None) -> None:
        self._data, self._start = data, start
        self.size = len(data) - start if size is None else size
        if not (decoder := _DECODERS.get(self.read(4, 2))):
            raise Damaged("its ELF class or byte order is invalid")
        self.decoder = decoder

    def read(self, offset: int, size: int) -> bytes:
        if offset + size > self.size:
            raise Damaged("it is truncated: a table runs past its end")
        return self._data[self._start + offset : self._start + offset + size]


class ElfMember(View):
    """An object in an archive."""

    def _header(self) -> tuple[int, ...]:
        return self.decoder.header.unpack(self.read(0, self.decoder.header.size))

    @property
    def machine(self) -> str:
        return self.decoder.machine(self._header()[0])

    def tables(self) -> tuple[bytes, bytes]:
        """Its global symbols, and their names."""
        row, (_, start, count) = self.decoder.section, self._header()
        if start and not count:  # too large for the header, and kept in the first section's size
            count = row.unpack(self.read(start, row.size))[2]
        sections = list(row.iter_unpack(self.read(start, count * row.size))) if start else []
        for kind, offset, size, link, first_global in reversed(sections):
            if kind == _SHT_SYMTAB:
                table = self.read(offset, size)[first_global * self.decoder.symbol.size :]
                return table, self.read(*sections[link][1:3])
        return b"", b""

    def symbols(self) -> Symbols:
        return self.decoder.global_symbols(*self.tables())
