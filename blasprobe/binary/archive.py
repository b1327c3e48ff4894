"""ar archives: GNU, BSD, thin, and COFF libraries. Members are decoded only when asked for."""

from __future__ import annotations

import functools
import re
import struct
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from blasprobe.binary import coff, macho
from blasprobe.binary.files import reading
from blasprobe.binary.records import Binary, Damaged, Data, Member
from blasprobe.binary.symbols import ELF_MAGIC, ElfMember
from blasprobe.core import refuse_shortage
from blasprobe.host.files import map_file

MAGIC, THIN_MAGIC = b"!<arch>\n", b"!<thin>\n"
_HEADER_SIZE = 60
_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
SLIM_LTO = "__gnu_lto_slim"
_LONG_NAME = re.compile(rb"/(\d+)")


class _Entry(NamedTuple):
    offset: int  # of the header, which is what an index refers to
    name: bytes
    start: int
    size: int

    @property
    def is_table(self) -> bool:
        return self.name in (b"/", b"//", b"/SYM64/") or self.name.startswith((b"__.SYMDEF", b"/<"))


class _Later(Mapping[str, str]):
    """A table that is made when it is first used."""

    def __init__(self, make: Callable[[], dict[str, str]]) -> None:
        self._table = functools.cache(make)

    def __getitem__(self, key: str) -> str:
        return self._table()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._table())

    def __len__(self) -> int:
        return len(self._table())


