"""macOS programs, libraries and objects, alone or as the slices of a universal file."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from pathlib import Path

from blasprobe.binary.records import Binary, Damaged, Data, Kind, Section

MAGICS = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xfe\xed\xfa\xcf", b"\xfe\xed\xfa\xce")
UNIVERSAL_MAGICS = (b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")
_MACHINES = {
    7: "i386", 12: "arm", 18: "ppc", 0x1000007: "x86_64", 0x100000C: "aarch64", 0x1000012: "ppc64"
}  # fmt: skip
_KINDS: dict[int, Kind] = {1: "object", 2: "executable", 6: "shared", 8: "shared", 9: "shared"}
_MOST_SLICES = 20  # Java's classes share the magic, and have a larger number there
_TWO_LEVEL = 0x80
# Load commands, without the bit that says whether dyld must know them.
_SEGMENT, _SYMTAB, _DYSYMTAB, _ID, _SEGMENT_64, _RPATH = 0x1, 0x2, 0xB, 0xD, 0x19, 0x1C
_LOAD, _WEAK, _REEXPORT, _LAZY, _UPWARD = 0xC, 0x18, 0x1F, 0x20, 0x23
_DYLD_INFO, _EXPORTS_TRIE = 0x22, 0x33
_BUILD_VERSION = 0x32
_NO_FALLBACKS = 14 << 16  # from this SDK on, dyld tries no folders of its own
_USE_MARKER, _USE_WEAK, _USE_REEXPORT = 0x1A741800, 1, 2  # a newer form of _LOAD
_N_EXT, _N_TYPE, _N_STAB, _N_WEAK_REF = 0x01, 0x0E, 0xE0, 0x40
_EXPORT_REEXPORT = 0x08
_HOLDS_CODE, _ZERO_FILLS = 0x80000400, (0x1, 0xC, 0x12)


def universal_slices(data: Data) -> dict[str, tuple[int, int]]:
    """The offset and the size of the first slice for each machine."""
    count = int.from_bytes(data[4:8], "big")
    if not 0 < count < _MOST_SLICES:
        raise Damaged("it is not a library, a program or an object")
    row = struct.Struct(">I4xII4x" if data[:4] == UNIVERSAL_MAGICS[0] else ">I4xQQ8x")
    slices: dict[str, tuple[int, int]] = {}
    for position in range(count):
        processor, offset, size = row.unpack_from(data, 8 + position * row.size)
        if offset + size > len(data):
            raise Damaged("it is truncated: a slice runs past its end")
        slices.setdefault(_MACHINES.get(processor, "unknown"), (offset, size))
    return slices


def machine_of(head: bytes) -> str:
    order = "<" if head[:4] in MAGICS[:2] else ">"
    return _MACHINES.get(struct.unpack_from(f"{order}I", head, 4)[0], "unknown")


class MachO:
    def __init__(self, data: Data, start: int = 0, size: int | None = None) -> None:
        self._data, self._start = data, start
        self._size = len(data) - start if size is None else size
        head = self._read(0, 28)
        if head[:4] not in MAGICS:
            raise Damaged("one of its slices is not a Mach-O file")
        self._order = "<" if head[:4] in MAGICS[:2] else ">"
        self._is_wide = b"\xcf" in head[:4]
        self.machine = machine_of(head)
        self._type, count, length, self._flags = self._fields("4I", head, 12)
        table, at = self._read(32 if self._is_wide else 28, length), 0
        self._commands: list[tuple[int, bytes]] = []
        for _ in range(count):
            kind, size = self._fields("2I", table, at)
            if not 8 <= size <= length - at:
                raise Damaged("one of its load commands has an impossible size")
            self._commands.append((kind & 0x7FFFFFFF, table[at : at + size]))
            at += size

    def _fields(self, shape: str, data: bytes, at: int = 8) -> tuple[int, ...]:
        return struct.unpack_from(self._order + shape, data, at)

    def _read(self, offset: int, size: int) -> bytes:
        if offset + size > self._size:
            raise Damaged("it is truncated: a table runs past its end")
        return self._data[self._start + offset : self._start + offset + size]

    def _all(self, *kinds: int) -> list[bytes]:
        return [body for kind, body in self._commands if kind in kinds]

    def _path(self, body: bytes) -> str:
        text = body[self._fields("I", body)[0] :].partition(b"\0")[0]
        return text.decode(errors="surrogateescape")

    def _libraries(self) -> Iterator[tuple[str, int]]:
        """Each library in the order of the ordinals, and the command that tells its role."""
        for kind, body in self._commands:
            if kind in (_LOAD, _WEAK, _REEXPORT, _LAZY, _UPWARD):
                role = kind
                if self._fields("2I", body) == (28, _USE_MARKER):
                    (use,) = self._fields("I", body, 24)
                    role = _WEAK if use & _USE_WEAK else _REEXPORT if use & _USE_REEXPORT else kind
                yield self._path(body), role

    def _externals(self) -> Iterator[tuple[str, bool, int]]:
        """Each global symbol, whether it is defined, and its description."""
        row = struct.Struct(self._order + ("IBxHQ" if self._is_wide else "IBxHI"))
        for body in self._all(_SYMTAB)[:1]:
            start, count, *strings = self._fields("4I", body)
            locals_ = next((self._fields("2I", each) for each in self._all(_DYSYMTAB)), (0, 0))
            skipped = min(locals_[1], count) if locals_[0] == 0 else 0
            table = self._read(start + skipped * row.size, (count - skipped) * row.size)
            names = self._read(*strings).decode("latin-1")
            for at, flags, description, value in row.iter_unpack(table):
                if flags & _N_EXT and not flags & _N_STAB:
                    name = names[at : names.index("\0", at)].removeprefix("_")
                    yield name, bool(flags & _N_TYPE or value), description

    def symbols(self) -> tuple[frozenset[str], frozenset[str]]:
        """What an object defines, and what it refers to."""
        found = list(self._externals())
        return (
            frozenset(name for name, is_defined, _ in found if is_defined),
            frozenset(name for name, is_defined, _ in found if not is_defined),
        )

    def _trie(self) -> bytes:
        places = [self._fields("2I", body) for body in self._all(_EXPORTS_TRIE)]
        places += (self._fields("2I", body, 40) for body in self._all(_DYLD_INFO))
        return self._read(*places[0]) if places else b""

    def names(self) -> list[str]:
        """The names of its exports, its imports and its libraries."""
        found = list(self._externals())
        names = [*(name for name, _, _ in found), *(name for name, _ in self._libraries())]
        is_stripped = sum(is_defined for _, is_defined, _ in found) < 2  # but for the header
        return [*names, *_exported(self._trie())] if is_stripped else names

    def contained_functions(self) -> set[str] | None:
        """Its C and Fortran names, exported or not. None once the others are stripped."""
        row = struct.Struct(self._order + ("IB11x" if self._is_wide else "IB7x"))
        for body in self._all(_SYMTAB)[:1]:
            start, count, *strings = self._fields("4I", body)
            rows = row.iter_unpack(self._read(start, count * row.size))
            own = [(at, flags) for at, flags in rows if flags & (_N_STAB | _N_TYPE) == _N_TYPE]
            if any(not flags & _N_EXT for _, flags in own):
                names = self._read(*strings).decode("latin-1")
                return {names[at + 1 : names.index("\0", at)] for at, _ in own}
        return None

    def _sections(self) -> Iterator[tuple[bytes, Section, int]]:
        """The name, the place and the flags of each section that has contents."""
        word = "Q" if self._is_wide else "I"
        segment = struct.Struct(f"{self._order}24x4{word}16x")
        section = struct.Struct(f"{self._order}16s16x2{word}I12xI{12 if self._is_wide else 8}x")
        for body in self._all(_SEGMENT_64 if self._is_wide else _SEGMENT):
            _, _, offset, size = segment.unpack_from(body)
            if offset + size > self._size:
                raise Damaged("it is truncated: a segment runs past its end")
            for name, address, size, offset, flags in section.iter_unpack(body[segment.size :]):
                if offset and flags & 0xFF not in _ZERO_FILLS:
                    yield name.rstrip(b"\0"), Section(address, self._start + offset, size), flags

    def sections(self) -> dict[str, Section]:
        """Its code and its strings, under the names that the other formats give them."""
        names = {b"__text": ".text", b"__cstring": ".rodata"}
        return {names[name]: place for name, place, _ in self._sections() if name in names}

    def binary(self, path: Path) -> Binary:
        if self._type not in _KINDS:
            raise Damaged("it is a Mach-O file, but not a library, a program or an object")
        libraries = list(self._libraries())
        by_ordinal = {at: name for at, (name, _) in enumerate(libraries, 1)}
        found = list(self._externals())
        references = {name: description for name, defined, description in found if not defined}
        weak = frozenset(name for name in references if references[name] & _N_WEAK_REF)
        exports = _exported(self._trie()) or {name: None for name, defined, _ in found if defined}
        return Binary(
            path,
            "mach-o",
            _KINDS[self._type],
            self.machine,
            frozenset(exports),
            frozenset(references) - weak,
            weak,
            needed=tuple(dict.fromkeys(by_ordinal.values())),
            soname=next(map(self._path, self._all(_ID)), None),
            rpath=tuple(map(self._path, self._all(_RPATH))),
            skips_default_folders=any(
                self._fields("I", body, 16)[0] >= _NO_FALLBACKS
                for body in self._all(_BUILD_VERSION)
            ),
            imports={
                name: by_ordinal[description >> 8]
                for name, description in references.items()
                if self._flags & _TWO_LEVEL and description >> 8 in by_ordinal
            },
            forwards={
                name: (by_ordinal[source[0]], source[1] or name)
                for name, source in exports.items()
                if source
            },
            reexports=tuple(name for name, role in libraries if role == _REEXPORT),
            weak_needs=frozenset(name for name, role in libraries if role == _WEAK),
            delayed_needs=frozenset(name for name, role in libraries if role == _LAZY),
            constants=tuple(
                (place.offset, place.size)
                for _, place, flags in self._sections()
                if not flags & _HOLDS_CODE
            ),
        )


def _exported(trie: bytes) -> dict[str, tuple[int, str] | None]:
    """The names in dyld's export trie. One from another library has its ordinal and name there."""
    text = trie.decode("latin-1")

    def number(at: int) -> tuple[int, int]:
        value = 0
        for shift in range(0, 70, 7):
            byte, at = trie[at], at + 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value, at
        raise Damaged("its export table is cut short")

    names: dict[str, tuple[int, str] | None] = {}
    visited: set[int] = set()
    pending = [(0, "")] if trie else []
    while pending:
        node, name = pending.pop()
        if node in visited:
            raise Damaged("its export table has a loop")
        visited.add(node)
        size, at = number(node)
        if size:
            source = None
            if trie[at] & _EXPORT_REEXPORT:
                ordinal, start = number(number(at)[1])
                source = ordinal, text[start : text.index("\0", start)].removeprefix("_")
            names[name.removeprefix("_")] = source
        edges, at = trie[at + size], at + size + 1
        for _ in range(edges):
            end = text.index("\0", at)
            label = text[at:end]
            child, at = number(end + 1)
            pending.append((child, name + label))
    return names
