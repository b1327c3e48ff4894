"""Windows object files, and the members of an import library."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from pathlib import Path

from blasprobe.binary.records import Binary, Damaged

MACHINES = {0x14C: "i386", 0x1C4: "arm", 0x8664: "x86_64", 0xAA64: "aarch64", 0xA641: "arm64ec"}
IMPORT = "__imp_"
_ANONYMOUS = b"\0\0\xff\xff"  # an import record, a big object, or MSVC's bytecode
_BIG_OBJECT = bytes.fromhex("c7a1bad1eebaa94baf20faf66aa4dcb8")
_EXTERNAL, _WEAK_EXTERNAL = 2, 105
_WITHOUT_PREFIX, _UNDECORATED, _EXPORT_AS = 2, 3, 4
_SECTION = struct.Struct("<8s8xII16x")
_BOOKKEEPING = re.compile(r"__(NULL_)?IMPORT_DESCRIPTOR|_+head_|\x7f|.*_iname$")


def machine_of(head: bytes) -> str | None:
    """The machine of an object or an import record, or None if these bytes begin neither."""
    if len(head) < 20:
        return None
    if head.startswith(_ANONYMOUS):
        return MACHINES.get(int.from_bytes(head[6:8], "little"))
    return MACHINES.get(int.from_bytes(head[:2], "little")) if head[16:18] == b"\0\0" else None


def plain(symbol: str, machine: str) -> str:
    """A symbol as C spells it."""
    symbol = symbol.removeprefix(IMPORT)
    return symbol.removeprefix("_") if machine == "i386" else symbol


def is_bookkeeping(symbol: str) -> bool:
    """Whether an import library defines this symbol only to chain its own members."""
    return bool(_BOOKKEEPING.match(symbol))


class Coff:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self.machine = machine_of(data[:20]) or "unknown"
        self._is_record = data.startswith(_ANONYMOUS + b"\0\0")
        self._is_big = data.startswith(_ANONYMOUS) and data[12:28] == _BIG_OBJECT
        self.is_bytecode = data.startswith(_ANONYMOUS) and not (self._is_record or self._is_big)

    def _externals(self) -> Iterator[tuple[str, bool, str | None]]:
        """Each global symbol, whether it is defined, and the symbol that it is an alias of."""
        data = self._data
        row = struct.Struct("<8sIi2xBB" if self._is_big else "<8sIh2xBB")
        start, count = struct.unpack_from("<2I", data, 48 if self._is_big else 8)
        end = start + count * row.size
        if end > len(data):
            raise Damaged("it is truncated: a symbol table runs past its end")
        rows = list(row.iter_unpack(data[start:end]))

        def text(stored: bytes) -> str:
            if stored.startswith(b"\0\0\0\0"):
                at = end + int.from_bytes(stored[4:], "little")
                stored = data[at : data.index(0, at)]
            return stored.rstrip(b"\0").decode("latin-1")

        position = 0
        while position < count:
            name, value, section, storage, extra = rows[position]
            if storage == _EXTERNAL:
                yield text(name), bool(section or value), None
            elif storage == _WEAK_EXTERNAL and extra:
                target = rows[int.from_bytes(rows[position + 1][0][:4], "little")]
                yield text(name), True, text(target[0])
            position += 1 + extra

    def symbols(self) -> tuple[frozenset[str], frozenset[str]]:
        """What it defines, and what it refers to."""
        if self._is_record:
            return frozenset([plain(self._record()[0], self.machine)]), frozenset()
        found = [(plain(name, self.machine), defined) for name, defined, _ in self._externals()]
        own = frozenset(name for name, defined in found if defined)
        return own, frozenset(name for name, _ in found) - own

    def binary(self, path: Path) -> Binary:
        if self.is_bytecode:
            raise Damaged("it holds MSVC's bytecode (/GL), whose symbols only its linker reads")
        return Binary(path, "pe", "object", self.machine, *self.symbols())

    def _record(self) -> list[str]:
        """A short import record's symbol, its DLL, and perhaps the export."""
        return self._data[20:].decode("latin-1").split("\0")

    def _section_text(self, name: bytes, skipped: int = 0) -> str | None:
        (count,) = struct.unpack_from("<H", self._data, 2)
        for title, size, at in _SECTION.iter_unpack(self._data[20 : 20 + count * _SECTION.size]):
            if title == name and size > skipped:
                return self._data[at + skipped : at + size].partition(b"\0")[0].decode("latin-1")
        return None

    def dll(self) -> str | None:
        """The DLL that a short import record names, or the last member of a GNU import library."""
        return (self._record()[1] if self._is_record else self._section_text(b".idata$7")) or None

    def alias_target(self) -> str | None:
        """The other symbol of the library for which this member's stands."""
        if self._data.startswith(_ANONYMOUS):
            return None
        return next((plain(to, self.machine) for _, _, to in self._externals() if to), None)

    def export(self) -> str | None:
        """The name that this member makes a program ask the DLL for, if it asks by name."""
        if not self._is_record:
            return None if self.is_bytecode else self._section_text(b".idata$6", skipped=2)
        names, how = self._record(), self._data[18] >> 2 & 7
        if how == _EXPORT_AS:
            return names[2]
        if how in (_WITHOUT_PREFIX, _UNDECORATED):
            name = re.sub(r"^[?@_]", "", names[0])
            return name.partition("@")[0] if how == _UNDECORATED else name
        return names[0] if how else None
