"""A log's link, made again with our compiler and a caller of our own."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from blasprobe import catalog
from blasprobe.binary import Binary, try_read
from blasprobe.core import BadInput, listed, quoting
from blasprobe.explain import subjects
from blasprobe.explain.causes.machine import Machine
from blasprobe.explain.logs import console
from blasprobe.explain.records import Clue
from blasprobe.harness import Workshop
from blasprobe.host.scratch import scratch_folder
from blasprobe.platforms import link_inputs
from blasprobe.platforms.link_command import Input, LinkCommand

CALLER = "caller.o"


@dataclass(frozen=True)
class Trial:
    machine: Machine
    command: LinkCommand
    cwd: Path | None
    caller: Input  # the input in whose place our own caller stands
    wanted: tuple[str, ...]  # the symbols that this refers to
    is_wide: bool = False  # the code that it stands for has 64-bit integers

    @classmethod
    def of_words(cls, machine: Machine, words: Sequence[str], wanted: Sequence[str]) -> Trial:
        caller = Input(CALLER)
        return cls(machine, LinkCommand((caller,)).plus(words), None, caller, tuple(wanted))

    @classmethod
    def links(cls, machine: Machine, words: Sequence[str], wanted: Sequence[str]) -> bool:
        """Whether a caller of these symbols links with these words."""
        can_try = machine.dialect.can_be_tried and machine.toolchain.has_compiler
        return can_try and cls.of_words(machine, words, wanted).passes

    def changed(self, added: Sequence[str], dropped: Sequence[Input]) -> Trial:
        return replace(self, command=self.command.without(dropped).plus(added))

    @functools.cached_property
    def paths(self) -> dict[Input, Path]:
        """The file that each library is here."""
        folders = self.machine.default_folders
        found = ((item, self.command.locate(item, self.cwd, folders)) for item in self.libraries)
        return {item: path for item, path in found if path}

    @property
    def libraries(self) -> list[Input]:
        return [item for item in self.command.libraries if item is not self.caller]

    @functools.cached_property
    def binaries(self) -> dict[Input, list[Binary]]:
        return {item: list(_binaries_behind(path)) for item, path in self.paths.items()}

    @functools.cached_property
    def blas(self) -> list[Input]:
        """The inputs that are a BLAS or a LAPACK, or a part of one."""
        return [
            item
            for item, binaries in self.binaries.items()
            if subjects.vendor_of(item.word) not in (None, catalog.vendor())
            or any(catalog.manglings_in(binary.defined) for binary in binaries)
        ]

    @property
    def blas_words(self) -> list[str]:
        """The inputs that are named like a BLAS or a LAPACK, here or not."""
        return [item.word for item in self.libraries if subjects.vendor_of(item.word)]

    @property
    def folders(self) -> list[Path]:
        """Where the linker looks for libraries."""
        named = ((self.cwd or Path("/")) / folder for folder in self.command.folders)
        return [*named, *self.machine.default_folders]

    def name_of(self, *items: Input) -> str:
        """Inputs as their user would know them."""
        names = (Path(self.paths.get(item, item.word)).name for item in items)
        return listed(dict.fromkeys(names))

    def word_for(self, item: Input) -> str:
        """An input, as it can be named again from any folder and in any mode of the linker."""
        if item not in self.paths:
            return item.word
        is_plain = item.name and not self.command.takes_archive(item)
        is_default = self.paths[item].parent in self.machine.default_folders
        return item.word if is_plain and is_default else str(self.paths[item])

    def defining(self, symbol: str) -> list[Input]:
        return [i for i, files in self.binaries.items() if any(symbol in b.defined for b in files)]

    def user_of(self, clue: Clue) -> Input | None:
        """The library that a message blames."""
        binary = try_read(Path(clue.user))
        return next((item for item, files in self.binaries.items() if binary in files), None)

    @functools.cached_property
    def outcome(self) -> tuple[bool, tuple[Clue, ...]]:
        """Whether it links, and the linker's messages."""
        with scratch_folder() as scratch:
            workshop = Workshop(self.machine.toolchain, scratch)
            caller = workshop.compile(CALLER, workshop.write("caller.c", _source(self.wanted)))
            files = {item: list(self._words_for(item)) for item in self.libraries}
            words = self.command.spelled({**files, self.caller: [caller]}, self.cwd)
            linked = workshop.cc("trial", *self.machine.linker.strip, *words)
        failure = console.failed_step(linked.stderr, None) if linked.status else None
        return linked.status == 0, failure.clues if failure else ()

    @property
    def passes(self) -> bool:
        return self.outcome[0]

    def clues(self, *kinds: str) -> list[Clue]:
        return [clue for clue in self.outcome[1] if clue.kind in kinds]

    def _words_for(self, item: Input) -> Iterator[str]:
        """The project's other shared libraries are left out: they may need its own objects."""
        is_ours = subjects.vendor_of(item.word) or subjects.runtime_named(item.word)
        if item not in self.paths:
            if is_ours:
                yield item.word if item.name else str((self.cwd or Path("/")) / item.word)
        elif item.name and self.paths[item].parent in self.machine.default_folders and is_ours:
            yield item.word
        else:
            for binary in self.binaries[item]:
                if is_ours or binary.members or item in self.blas:
                    yield str(self.paths[item] if try_read(self.paths[item]) else binary.path)


def _binaries_behind(path: Path) -> Iterator[Binary]:
    try:
        yield from filter(None, map(try_read, link_inputs(path)))
    except BadInput:
        return


def _source(symbols: Sequence[str]) -> str:
    names = [symbol for symbol in symbols if re.fullmatch(r"[\w.$]+", symbol, re.ASCII)]
    declared = (f"void f{n}(void) __asm__({quoting.c(name)});\n" for n, name in enumerate(names))
    calls = "".join(f"f{n}(); " for n in range(len(names)))
    return f"{''.join(declared)}int main(void) {{ {calls}return 0; }}\n"
