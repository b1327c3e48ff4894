"""Objects and import records for 64-bit Windows, as the PE specification describes them."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from blasprobe.binary.writers.ar import Entry


class _Machine(NamedTuple):
    number: int
    jump: bytes
    branch: tuple[int, int]  # the offset and type of that jump's relocation
    address: int  # the type of relocation for a whole address
    relative: int  # and for one relative to the image


MACHINES = {
    "x86_64": _Machine(0x8664, bytes.fromhex("e900000000"), (1, 4), 1, 3),
    "aarch64": _Machine(0xAA64, bytes.fromhex("00000014"), (0, 3), 14, 2),
}
_HEADER = struct.Struct("<HHIIIHH")
_SYMBOL = struct.Struct("<8sIhHBB")
_CODE, _CONSTANTS, _TABLE = 0x60000020, 0x40000040, 0xC0000040
_EXTERNAL, _STATIC, _SECTION = 2, 3, 104
_FUNCTION = 0x20
_BY_NAME, _UP_TO_AT_SIGN = 1, 3


class _Section(NamedTuple):
    name: str
    flags: int
    alignment: int
    contents: bytes
    relocations: Sequence[tuple[int, int, int]] = ()  # offset, symbol, type


class _Symbol(NamedTuple):
    name: str
    section: int = 0  # counted from 1; 0 if it is undefined
    storage: int = _EXTERNAL
    type: int = 0


def jump(machine: str, name: str, target: str) -> Entry:
    """A function that jumps to `target`. It has a pointer too, for callers that say dllimport."""
    kind = MACHINES[machine]
    offset, branch = kind.branch
    sections = [
        _Section(".text", _CODE, 4, kind.jump, [(offset, 2, branch)]),
        _Section(".rdata", _CONSTANTS, 8, bytes(8), [(0, 0, kind.address)]),
    ]
    symbols = [
        _Symbol(name, 1, type=_FUNCTION),
        _Symbol(f"__imp_{name}", 2),
        _Symbol(target, type=_FUNCTION),
    ]
    return _entry(machine, sections, symbols)


def second_name(export: str) -> str:
    """A symbol that `imports` binds to this export, and that leaves the export's own name free."""
    return f"{export}@blasprobe"


def unexported(name: str) -> str:
    """A name that GNU ld and lld both pass over when a DLL exports all that it has."""
    return f"blasprobe_{name}_iname"


def imports(
    machine: str,
    dll: str,
    number: int,
    symbols: Iterable[str],
    variables: Set[str] = frozenset(),
    alike: bool = False,
    label: str = "",
) -> Iterator[Entry]:
    """The members of an import library for one DLL. Each DLL in an archive needs its own `number`.

    GNU ld orders a DLL's tables by the names of these members. Microsoft's are all `alike`, which
    older releases of ld misread in an archive that holds anything else.

    GNU ld breaks a table whose records lie in two archives. It goes by the name in the records, so
    a `label` there gives this archive a table of its own. Other linkers take that for the DLL's.
    """
    label = label or dll
    first, member, last = (f"{number}.dll" if alike else f"{number}-{part}.o" for part in "abc")
    row, *ends = _tables(machine, dll, label)
    yield from (row._replace(name=first), *(entry._replace(name=last) for entry in ends))
    for symbol in symbols:
        is_variable = symbol in variables
        naming = _UP_TO_AT_SIGN if symbol.endswith(second_name("")) else _BY_NAME
        names = f"{symbol}\0{label}\0".encode()
        fields = (MACHINES[machine].number, 0, len(names), 0, naming << 2 | is_variable)
        record = struct.pack("<4H2I2H", 0, 0xFFFF, 0, *fields) + names
        yield Entry([f"__imp_{symbol}", *(() if is_variable else [symbol])], record, member)


def _tables(machine: str, dll: str, label: str) -> Iterator[Entry]:
    """The DLL's row in a program's import table, the end of that table, and the ends of its own."""
    stem = label.rpartition(".")[0] or label
    last_row, last_entry = "__NULL_IMPORT_DESCRIPTOR", f"\x7f{stem}_NULL_THUNK_DATA"
    relative = MACHINES[machine].relative
    fields = [(12, 2, relative), (0, 3, relative), (16, 4, relative)]  # name, look-ups, addresses
    name = f"{dll}\0".encode()
    yield _entry(
        machine,
        [
            _Section(".idata$2", _TABLE, 4, bytes(20), fields),
            _Section(".idata$6", _TABLE, 2, name + bytes(len(name) % 2)),
        ],
        [
            _Symbol(f"__IMPORT_DESCRIPTOR_{stem}", 1),
            _Symbol(".idata$2", 1, _SECTION),
            _Symbol(".idata$6", 2, _STATIC),
            _Symbol(".idata$4", 0, _SECTION),
            _Symbol(".idata$5", 0, _SECTION),
            _Symbol(last_row),
            _Symbol(last_entry),
        ],
    )
    yield _entry(machine, [_Section(".idata$3", _TABLE, 4, bytes(20))], [_Symbol(last_row, 1)])
    ends = [_Section(table, _TABLE, 8, bytes(8)) for table in (".idata$5", ".idata$4")]
    yield _entry(machine, ends, [_Symbol(last_entry, 1)])


def _entry(machine: str, sections: Sequence[_Section], symbols: Sequence[_Symbol]) -> Entry:
    start, body, table = _HEADER.size + 40 * len(sections), b"", b""
    for name, flags, alignment, contents, relocations in sections:
        at = start + len(body)
        places = (len(contents), at, at + len(contents) if relocations else 0)
        flags |= alignment.bit_length() << 20
        table += struct.pack("<8s8x3I4xH2xI", name.encode(), *places, len(relocations), flags)
        body += contents + b"".join(struct.pack("<IIH", *row) for row in relocations)
    rows, strings = b"", b""
    for symbol in symbols:
        rows += _SYMBOL.pack(
            _name_field(symbol.name, 4 + len(strings)),
            *(0, symbol.section, symbol.type, symbol.storage, 0),
        )
        strings += f"{symbol.name}\0".encode()
    header = _HEADER.pack(
        MACHINES[machine].number, len(sections), 0, start + len(body), len(symbols), 0, 0
    )
    defined = [s.name for s in symbols if s.section and s.storage == _EXTERNAL]
    size = struct.pack("<I", 4 + len(strings))
    return Entry(defined, b"".join([header, table, body, rows, size, strings]))


def _name_field(name: str, offset: int) -> bytes:
    """The name itself if it fits, or else its offset among the strings."""
    return name.encode() if len(name.encode()) <= 8 else struct.pack("<4xI", offset)


def renamed(code: bytes, names: Mapping[str, str]) -> bytes:
    """An object, with new names for these symbols."""
    _, _, _, at, count, _, _ = _HEADER.unpack_from(code)
    end = at + count * _SYMBOL.size
    head = bytearray(code[:end])
    strings = code[end + 4 : end + int.from_bytes(code[end : end + 4], "little")]
    while at < end:
        field, *_, extra_rows = _SYMBOL.unpack_from(code, at)
        stored = field if any(field[:4]) else strings[int.from_bytes(field[4:], "little") - 4 :]
        if new := names.get(stored.partition(b"\0")[0].decode("latin-1")):
            head[at : at + 8] = struct.pack("<4xI", 4 + len(strings))
            strings += f"{new}\0".encode()
        at += _SYMBOL.size * (1 + extra_rows)
    return bytes(head) + struct.pack("<I", 4 + len(strings)) + strings
