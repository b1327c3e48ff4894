"""The tools in tools/, and the clues that their patterns find in a text."""

from __future__ import annotations

import functools
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from blasprobe.explain.records import Clue

_LONGEST_MESSAGE = 2000  # characters. A longer line is a command, and slow to search.

Fixes = Mapping[str, Mapping[str, str]]


class Message(NamedTuple):
    tool: str
    kind: str
    hint: str
    pattern: re.Pattern[str]
    is_multiline: bool

    def clues(self, text: str) -> Iterator[Clue]:
        for start in _lines_with(self.hint, text):
            window = text[start : start + _LONGEST_MESSAGE]
            line = window.partition("\n")[0]
            found = self.pattern.search(window if self.is_multiline else line)
            if found and found.start() <= len(line):
                fields = {name: value for name, value in found.groupdict().items() if value}
                yield Clue(self.kind, line.strip(), fields, start, self.tool)


class Tool(NamedTuple):
    """One file of tools/. Its README describes the keys."""

    name: str
    signs: Sequence[str] = ()
    rank: int = 1000
    messages: Sequence[Message] = ()
    fixes: Fixes = MappingProxyType({})
    under: Mapping[str, Fixes] = MappingProxyType({})
    usual: Mapping[str, Sequence[str]] = MappingProxyType({})
    remarks: Mapping[str, str] = MappingProxyType({})
    install: str | None = None


@functools.cache
def tools() -> Mapping[str, Tool]:
    loaded = []
    for path in sorted(Path(__file__).with_name("tools").glob("*.toml")):
        table = tomllib.loads(path.read_text("utf-8"))
        table["messages"] = [_message(path.stem, **each) for each in table.get("messages", ())]
        loaded.append(Tool(path.stem, **table))
    return {tool.name: tool for tool in sorted(loaded, key=lambda tool: tool.rank)}


def _message(tool: str, kind: str, hint: str, pattern: str, multiline: bool = False) -> Message:
    return Message(tool, kind, hint, re.compile(pattern, re.MULTILINE), multiline)


def messages() -> list[Message]:
    return [message for tool in tools().values() for message in tool.messages]


@functools.cache
def hints() -> list[str]:
    return list(dict.fromkeys(message.hint for message in messages()))


def clues_in(text: str) -> list[Clue]:
    """Every clue, in order. A line is a plain `error` only if it is nothing else."""
    clues = [clue for message in messages() for clue in message.clues(text)]
    known = {clue.at for clue in clues if clue.kind != "error"}
    kept = {(c.at, c.kind): c for c in clues if c.kind != "error" or c.at not in known}
    return sorted(kept.values(), key=lambda clue: clue.at)


def tools_in(text: str) -> list[str]:
    return [tool.name for tool in tools().values() if any(sign in text for sign in tool.signs)]


def _lines_with(hint: str, text: str) -> Iterator[int]:
    """Where each line that holds the hint starts."""
    end = 0
    while (found := text.find(hint, end)) >= 0:
        yield text.rfind("\n", 0, found) + 1
        end = text.find("\n", found) + 1 or len(text)
