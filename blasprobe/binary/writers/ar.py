"""Archives with an index of their symbols."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Sequence
from typing import NamedTuple

from blasprobe.binary.archive import MAGIC


class Entry(NamedTuple):
    """One object in an archive."""

    symbols: Sequence[str]  # those that it defines
    contents: bytes
    name: str = ""  # of at most 15 characters, where a linker reads it


def gnu_archive(entries: Sequence[Entry], comment: str) -> bytes:
    """The form that the linkers of Linux and Windows take, with `comment` near its start."""

    def member(name: str, contents: bytes) -> bytes:
        return _header(name, len(contents)) + contents + b"\n" * (len(contents) % 2)

    members = [member(f"{e.name or f'{i}.o'}/", e.contents) for i, e in enumerate(entries)]
    listed = _listed(entries, comment)
    names = "".join(f"{name}\0" for _, name in listed).encode()
    starts = _starts(member("/", bytes(4 + 4 * len(listed)) + names), members)
    index = struct.pack(f">{len(listed) + 1}I", len(listed), *(starts[i] for i, _ in listed))
    return b"".join([MAGIC, member("/", index + names), *members])


def bsd_archive(entries: Sequence[Entry], comment: str) -> bytes:
    """The form that Apple's linker takes: each name leads its contents, which are aligned."""

    def member(name: str, contents: bytes) -> bytes:
        stored = name.encode().ljust(20, b"\0") + contents + bytes(-len(contents) % 8)
        return _header("#1/20", len(stored)) + stored

    members = [member(f"{i}.o", entry.contents) for i, entry in enumerate(entries)]
    listed = _listed(entries, comment)
    texts = [f"_{name}\0".encode() for _, name in listed]
    names = b"".join(texts)
    names += bytes(-len(names) % 8)

    def index(starts: Sequence[int]) -> bytes:
        offsets = itertools.accumulate(map(len, texts), initial=0)
        rows = (struct.pack("<2I", at, starts[i]) for at, (i, _) in zip(offsets, listed))  # noqa: B905
        sizes = [struct.pack("<I", size) for size in (8 * len(listed), len(names))]
        return member("__.SYMDEF", b"".join([sizes[0], *rows, sizes[1], names]))

    return b"".join([MAGIC, index(_starts(index([0] * len(members)), members)), *members])


def _header(name: str, size: int) -> bytes:
    return f"{name:<16}{0:<12}{0:<6}{0:<6}{644:<8}{size:<10}`\n".encode()


def _listed(entries: Sequence[Entry], comment: str) -> list[tuple[int, str]]:
    """The comment is the index's first symbol: a member that is no object upsets some linkers."""
    return [(0, comment), *((i, name) for i, e in enumerate(entries) for name in e.symbols)]


def _starts(index: bytes, members: Sequence[bytes]) -> list[int]:
    return list(itertools.accumulate(map(len, members), initial=len(MAGIC) + len(index)))
