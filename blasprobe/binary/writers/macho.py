"""Objects and text stubs for 64-bit macOS."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from typing import NamedTuple

from blasprobe.binary.writers.ar import Entry


class _Machine(NamedTuple):
    name: str
    processor: tuple[int, int]  # its type and subtype
    oldest: int  # the first release of macOS that an object claims to suit
    jump: bytes
    branch: int  # the offset of that jump's relocation


MACHINES = {
    "x86_64": _Machine("x86_64", (0x1000007, 3), 0xA0900, bytes.fromhex("e900000000cccccc"), 1),
    "aarch64": _Machine("arm64", (0x100000C, 0), 0xB0000, bytes.fromhex("0000001400000000"), 0),
}
_HEADERS = 32 + (72 + 80) + 24 + 24 + 80
# To symbol 1: relative, of four bytes, external, and of the type that both machines call a branch.
_BRANCH = 1 | 1 << 24 | 2 << 25 | 1 << 27 | 2 << 28


def jump(machine: str, name: str, target: str) -> Entry:
    """A weak, private function that jumps to `target`, whatever its arguments."""
    kind = MACHINES[machine]
    first = f"\0_{name}\0".encode()
    strings = first + f"_{target}\0".encode()
    strings += bytes(-len(strings) % 8)
    size = len(kind.jump)
    relocation_at = _HEADERS + size
    symbols_at = relocation_at + 8
    contents = b"".join([
        struct.pack("<8I", 0xFEEDFACF, *kind.processor, 1, 4, _HEADERS - 32, 0x2000, 0),
        struct.pack("<2I16x4Q4I", 0x19, 72 + 80, 0, size, _HEADERS, size, 7, 7, 1, 0),  # segment
        struct.pack("<16s16s2Q", b"__text", b"__TEXT", 0, size),
        struct.pack("<5I12x", _HEADERS, 2, relocation_at, 1, 0x80000400),
        struct.pack("<6I", 0x32, 24, 1, kind.oldest, 0, 0),  # LC_BUILD_VERSION
        struct.pack("<6I", 2, 24, symbols_at, 2, symbols_at + 32, len(strings)),  # LC_SYMTAB
        struct.pack("<8I48x", 0xB, 80, 0, 0, 0, 1, 1, 1),  # LC_DYSYMTAB
        kind.jump,
        struct.pack("<2I", kind.branch, _BRANCH),
        struct.pack("<IBBHQ", 1, 0x1F, 1, 0x80, 0),
        struct.pack("<IBBHQ", len(first), 0x01, 0, 0, 0),
        strings,
    ])  # fmt: skip
    return Entry([name], contents)


def text_stub(machine: str, install_name: str, symbols: Iterable[str], comment: str) -> bytes:
    """A .tbd file, which a linker takes for a library with this install name and these symbols."""
    targets = f"targets: [ {MACHINES[machine].name}-macos ]"
    listed = ",\n".join(f"      {_quoted(f'_{symbol}')}" for symbol in symbols)
    lines = [
        "--- !tapi-tbd",
        f"# {comment}",
        "tbd-version: 4",
        targets,
        f"install-name: {_quoted(install_name)}",
        "compatibility-version: 0",  # the loader refuses a library that is older than this
        "exports:",
        f"  - {targets}",
        f"    symbols: [\n{listed} ]",
        "...\n",
    ]
    return "\n".join(lines).encode()


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
