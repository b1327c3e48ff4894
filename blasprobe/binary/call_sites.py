"""Where a linked file's machine code calls the functions that it imports."""

from __future__ import annotations

import functools
import re
import struct
from collections.abc import Callable, Iterator, Mapping, Set

from blasprobe.binary.files import reading
from blasprobe.binary.macho import MachO
from blasprobe.binary.reader import image_of, sections_of
from blasprobe.binary.records import Binary
from blasprobe.host.files import map_file

# call or jmp, to a place or through a slot. A false match would have to hit a stub exactly.
_X86_BRANCH = re.compile(rb"[\xe8\xe9]|\xff[\x15\x25]")
_X86_STUB = re.compile(rb"(?:\xf3\x0f\x1e\xfa)?(?:\x41\xbb....)?\xf2?(\xe9|\xff\x25)", re.DOTALL)
_ARM_LANDING_PAD = 0xD503245F  # bti c
_STUB_BYTES = 24
_DEEPEST_JUMP = 2  # a link may put a stub of its own in front of the PLT's

_Branch = tuple[int, bool]  # an address, and whether it is a slot that holds the target


def call_sites(binary: Binary, symbols: Set[str]) -> dict[int, str]:
    """The address of each call to one of these. Empty for a machine whose code is not known."""
    sections = sections_of(binary)
    if binary.machine not in _MACHINES or ".text" not in sections:
        return {}
    branches, first_jump = _MACHINES[binary.machine]
    with image_of(binary) as image:
        filled = {} if isinstance(image, MachO) else image.slots()
    slots = {address: name for address, name in filled.items() if name in symbols}
    code = [s for name, s in sections.items() if name.startswith((".text", ".plt"))]
    with reading(binary.path):
        data = map_file(binary.path)

        @functools.cache
        def reached(address: int, is_slot: bool, depth: int = 0) -> str | None:
            if is_slot:
                return slots.get(address)
            for start, offset, size in code if depth < _DEEPEST_JUMP else ():
                if start <= address < start + size:
                    at = offset + address - start
                    jump = first_jump(data[at : at + _STUB_BYTES], address)
                    return jump and reached(*jump, depth + 1)
            return None

        start, offset, size = sections[".text"]
        found = branches(data[offset : offset + size], start)
        return {site: name for site, target in found if (name := reached(*target))}


def _x86_target(code: bytes, opcode: re.Match[bytes], start: int) -> _Branch:
    end = opcode.end() + 4
    distance = int.from_bytes(code[end - 4 : end], "little", signed=True)
    return start + end + distance, code[end - 5] not in (0xE8, 0xE9)


def _x86_branches(code: bytes, start: int) -> Iterator[tuple[int, _Branch]]:
    for opcode in _X86_BRANCH.finditer(code, 0, len(code) - 4):
        if code[opcode.end() + 3] in (0, 0xFF) or len(code) >> 24:  # the distance is plausible
            yield start + opcode.start(), _x86_target(code, opcode, start)


def _x86_first_jump(code: bytes, start: int) -> _Branch | None:
    opcode = _X86_STUB.match(code, 0, len(code) - 4)
    return _x86_target(code, opcode, start) if opcode else None


def _signed(value: int, bits: int) -> int:
    return (value & (1 << bits) - 1) - (value & 1 << bits - 1) * 2


def _words(code: bytes) -> list[int]:
    return [word for (word,) in struct.iter_unpack("<I", code[: len(code) & ~3])]


def _arm_branches(code: bytes, start: int) -> Iterator[tuple[int, _Branch]]:
    for index, word in enumerate(_words(code)):
        if word >> 26 & 0x1F == 5:  # b or bl
            yield start + 4 * index, (start + 4 * (index + _signed(word, 26)), False)


def _arm_first_jump(code: bytes, start: int) -> _Branch | None:
    first, second, third, *_ = (*_words(code), 0, 0, 0)
    if first == _ARM_LANDING_PAD:
        first, second, start = second, third, start + 4
    if first >> 26 == 5:  # b
        return start + 4 * _signed(first, 26), False
    if first & 0x9F000000 == 0x90000000 and second >> 22 == 0x3E5:  # adrp, and then ldr
        pages = _signed(first >> 5, 19) << 2 | first >> 29 & 3
        return (start & ~0xFFF) + (pages << 12) + 8 * (second >> 10 & 0xFFF), True
    return None


_Branches = Callable[[bytes, int], Iterator[tuple[int, _Branch]]]
_MACHINES: Mapping[str, tuple[_Branches, Callable[[bytes, int], _Branch | None]]] = {
    "x86_64": (_x86_branches, _x86_first_jump),
    "aarch64": (_arm_branches, _arm_first_jump),
}