class Archive:
    def __init__(self, path: Path, data: Data) -> None:
        self._path, self._data = path, data
        self.is_thin = data[: len(THIN_MAGIC)] == THIN_MAGIC
        self._decoded: dict[int, Member] = {}
        self._tables: dict[bytes, _Entry] = {}
        self._index: dict[str, int] = {}
        for entry in self._entries():
            if not entry.is_table:
                break
            self._tables.setdefault(entry.name, entry)  # COFF repeats "/" in a form of its own

    def _entry(self, offset: int) -> _Entry:
        header = self._data[offset : offset + _HEADER_SIZE]
        if len(header) < _HEADER_SIZE:
            raise Damaged("it is truncated: a member starts past its end")
        if header[58:] != b"`\n" or not header[48:58].strip().isdigit():
            raise Damaged(f"the member at byte {offset} has no valid header")
        name, start, size = header[:16].rstrip(), offset + _HEADER_SIZE, int(header[48:58])
        if name.startswith(b"#1/") and name[3:].isdigit():  # BSD: the name leads the contents
            length = min(int(name[3:]), size)
            name = self._data[start : start + length].rstrip(b"\0")
            start, size = start + length, size - length
        entry = _Entry(offset, name, start, size)
        if self.is_thin and not entry.is_table:
            return entry._replace(size=0)
        if start + size > len(self._data):
            raise Damaged("it is truncated: a member runs past its end")
        return entry

    def _entries(self) -> Iterator[_Entry]:
        offset = len(MAGIC)
        while offset < len(self._data):
            entry = self._entry(offset)
            yield entry
            offset = (entry.start + entry.size + 1) & ~1

    def _objects(self) -> Iterator[_Entry]:
        return (entry for entry in self._entries() if not entry.is_table)

    def _stored(self, entry: _Entry) -> bytes:
        return self._data[entry.start : entry.start + entry.size]

    def _name(self, entry: _Entry) -> str:
        name = entry.name
        if (long := _LONG_NAME.match(name)) and (names := self._tables.get(b"//")):
            at = names.start + int(long[1])
            name = self._data[at : at + 4096].replace(b"\0", b"\n").partition(b"\n")[0]
        return name.removesuffix(b"/").decode(errors="surrogateescape")

    def _locate(self, entry: _Entry) -> tuple[Data, int, int]:
        if not self.is_thin:
            return self._data, entry.start, entry.size
        outside = self._path.parent / self._name(entry)
        try:
            data = map_file(outside)
        except (OSError, ValueError) as error:
            if isinstance(error, OSError):
                refuse_shortage(error, f"read {outside}")
            raise Damaged(
                f"it is a thin archive, and its member {outside} is unreadable"
            ) from error
        return data, 0, len(data)

    def _elf(self, entry: _Entry) -> ElfMember | None:
        data, start, size = self._locate(entry)
        return ElfMember(data, start, size) if data[start : start + 4] == ELF_MAGIC else None

    def _symbols(self, entry: _Entry) -> tuple[frozenset[str], frozenset[str]] | None:
        """What a member defines and refers to, or None if that cannot be read."""
        if view := self._elf(entry):
            return view.symbols()[:2]
        data, start, size = self._locate(entry)
        head = data[start : start + min(size, 20)]
        if head.startswith(macho.MAGICS):
            return macho.MachO(data, start, size).symbols()
        if coff.machine_of(head):
            member = coff.Coff(data[start : start + size])
            return None if member.is_bytecode else member.symbols()
        return None

    def _member(self, offset: int) -> Member:
        if offset not in self._decoded:
            entry = self._entry(offset)
            if symbols := self._symbols(entry):
                member = Member(self._name(entry), *symbols, SLIM_LTO in symbols[0])
            else:
                member = Member(self._name(entry), opaque=True)
            self._decoded[offset] = member
        return self._decoded[offset]

    def names(self) -> bytes | None:
        """The bytes of its index."""
        return next((self._stored(e) for name, e in self._tables.items() if name != b"//"), None)

    def _read_index(self) -> dict[str, int] | None:
        for name, entry in self._tables.items():
            if name in (b"/", b"/SYM64/"):
                return _gnu_index(self._stored(entry), "I" if name == b"/" else "Q")
            if name.startswith(b"__.SYMDEF"):
                return _bsd_index(self._stored(entry), "Q" if b"_64" in name else "I")
        return None

    def binary(self) -> Binary:
        index = self._read_index()
        obstacle = None
        if index is None:
            obstacle = "it has no symbol index (ranlib adds one)"
            index = {}
            for entry in self._objects():
                for symbol in self._member(entry.offset).defined:
                    index.setdefault(symbol, entry.offset)
        if not index:
            return Binary(self._path, "elf", "archive", "unknown", frozenset(), members=self)
        self._locate(self._entry(max(index.values())))  # a cut-off download ends before this one
        data, start, size = self._locate(self._entry(min(index.values())))
        head = data[start : start + min(size, 64)]
        self._index = index
        if head.startswith(ELF_MAGIC):
            machine = ElfMember(head).machine
            defined = index.keys()
            return Binary(
                self._path, "elf", "archive", machine, defined, link_obstacle=obstacle, members=self
            )
        if head.startswith(_BITCODE):
            return Binary(self._path, "bitcode", "archive", "unknown", index.keys(), members=self)
        if head.startswith(macho.MAGICS):
            self._index = {name.removeprefix("_"): offset for name, offset in index.items()}
            machine = macho.machine_of(head)
            return Binary(
                self._path, "mach-o", "archive", machine, self._index.keys(), members=self
            )
        if coff_machine := coff.machine_of(head):
            return self._coff_library(coff_machine)
        raise Damaged("its members are not object files")

    def _coff_library(self, machine: str) -> Binary:
        index = self._index
        imported = [offset for name, offset in index.items() if name.startswith(coff.IMPORT)]
        if 4 * len(imported) < len(index):  # an import library lists nearly every name twice
            self._index = {coff.plain(name, machine): offset for name, offset in index.items()}
            return Binary(self._path, "pe", "archive", machine, self._index.keys(), members=self)
        # A short import record names its DLL; GNU dlltool's objects share one "_iname" member.
        naming = [offset for name, offset in index.items() if name.endswith("_iname")]
        imported.sort()
        naming += imported[len(imported) // 2 :] + imported
        dll = next(filter(None, (self._coff(offset).dll() for offset in naming)), None)
        self._index = {
            coff.plain(name, machine): offset
            for name, offset in index.items()
            if not coff.is_bookkeeping(name)
        }
        defined, renames = frozenset(self._index), _Later(self._renames)
        return Binary(
            self._path, "pe", "import-library", machine, defined, soname=dll, renames=renames
        )

    def _coff(self, offset: int) -> coff.Coff:
        data, start, size = self._locate(self._entry(offset))
        return coff.Coff(data[start : start + size])

    def _renames(self) -> dict[str, str]:
        exports = {}
        with reading(self._path):
            for symbol, offset in self._index.items():
                member = self._coff(offset)
                export = member.export()
                if not export and (target := member.alias_target()):
                    is_listed = target in self._index
                    export = self._coff(self._index[target]).export() if is_listed else target
                if export and export != symbol:
                    exports[symbol] = export
        return exports

    def defining(self, symbol: str) -> Member | None:
        """The member that a linker would pull in for this symbol."""
        offset = self._index.get(symbol)
        return None if offset is None else self._member(offset)

    def undefined(self) -> set[str]:
        """What its members refer to, and none of them defines."""
        tables = filter(None, map(self._symbols, self._objects()))
        return {name for _, undefined in tables for name in undefined} - self._index.keys()

    def referencing(self, symbol: str) -> Iterator[Member]:
        needle = symbol.encode(errors="surrogateescape")
        for entry in self._objects():
            view = self._elf(entry)
            if needle + b"\0" in view.tables()[1] if view else needle in self._stored(entry):
                member = self._member(entry.offset)
                if symbol in member.undefined:
                    yield member

    def holding(self, pattern: re.Pattern[bytes]) -> Iterator[bytes]:
        """The bytes of each ELF member in which the pattern occurs."""
        for data, start, size in map(self._locate, self._objects()):
            if data[start : start + 4] == ELF_MAGIC and pattern.search(data, start, start + size):
                yield data[start : start + size]

    def contents(self, symbol: str) -> bytes:
        """The bytes of the member that defines this symbol."""
        data, start, size = self._locate(self._entry(self._index[symbol]))
        return data[start : start + size]


def _gnu_index(table: bytes, word: str) -> dict[str, int]:
    width = struct.calcsize(word)
    count = int.from_bytes(table[:width], "big")
    if (count + 1) * width > len(table):
        raise Damaged("its symbol index is longer than its own member")
    offsets = struct.unpack_from(f">{count}{word}", table, width)
    names = table[(count + 1) * width :].decode("latin-1").split("\0", count)[:count]
    # Reversed, so that the first definition of a name wins, as it does for the linker.
    return dict(zip(reversed(names), reversed(offsets), strict=True))


def _bsd_index(table: bytes, word: str) -> dict[str, int]:
    width = struct.calcsize(word)
    size = int.from_bytes(table[:width], "little")
    if size + 2 * width > len(table):
        raise Damaged("its symbol index is longer than its own member")
    names = table[size + 2 * width :].decode("latin-1")
    pairs = list(struct.iter_unpack(f"<2{word}", table[width : width + size]))
    return {names[at : names.index("\0", at)]: offset for at, offset in reversed(pairs)}
