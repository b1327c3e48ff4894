"""What tools printed, as failed steps and as the answers of checks."""

from __future__ import annotations

import bisect
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from blasprobe.explain import subjects
from blasprobe.explain.logs import patterns
from blasprobe.explain.records import Check, Clue, Failure, Record
from blasprobe.platforms import link_command, link_dialects
from blasprobe.platforms.link_command import LinkCommand
from blasprobe.platforms.link_dialects import Dialect

LINK_KINDS = (
    "undefined",
    "no-library",
    "incompatible",
    "no-dependency",
    "not-pic",
    "not-linkable",
    "duplicate",
)
LOAD_KINDS = ("no-soname", "unbound", "no-version", "no-kernel", "two-runtimes")
RUN_KINDS = (*LOAD_KINDS, "bad-argument", "crash")
_WARNINGS = ("incompatible", "no-dependency")  # a link may still succeed
_STARTED = re.compile(r"(?:^[\s$+]*|Segmentation fault.*? )(\.{0,2}/[^\s:]+)(?=\s|$)", re.MULTILINE)
_LINES_SEARCHED = 400  # before a message, for its command
_GAP = 20  # lines between two messages of one link
_MOST_LINKS = 40  # from each end of a log


def read(text: str, cwd: Path | None, record: Record) -> list[str]:
    """Adds what the text shows to the record, and returns the build folders that it names."""
    clues = patterns.clues_in(text)
    record.tools += patterns.tools_in(text)
    record.dialect = record.dialect or link_dialects.of_build(text)
    moves = [clue for clue in clues if clue.kind in ("cwd", "folder")]
    steps = list(_steps(clues, text))
    for number, step in enumerate(steps):
        first = step[0]
        if first.kind in ("passed", "failed"):
            record.checks.append(Check(first.field("subject"), first.kind == "passed", first.text))
        elif first.kind not in ("folder", "cwd"):
            has_command = first.kind in (*LINK_KINDS, *RUN_KINDS, "link-end")
            is_near_an_end = min(number, len(steps) - number) < _MOST_LINKS or len(step) > 1
            before = _text_before(first, text) if has_command and is_near_an_end else ""
            command, folder = _command_in(before, step), _folder_at(first, moves, cwd)
            started = _STARTED.findall(before[-10_000:] + first.text) if has_command else []
            is_wide = bool(before) and subjects.asks_for_wide_integers(before)
            program = started[-1] if started else None
            dialect = _dialect_of(step, command) if has_command else None
            if dialect := dialect or record.dialect:
                step = tuple(_in_plain_words(clue, dialect) for clue in step)
            record.failures.append(Failure(step, command, folder, program, is_wide, dialect))
    return [clue.field("path") for clue in clues if clue.kind == "folder"]


def _dialect_of(step: Sequence[Clue], command: LinkCommand | None) -> Dialect | None:
    """The messages tell more surely than the command, which may be another link's."""
    said = "\n".join(clue.text for clue in (*step[:_GAP], step[-1]))
    words = " ".join(item.word for item in command.inputs) if command else ""
    return link_dialects.of_link(said) or link_dialects.of_link(words)


def _in_plain_words(clue: Clue, dialect: Dialect) -> Clue:
    """With symbols as C spells them, and paths with forward slashes."""
    if dialect.can_be_tried:
        return clue
    fields = {name: re.sub(r"\\+", "/", value) for name, value in clue.fields.items()}
    if name := fields.pop("name", None):
        fields["library"] = dialect.linker.library(name)[0]
    if printed := clue.field("symbol"):
        symbol = dialect.symbol(printed)
        if dialect.is_imported(printed):
            fields["imported"] = "yes"
        # Only 32-bit Windows puts an underscore before a name.
        if symbol[:1] == "_" and not subjects.is_known(symbol) and subjects.is_known(symbol[1:]):
            symbol, fields["narrow"] = symbol[1:], "yes"
        fields["symbol"] = symbol
    return clue._replace(fields=fields)


def failed_steps(output: str, cwd: Path | None) -> list[Failure]:
    """The links and starts that failed in the output of one check."""
    record = Record()
    read(output, cwd, record)
    return [step for step in record.failures if step.all(*LINK_KINDS, *LOAD_KINDS)]


def failed_step(output: str, cwd: Path | None) -> Failure | None:
    return next(iter(failed_steps(output, cwd)), None)


def _steps(clues: Sequence[Clue], text: str) -> Iterator[tuple[Clue, ...]]:
    """The clues of one link together, and every other clue on its own."""
    link: list[Clue] = []
    user, previous = "", 0
    for clue in clues:
        is_of_link = clue.kind in (*LINK_KINDS, "user", "link-end")
        if link and is_of_link and text.count("\n", previous, clue.at) > _GAP:
            yield from _if_failed(link)
            link, user = [], ""
        if not is_of_link:
            if link and clue.kind != "error":
                yield from _if_failed(link)
                link, user = [], ""
            if not link:
                yield (clue,)
            continue
        previous = clue.at
        if clue.kind == "user":
            user = clue.field("user")
        elif clue.kind == "link-end":
            yield (*link, clue)
            link, user = [], ""
        elif clue.kind == "undefined" and user and not clue.field("user"):
            link.append(clue._replace(fields={**clue.fields, "user": user}))
        else:
            link.append(clue)
    yield from _if_failed(link)


def _if_failed(link: Sequence[Clue]) -> Iterator[tuple[Clue, ...]]:
    if any(clue.kind not in _WARNINGS for clue in link):
        yield tuple(link)


def _text_before(clue: Clue, text: str) -> str:
    lines = text[max(0, clue.at - 1_000_000) : clue.at].rsplit("\n", _LINES_SEARCHED)
    return "\n".join(lines[-_LINES_SEARCHED:])


def _command_in(before: str, step: Sequence[Clue]) -> LinkCommand | None:
    """The nearest link command, or an earlier one that names a file of the messages, since a
    parallel build mixes its output."""
    named = {name for clue in step for name in (clue.user, clue.field("library"))} - {""}
    names = {os.path.normpath(name.replace("\\", "/")) for name in named}
    nearest = None
    for line in reversed(before.split("\n")):
        if "ld returned" in line or "linker command failed" in line or "LNK1120" in line:
            break
        may_link = re.search(r" -[lo]|\.(a|so|lib|obj)\b", line) and " -c " not in line
        if may_link and (command := link_command.parse(line)):
            words = (*(item.word for item in command.inputs), command.output or "")
            if not names or not names.isdisjoint(map(os.path.normpath, words)):
                return command
            nearest = nearest or command
    return nearest


def _folder_at(clue: Clue, moves: Sequence[Clue], cwd: Path | None) -> Path | None:
    before = bisect.bisect(moves, clue.at, key=lambda move: move.at)
    return cwd / moves[before - 1].field("path") if before and cwd else cwd
