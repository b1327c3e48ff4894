"""What a log records of a failure, and the cause that is found for it."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from blasprobe.platforms.link_command import LinkCommand
from blasprobe.platforms.link_dialects import Dialect

_LONGEST_QUOTE = 300


class Clue(NamedTuple):
    """One message that a tool's pattern matched. logs/tools/README.md lists the kinds."""

    kind: str
    text: str  # the line, as the tool wrote it
    fields: Mapping[str, str]
    at: int = 0  # where it starts in the log
    tool: str = ""

    def field(self, name: str) -> str:
        return self.fields.get(name, "")

    @property
    def user(self) -> str:
        """The file that it blames: libx.a for libx.a(x.o)."""
        return without_member(self.field("user"))

    @property
    def quoted(self) -> str:
        """The message as evidence, without the linker's name and the address."""
        text = self.field("message") or re.sub("^.*?(?=undefined reference)", "", self.text)
        text = re.sub(r"^.*?(?=LNK\d{4})|\s+\[[^][]+proj\]$", "", text)
        return f"the log says: {textwrap.shorten(text, _LONGEST_QUOTE, placeholder=' ...')}"


def without_member(name: str) -> str:
    return re.sub(r"\([^()]*\)$", "", name.strip())


@dataclass(frozen=True)
class Failure:
    """One step that failed: a link, a search, a start, a call."""

    clues: tuple[Clue, ...]
    command: LinkCommand | None = None
    cwd: Path | None = None  # where the step ran, if that is known
    program: str | None = None  # the last one that the log shows being started
    is_wide: bool = False  # the code was compiled for 64-bit integers
    dialect: Dialect | None = None  # of its linker, if the log shows that

    def all(self, *kinds: str) -> list[Clue]:
        return [clue for clue in self.clues if clue.kind in kinds]


@dataclass(frozen=True)
class Check:
    """One question that a configure step asked. Most that fail are meant to."""

    subject: str  # such as "cheev_", "dgemm_ in libblas" or "LAPACK"
    passed: bool
    text: str  # how the log puts it
    failure: Failure | None = None  # the link that failed, if the log has it
    variables: tuple[str, ...] = ()  # where the answer is cached


@dataclass
class Record:
    """All that a log or a build folder holds."""

    tools: list[str] = field(default_factory=list)  # those that left a sign
    failures: list[Failure] = field(default_factory=list)  # they stopped the build or the program
    checks: list[Check] = field(default_factory=list)
    suspects: list[Failure] = field(default_factory=list)  # links that left no output
    settings: dict[str, str] = field(default_factory=dict)  # what configure was given, and cached
    folder: Path | None = None  # the build folder
    is_foreign: bool = False  # it was made on another machine, or in another folder
    is_stopped: bool = False  # its configure step did not come to an end
    dialect: Dialect | None = None  # if the log shows that it was not made for Linux
    sources: list[Path] = field(default_factory=list)  # the files that were read

    @property
    def shown_dialect(self) -> Dialect | None:
        """That of its first step to show one, or else of the whole build."""
        steps = (*self.failures, *(check.failure for check in self.checks if check.failure))
        return next((step.dialect for step in steps if step.dialect), self.dialect)

    @property
    def is_local(self) -> bool:
        """Whether the build is known to have run here."""
        return bool(self.folder) and not self.is_foreign


@dataclass(frozen=True)
class Change:
    """What to change in a build."""

    kind: str  # a key of a build system's `fixes`
    words: tuple[str, ...]
    whole: tuple[str, ...] = ()  # for a link: its BLAS and its support, with those words
    forget: tuple[str, ...] = ()  # cached answers that would outlive the change
    language: str = "C"


@dataclass(frozen=True)
class Cause:
    code: str
    message: str
    fix: str
    evidence: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()
    proof: str | None = None  # how it was confirmed on the files here
    doubt: str = "this rests on the log's text, and not on files here"  # if there is no proof
    choice: tuple[str, ...] | None = None  # the options with which blasprobe avoids it
    is_blas: bool = True
    system: str | None = None  # the one that failed, where several ran

    def fixed_by(self, kind: str, *words: str) -> Cause:
        return replace(self, changes=(*self.changes, Change(kind, words, words)))

    def after(self, *evidence: str) -> Cause:
        """A copy whose evidence starts with these lines."""
        return replace(self, evidence=(*evidence, *self.evidence))
