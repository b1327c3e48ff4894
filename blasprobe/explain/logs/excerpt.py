"""A log of any size, as clean text of a bounded size."""

from __future__ import annotations

import codecs
import collections
import functools
import itertools
import re
from collections.abc import Iterator
from typing import IO

from blasprobe.core import BadInput, Code
from blasprobe.explain import subjects
from blasprobe.explain.logs import patterns

_BLOCK = 1 << 17  # bytes
_EACH_END = 2  # blocks for each message, from the start and from the end
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)")
_TIME = r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_STAMPS = re.compile(
    rf"""^(?:
        (?:[^\t\n]+\t[^\t\n]+\t\ufeff?)?{_TIME}(?:\ [0-9a-f]{{2}}[OE]\+?)?  # GitHub, GitLab
        |\[{_TIME}\]
        |\#\d+\ \d+\.\d+  # Docker
        |\[\ *\d+s\]  # the Open Build Service
        |\ *\d+(?::\d+)?>  # MSBuild's number for a project
    )\ ?""",
    re.MULTILINE | re.VERBOSE,
)


def excerpt(stream: IO[bytes], name: str, whole: int) -> str:
    """The log without colour codes, time stamps and carriage returns.

    After its first `whole` bytes, only what surrounds a message is kept.
    """
    blocks = _blocks(stream, name)
    head = list(itertools.islice(blocks, whole // _BLOCK))
    return _STAMPS.sub("", "".join([*head, *_around_messages(blocks)]))


def _encoding_of(head: bytes) -> str:
    """PowerShell writes UTF-16, and MSVC's tools may do so without a byte order mark."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-16-le" if re.match(rb"([\t-~]\0){16}", head) else "utf-8-sig"


def _blocks(stream: IO[bytes], name: str) -> Iterator[str]:
    chunks = iter(lambda: stream.read(_BLOCK) + stream.readline(_BLOCK), b"")
    first = next(chunks, b"")
    blocks = codecs.iterdecode(itertools.chain([first], chunks), _encoding_of(first), "replace")
    for number, block in enumerate(blocks):
        if number == 0 and "\0" in block[:64]:
            raise BadInput(
                Code.NOT_A_LOG,
                f"{name} is not text in UTF-8 or UTF-16",
                fix="unpack or convert it first; for a library or a program, use blasprobe inspect",
            )
        block = block.replace("\0", "").replace("\xa0", " ")  # as in text from a web page
        block = _ESCAPES.sub("", block) if "\x1b" in block else block
        yield block.replace("\r\n", "\n").replace("\r", "\n") if "\r" in block else block


def _around_messages(blocks: Iterator[str]) -> list[str]:
    """The first and last blocks with each message, each after the one that may hold its command."""
    first: dict[object, list[dict[int, str]]] = collections.defaultdict(list)
    last: dict[object, collections.deque[dict[int, str]]] = collections.defaultdict(
        functools.partial(collections.deque, maxlen=_EACH_END)
    )
    pair: dict[int, str] = {}
    for number, block in enumerate(blocks):
        pair = {number - 1: pair.get(number - 1, ""), number: block}
        for key in _messages_in(block):
            (first if len(first[key]) < _EACH_END else last)[key].append(pair)
    pairs = itertools.chain(*first.values(), *last.values(), [pair])
    kept = {number: block for each in pairs for number, block in each.items()}
    return [kept[number] for number in sorted(kept)]


def _messages_in(block: str) -> Iterator[tuple[str, bool]]:
    """The hints in a block. Those beside a word of BLAS count apart, so none crowds them out."""
    present = [hint for hint in patterns.hints() if hint in block]
    lines = block.split("\n") if present else []
    for hint in present:
        yield hint, subjects.is_mentioned(" ".join([line for line in lines if hint in line]))
