"""Tiny libraries and objects for 64-bit little-endian ELF."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from blasprobe.binary.symbols import ELF_MAGIC, MACHINES

_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_IDENT = ELF_MAGIC + b"\2\1\1"
_SEGMENT = struct.Struct("<IIQQQQQQ")
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_MACHINE_NUMBERS = {name: number for number, name in MACHINES.items()}


class _Jump(NamedTuple):
    code: bytes
    relocation: tuple[int, int, int]  # offset, type, addend
    protection: int  # the GNU property that says the code suits branch protection


# endbr64; jmp through the GOT (R_X86_64_GOTPCRELX), which costs what a PLT entry does; and
# bti c; b (R_AARCH64_JUMP26).
JUMPS = {
    "x86_64": _Jump(bytes.fromhex("f30f1efa ff2500000000"), (6, 41, -4), 0xC0000002),
    "aarch64": _Jump(bytes.fromhex("5f2403d5 00000014"), (4, 282, 0), 0xC0000000),
}


class _StringWriter(bytearray):
    def add(self, text: str) -> int:
        start = len(self)
        self += os.fsencode(text) + b"\0"
        return start


def anchor_library(like: bytes, needed: Iterable[str], rpath: Sequence[str]) -> bytes:
    """A library with no code that loads `needed` together, as a program linked to them would.

    `like` is the ELF header of a library for the same machine.
    """
    strings = _StringWriter(b"\0")
    dynamic = [(1, strings.add(name)) for name in needed]  # DT_NEEDED
    if rpath:
        dynamic.append((15, strings.add(":".join(rpath))))  # DT_RPATH
    hash_at = _HEADER.size + 3 * _SEGMENT.size
    empty_hash = struct.pack("<4I", 1, 1, 0, 0)
    symbols_at = hash_at + len(empty_hash)
    dynamic_at = symbols_at + _SYMBOL.size
    dynamic_size = 16 * (len(dynamic) + 6)
    strings_at = dynamic_at + dynamic_size
    dynamic += [
        (4, hash_at),
        (5, strings_at),
        (6, symbols_at),
        (10, len(strings)),
        (11, 24),
        (0, 0),
    ]
    size = strings_at + len(strings)
    _, _, machine, _, _, _, _, flags, *_ = _HEADER.unpack_from(like)
    return b"".join([
        _HEADER.pack(_IDENT, 3, machine, 1, 0, 64, 0, flags, 64, _SEGMENT.size, 3, 64, 0, 0),
        _SEGMENT.pack(1, 6, 0, 0, 0, size, size, 1 << 16),  # PT_LOAD
        _SEGMENT.pack(2, 6, dynamic_at, dynamic_at, dynamic_at, dynamic_size, dynamic_size, 8),
        _SEGMENT.pack(0x6474E551, 6, 0, 0, 0, 0, 0, 16),  # PT_GNU_STACK: not executable
        empty_hash,
        bytes(_SYMBOL.size),
        *(struct.pack("<QQ", *entry) for entry in dynamic),
        strings,
    ])  # fmt: skip


def jump_object(machine: str, name: str, target: str) -> bytes:
    """An object whose weak, hidden function `name` jumps to `target`, whatever its arguments."""
    jump = JUMPS[machine]
    strings = _StringWriter(b"\0")
    symbols = (
        bytes(_SYMBOL.size)
        + _SYMBOL.pack(strings.add(name), 0x22, 2, 1, 0, len(jump.code))
        + _SYMBOL.pack(strings.add(target), 0x10, 0, 0, 0, 0)
    )
    offset, kind, addend = jump.relocation
    note = struct.pack("<3I4s4I", 4, 16, 5, b"GNU", jump.protection, 4, 3, 0)
    sections = [  # name, type, flags, link, info, entry size, contents
        (strings.add(".text"), 1, 6, 0, 0, 0, jump.code),
        (strings.add(".rela.text"), 4, 64, 3, 1, 24, struct.pack("<QIIq", offset, kind, 2, addend)),
        (strings.add(".symtab"), 2, 0, 6, 1, _SYMBOL.size, symbols),
        (strings.add(".note.GNU-stack"), 1, 0, 0, 0, 0, b""),
        (strings.add(".note.gnu.property"), 7, 2, 0, 0, 0, note),
        (strings.add(".strtab"), 3, 0, 0, 0, 0, bytes(strings)),
    ]
    body, table = b"", bytes(_SECTION.size)
    for title, kind, flags, link, info, entry_size, contents in sections:
        at = _HEADER.size + len(body)
        table += _SECTION.pack(title, kind, flags, 0, at, len(contents), link, info, 8, entry_size)
        body += contents + bytes(-len(contents) % 8)
    number, table_at = _MACHINE_NUMBERS[machine], _HEADER.size + len(body)
    return _HEADER.pack(_IDENT, 1, number, 1, 0, 0, table_at, 0, 64, 0, 0, 64, 7, 6) + body + table
