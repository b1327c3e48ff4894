"""Windows programs and DLLs. Only the headers and the tables of names are touched."""

from __future__ import annotations

import contextlib
import functools
import itertools
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from blasprobe.binary.coff import MACHINES
from blasprobe.binary.records import Binary, Damaged, Data, Section
from blasprobe.binary.symbols import LONGEST_NAME

MAGIC = b"MZ"
_FILE_HEADER = struct.Struct("<4sHH4xIIHH")
_SECTION = struct.Struct("<8sIIII12xI")
_EXPORT_HEADER = struct.Struct("<16x6I")
_SYMBOL, _FUNCTION = struct.Struct("<8s6xH2x"), 0x20
_NARROW, _WIDE = 0x10B, 0x20B
_EXPORTS, _IMPORTS, _SLOTS, _DELAYED_IMPORTS = 0, 1, 12, 13
_IS_DLL = 0x2000
_HOLDS_DATA, _DISCARDABLE, _EXECUTABLE = 0x40, 0x2000000, 0x20000000
_MOST_ENTRIES = 1 << 18


class _Section(NamedTuple):
    name: bytes
    used: int  # the rest is padding
    address: int
    size: int
    offset: int
    flags: int


class _Import(NamedTuple):
    library: str
    is_delayed: bool
    names: list[str]
    ordinals: list[int]
    slots: list[int]  # for each name, the address that the loader fills


