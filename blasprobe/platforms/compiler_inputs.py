"""The files behind a C compiler: its programs, its libraries and its headers.

GCC, Clang and the compilers built on them can name these. No answer from another is remembered.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from blasprobe.core import BadInput, BlasprobeError
from blasprobe.host import inputs, process, system
from blasprobe.host.files import map_file
from blasprobe.host.scratch import scratch_folder
from blasprobe.platforms import drivers
from blasprobe.platforms.linkers import GnuLinker
from blasprobe.platforms.systems import Linux

# The driver starts these by name, so its plan does not show where they are.
_LINKERS = ("real-ld", "collect-ld", "ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold")
# What differs from one call to the next: temporary files, and make's job server.
_PASSING = re.compile(
    r"[/\\](cc\w{6}|null-[0-9a-f]{6})\.(s|o|res|cdtor\.[co]|l[de])\b|^MAKEFLAGS=.*\n", re.MULTILINE
)
_NAMED_PROGRAM = re.compile(r"(?:(?<=exec )|(?=/))[\w/.+-]+")
_EMPTY_SOURCE = ("-xc", os.devnull)
_NO_OUTPUT = ("-o", f"{os.devnull}/none")  # some tools would replace the device itself


class Plan(NamedTuple):
    """What a compiler says that it would run to build a program."""

    text: str

    @property
    def commands(self) -> list[list[str]]:
        with contextlib.suppress(ValueError):
            return list(map(shlex.split, re.findall(r"^ ([^ (].*)", self.text, re.MULTILINE)))
        return []

    @property
    def link_command(self) -> list[str]:
        return self.commands[-1] if self.commands else []

    @property
    def library_folders(self) -> list[str]:
        words = self.link_command
        apart = (after for before, after in itertools.pairwise(words) if before == "-L")
        return [*filter(None, _values("-L", words)), *apart]

    def setting(self, name: str) -> list[str]:
        found = re.search(f"^{name}=(.*)", self.text, re.MULTILINE)
        return found[1].split(os.pathsep) if found else []


def plan_of(cc: Sequence[str]) -> Plan:
    """A wrapper may pick its compiler and its options in any way, so only asking it is safe."""
    if drivers.is_microsoft(cc):
        inputs.doubt(f"{cc[0]} does not take GCC's options")
        return Plan("")
    plan = Plan(_said(cc, "-###", *_EMPTY_SOURCE, *_NO_OUTPUT))
    if len(commands := plan.commands) < 2:
        inputs.doubt(f"{cc[0]} does not say which programs it runs")
        return plan
    own = (os.path.join(f, name) for f in plan.setting("COMPILER_PATH") for name in _LINKERS)
    names = [cc[0], *plan.setting("COLLECT_GCC"), *(words[0] for words in commands), *_LINKERS]
    programs = list(filter(None, map(inputs.which, dict.fromkeys([*names, *own]))))
    if any(map(_script, programs)):  # it may also pick its linker
        plan = Plan(f"{plan.text}\n{_said(cc, *GnuLinker.print_version, *_NO_OUTPUT)}")
    if inputs.is_recording():
        words = [*cc, *(word for command in commands for word in command), *plan.text.split()]
        parts = {part for word in words for part in (word, *re.split("[=,@]", word))}
        files = [*filter(os.path.isfile, parts), *filter(None, map(inputs.which, cc[1:2]))]
        inputs.consulted(*files)
        _consult_named_programs([*programs, *files])
        consult_libraries(commands[-1], plan)
    return plan


def _said(cc: Sequence[str], *words: str) -> str:
    try:
        outcome = process.run([*cc, *words], timeout=60, env={"LC_ALL": "C"})
    except BlasprobeError as error:  # the work itself meets it again, if it matters
        inputs.doubt(error.finding.message)
        return ""
    return _PASSING.sub("", outcome.stderr + outcome.stdout)


def _script(program: str) -> str:
    """The text of a script. Empty for any other file."""
    with contextlib.suppress(OSError):
        if (contents := map_file(Path(program)))[:2] == b"#!":
            return system.decode_output(contents[:])
    return ""


def _consult_named_programs(programs: list[str]) -> None:
    """A wrapper may start another, which leaves no mark on the plan."""
    for program in programs:
        for name in set(_NAMED_PROGRAM.findall(_script(program))):
            if shutil.which(name) and (found := inputs.which(name)) and found not in programs:
                programs.append(found)


def _values(option: str, words: Iterable[str]) -> list[str]:
    return [word.removeprefix(option) for word in words if word.startswith(option)]


def consult_libraries(words: Sequence[str], plan: Plan) -> None:
    """Records each file that a link command's library names could stand for."""
    from blasprobe.platforms.linker_script import link_inputs  # a recalled answer needs no reader

    if not (names := dict.fromkeys(_values("-l", words))):
        return
    folders = _values("-L", [*words, *(word for command in plan.commands for word in command)])
    inputs.consulted(*folders)
    for name in names:
        files = [name[1:]] if name.startswith(":") else Linux().link_files(name)
        for path in filter(inputs.exists, (Path(f, file) for f in folders for file in files)):
            with contextlib.suppress(BadInput):
                link_inputs(path)


def include_folders(cc: Sequence[str]) -> list[str]:
    """Where the compiler looks for headers, with the folders that do not exist yet. Empty, if it
    does not take GCC's options."""
    if system.NAME != "linux":  # there, its lists may lose letters or leave out an SDK's files
        return []
    said = _said(cc, "-E", "-v", *_EMPTY_SOURCE)
    listing = re.search(r"search starts here:\n(.*)^End of search list", said, re.S | re.M)
    if not listing:
        return []
    missing = re.findall(r'^ignoring nonexistent directory "(.*)"', said, re.MULTILINE)
    return [*re.findall("^ (.*)", listing[1], re.MULTILINE), *missing]


@contextlib.contextmanager
def watching_headers(folders: Sequence[str], words: Sequence[str]) -> Iterator[Sequence[str]]:
    """Options with which a compiler lists a command's headers. Those are then recorded, with each
    place where a new header would be found first."""
    sources = sum(word == "-" or word.endswith(".c") for word in words)
    if sources > 1 or not folders:  # each source's list would replace the last
        inputs.doubt("the compiler cannot list its headers")
    if sources != 1 or not folders:
        yield ()
        return
    with scratch_folder() as scratch:
        yield "-MD", "-MF", str(listing := scratch / "headers")
        if not (rule := system.decode_output(listing.read_bytes()) if listing.exists() else ""):
            inputs.doubt("the compiler did not list its headers")
    escaped = re.findall(r"(?:\\.|[^\s\\])+", rule.partition(": ")[2])
    headers = {re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in escaped} - {"-", "<stdin>"}
    searched = [*folders, *_values("-I", words)]
    parents = set(map(os.path.dirname, headers))
    below = {p.removeprefix(f) for p in parents for f in searched if p.startswith(f"{f}/")}
    inputs.consulted(*headers, *parents, *(f + part for f in searched for part in ("", *below)))
