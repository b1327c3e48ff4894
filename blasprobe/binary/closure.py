"""What a static link pulls out of archives, and what it leaves undefined."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from blasprobe.binary.files import reading
from blasprobe.binary.records import Binary, Member


@dataclass
class Closure:
    undefined: dict[str, str] = field(default_factory=dict)  # symbol -> a member that needs it
    referenced: set[str] = field(default_factory=set)  # by the members that were pulled in
    members: int = 0
    cyclic: bool = False  # some archive needs one before it, so they must be grouped
    opaque: bool = False  # some member's needs could not be read


def close_over(archives: Sequence[Binary], roots: Iterable[str]) -> Closure:
    """Pull members through the indexes as a linker does, starting from `roots`."""
    closure = Closure()
    settled: set[str] = set()
    pending = [(root, "", 0) for root in sorted(roots, reverse=True)]
    with reading(archives[0].path):
        while pending:
            symbol, user, position = pending.pop()
            if symbol in settled:
                continue
            settled.add(symbol)
            found = _provider(archives, symbol, position)
            if found is None:
                closure.undefined[symbol] = user
                continue
            source, member = found
            closure.members += 1
            closure.cyclic |= source < position
            closure.opaque |= member.opaque
            closure.referenced |= member.undefined
            settled |= member.defined
            if needs := member.undefined - settled:
                pending += [(need, member.name, source) for need in sorted(needs)]
    return closure


def _provider(archives: Sequence[Binary], symbol: str, start: int) -> tuple[int, Member] | None:
    for step in range(len(archives)):
        position = (start + step) % len(archives)
        members = archives[position].members
        if members and (member := members.defining(symbol)):
            return position, member
    return None