class Pe:
    def __init__(self, data: Data) -> None:
        self._data = data
        start = int.from_bytes(data[0x3C:0x40], "little")
        if data[start : start + 4] != b"PE\0\0":
            raise Damaged("it is not a valid PE file: its header is missing")
        fields = _FILE_HEADER.unpack_from(data, start)
        _, self._machine, count, self._symbols, self._symbol_count, length, self._flags = fields
        start += _FILE_HEADER.size
        header = data[start : start + length]
        (magic,) = struct.unpack_from("<H", header)
        if magic not in (_NARROW, _WIDE):
            raise Damaged("it is not a valid PE file: its header is of no known kind")
        self._word = struct.Struct("<Q" if magic == _WIDE else "<I")
        (self._base,) = self._word.unpack_from(header, 24 if magic == _WIDE else 28)
        at = 108 if magic == _WIDE else 92
        listed = min(struct.unpack_from("<I", header, at)[0], 16)
        self._directories = list(struct.iter_unpack("<2I", header[at + 4 : at + 4 + 8 * listed]))
        table = data[start + length : start + length + count * _SECTION.size]
        self._sections = list(map(_Section._make, _SECTION.iter_unpack(table)))
        ends = (section.offset + section.size for section in self._sections if section.size)
        if len(self._sections) < count or max(ends, default=0) > len(data):
            raise Damaged("it is truncated: a section runs past its end")

    def _directory(self, number: int) -> tuple[int, int]:
        return self._directories[number] if number < len(self._directories) else (0, 0)

    def _extent(self, address: int) -> tuple[int, int]:
        """The file offsets of an address, and of the end of its section."""
        for _, _, start, size, offset, _ in self._sections:
            if start <= address < start + size:
                return offset + address - start, offset + size
        raise Damaged("one of its tables points outside the file")

    def _text(self, address: int) -> str:
        at, end = self._extent(address)
        if (stop := self._data.find(b"\0", at, min(end, at + LONGEST_NAME))) < 0:
            raise Damaged("one of its names has no end")
        return self._data[at:stop].decode("latin-1")

    def _numbers(self, address: int, count: int, kind: str) -> tuple[int, ...]:
        if not count:
            return ()
        at, end = self._extent(address)
        if at + count * struct.calcsize(kind) > end:
            raise Damaged("its export table is longer than its own section")
        return struct.unpack_from(f"<{count}{kind}", self._data, at)

    def _rows(self, address: int, row: struct.Struct) -> Iterator[tuple[int, ...]]:
        """The rows of a table that ends with zeros."""
        at, end = self._extent(address)
        rows = (row.unpack_from(self._data, o) for o in range(at, end - row.size + 1, row.size))
        return itertools.takewhile(any, rows)

    @functools.cached_property
    def _export_header(self) -> tuple[int, ...]:
        address, _ = self._directory(_EXPORTS)
        if not address:
            return (0,) * 6
        return _EXPORT_HEADER.unpack_from(self._data, self._extent(address)[0])

    def _export_names(self) -> list[str]:
        _, _, count, _, table, _ = self._export_header
        addresses = self._numbers(table, count, "I")
        if not addresses:
            return []
        # Linkers store the names side by side and in order, so that one split decodes them all.
        first, last = addresses[0], addresses[-1]
        at, end = self._extent(first)
        if 0 <= last - first < end - at:
            names = self._data[at : at + last - first].decode("latin-1").split("\0")
            starts = itertools.accumulate((len(name) + 1 for name in names[:-1]), initial=first)
            if tuple(starts) == addresses:
                return [*names[:-1], self._text(last)]
        return list(map(self._text, addresses))

    def _imports(self) -> Iterator[_Import]:
        tables = []
        if address := self._directory(_IMPORTS)[0]:
            for lookups, _, _, name, slots in self._rows(address, struct.Struct("<5I")):
                tables.append((name, lookups or slots, slots, 0, False))
        if address := self._directory(_DELAYED_IMPORTS)[0]:
            for is_relative, name, _, slots, lookups, *_ in self._rows(
                address, struct.Struct("<8I")
            ):
                tables.append((name, lookups, slots, 0 if is_relative & 1 else self._base, True))
        by_ordinal, room = 1 << 8 * self._word.size - 1, _MOST_ENTRIES
        for name, lookups, slots, base, is_delayed in tables:
            if not name or not lookups:
                continue
            entries = [entry for (entry,) in self._rows(lookups - base, self._word)]
            if (room := room - len(entries)) < 0:
                raise Damaged("its import table has no end")
            names = [self._text(entry - base + 2) for entry in entries if entry < by_ordinal]
            ordinals = [entry & 0xFFFF for entry in entries if entry >= by_ordinal]
            start = self._base + slots - base
            filled = [start + n * self._word.size for n, e in enumerate(entries) if e < by_ordinal]
            yield _Import(self._text(name - base), is_delayed, names, ordinals, filled)

    def slots(self) -> dict[int, str]:
        """For each address that the loader fills by a name, that name."""
        pairs = (zip(each.slots, each.names, strict=True) for each in self._imports())
        return dict(itertools.chain.from_iterable(pairs))

    def _stranded(self, tables: Sequence[_Import]) -> frozenset[str]:
        """The names of the slots that lie in no DLL's table, and so are never filled."""
        address, size = self._directory(_SLOTS)
        filled = {slot - self._base for each in tables for slot in each.slots}
        names = set()
        for slot in range(address, address + min(size, _MOST_ENTRIES), self._word.size):
            if slot in filled:
                continue
            with contextlib.suppress(Damaged, struct.error):  # an ordinal, or a bound address
                if entry := self._word.unpack_from(self._data, self._extent(slot)[0])[0]:
                    names.add(self._text(entry + 2))
        return frozenset(names)

    def _long_name(self, at: int) -> str:
        at += self._symbols + self._symbol_count * _SYMBOL.size
        return self._data[at : at + 256].partition(b"\0")[0].decode("latin-1")

    def sections(self) -> dict[str, Section]:
        found = {}
        for stored, used, address, size, offset, _ in self._sections:
            name = stored.rstrip(b"\0").decode("latin-1")
            if name.startswith("/") and name[1:].isdecimal():
                name = self._long_name(int(name[1:]))
            found[name] = Section(self._base + address, offset, min(used or size, size))
        return found

    def contained_functions(self) -> set[str] | None:
        """Those in the table that GNU's linker leaves in a file. Microsoft's leaves none."""
        table = self._data[self._symbols : self._symbols + self._symbol_count * _SYMBOL.size]
        if not self._symbols or not table:
            return None
        stored = (name for name, kind in _SYMBOL.iter_unpack(table) if kind == _FUNCTION)
        return {
            name.rstrip(b"\0").decode("latin-1")
            if name[0]
            else self._long_name(int.from_bytes(name[4:], "little"))
            for name in stored
        }

    def names(self) -> list[str]:
        """The names of its exports, its imports and their DLLs."""
        imported = (name for each in self._imports() for name in (each.library, *each.names))
        return [*self._export_names(), *imported]

    def binary(self, path: Path) -> Binary:
        first, count, named, table, _, positions = self._export_header
        names, addresses = self._export_names(), self._numbers(table, count, "I")
        slots = self._numbers(positions, named, "H")
        start, size = self._directory(_EXPORTS)
        forwards = {
            name: _forward(self._text(addresses[slot]))
            for name, slot in zip(names, slots, strict=True)
            if start <= addresses[slot] < start + size
        }
        ordinals = {first + slot: "" for slot, address in enumerate(addresses) if address}
        ordinals.update(zip((first + slot for slot in slots), names, strict=True))
        variables = dict(zip(names, map(addresses.__getitem__, slots), strict=True))
        for _, _, low, size, _, flags in self._sections:
            if flags & _EXECUTABLE:
                variables = {name: at for name, at in variables.items() if not 0 <= at - low < size}
        tables = list(self._imports())
        imports = {name: each.library for each in reversed(tables) for name in each.names}
        needed: dict[str, str] = {}
        for library in (*(each.library for each in tables), *(to for to, _ in forwards.values())):
            needed.setdefault(library.lower(), library)
        at_once = {each.library.lower() for each in tables if not each.is_delayed}
        delayed = {each.library.lower() for each in tables} - at_once
        return Binary(
            path,
            "pe",
            "shared" if self._flags & _IS_DLL else "executable",
            MACHINES.get(self._machine, "unknown"),
            frozenset(names),
            frozenset(imports),
            needed=tuple(needed.values()),
            soname=path.name,
            imports={name: needed[library.lower()] for name, library in imports.items()},
            forwards={name: (needed[to.lower()], real) for name, (to, real) in forwards.items()},
            delayed_needs=frozenset(needed[library] for library in delayed),
            variables=frozenset(variables).difference(forwards),
            ordinals=ordinals,
            stranded=self._stranded(tables),
            ordinal_imports=tuple(
                (needed[each.library.lower()], n) for each in tables for n in each.ordinals
            ),
            constants=tuple(
                (section.offset, section.size)
                for section in self._sections
                if section.flags & _HOLDS_DATA and not section.flags & _DISCARDABLE
            ),
        )


def _forward(text: str) -> tuple[str, str]:
    """The DLL and the export that "NTDLL.RtlAllocateHeap" or "mkl_rt.2.dll.dgemm" stands for."""
    library, _, name = text.rpartition(".")
    if not library:
        raise Damaged("one of its forwarders names no DLL")
    return library if "." in library else f"{library}.dll", name
