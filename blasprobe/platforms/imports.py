"""The files through which a linker joins a program to a shared library.

On Windows that is an import library. On macOS it is the library itself or a text stub, which can
give it another install name. On Linux it is always the library itself.
"""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from blasprobe.binary import Binary, try_read
from blasprobe.binary.writers import ar, coff, macho
from blasprobe.core import BadInput, Code
from blasprobe.host import inputs
from blasprobe.host.output import MARK

_LIBRARY_FOLDERS = ("lib", "lib64", "libs")
_DLL_FOLDERS = ("bin", "redist")
# Microsoft's headers define these inline, so a DLL that exports all its symbols exports them too.
# A program must keep its own, since the DLL's may be those of another C library.
_INLINE_STDIO = re.compile(r"_*v?[fs]?[cn]?w?(printf|scanf)(_[cslp])*|__local_stdio_\w+")


class Library(NamedTuple):
    """A shared library under the name by which it was found."""

    path: Path
    binary: Binary


class Contents(NamedTuple):
    """What a program gets in front of a backend."""

    objects: Sequence[ar.Entry] = ()
    jumps: Mapping[str, str] = {}  # a name, and the symbol for which it stands
    libraries: Sequence[Library] = ()  # those that are linked through stubs
    hidden: Set[str] = frozenset()  # exports that must not answer to their own names
    is_twin: bool = False  # it is for GNU ld alone, and may share a link with the usual files


class Imports:
    """A system that needs no such files."""

    can_rename = True  # whether Toolchain.renamed takes its objects

    def library_behind(self, path: Path, binary: Binary) -> Path | None:
        """The file that does the work, if this one only stands for it."""
        return None

    def needs_stub(self, library: Library) -> bool:
        return False

    def second_name(self, export: str) -> str | None:
        """A symbol that reaches one of the `hidden` exports, if there can be one."""
        return None

    def files(self, machine: str, contents: Contents, stem: str, archive: str) -> dict[str, bytes]:
        """The files to link, in order: the archive of this name, and any that start with `stem`."""
        raise NotImplementedError


class _Windows(Imports):
    def library_behind(self, path: Path, binary: Binary) -> Path | None:
        if binary.kind == "import-library":
            name = binary.soname
        else:
            targets = {(dll.lower(), to == name) for name, (dll, to) in binary.forwards.items()}
            is_whole = len(targets) == 1 and len(binary.forwards) == len(binary.defined)
            name = next((dll for dll, same in targets if same and is_whole), None)
        found = (_entry(folder, name) for folder in _dll_folders(path.parent)) if name else ()
        for dll in filter(None, found):
            if (other := try_read(dll)) and other.machine == binary.machine and other is not binary:
                return dll
        return None

    def needs_stub(self, library: Library) -> bool:
        """GNU ld takes a DLL too, but misreads forwarders, and the name of one that was renamed."""
        return library.binary.kind == "shared"

    def second_name(self, export: str) -> str:
        return coff.second_name(export)

    def files(self, machine: str, contents: Contents, stem: str, archive: str) -> dict[str, bytes]:
        """One archive, since GNU ld would break a DLL's table if its records lay in two."""
        _refuse_unless(machine in coff.MACHINES, machine)
        entries = self._private(machine, contents)
        targets = set(contents.jumps.values())
        for number, (path, binary) in enumerate(contents.libraries):
            dll = binary.soname if binary.kind == "import-library" else None
            symbols = {name for name in binary.defined if name not in contents.hidden}
            symbols = set(itertools.filterfalse(_INLINE_STDIO.fullmatch, symbols))
            symbols |= targets.intersection(map(coff.second_name, binary.defined))
            dll, alike = dll or path.name, archive.endswith(".lib")
            # The link may have the DLL's own import library too. Windows ignores the case.
            base, dot, ending = dll.rpartition(".")
            base = f"{base}-twin" if contents.is_twin else base.swapcase()
            label = "" if alike else base + dot + ending
            entries += coff.imports(
                machine, dll, number, sorted(symbols), binary.variables, alike, label
            )
        return {archive: ar.gnu_archive(entries, MARK)}

    def _private(self, machine: str, contents: Contents) -> list[ar.Entry]:
        """The objects and jumps, such that no DLL offers them to a program on another backend.

        A linker does not export a jump, which it takes for an import.
        """
        names = {
            name: coff.unexported(name) for entry in contents.objects for name in entry.symbols
        }
        jumps = {name: names.get(to, to) for name, to in contents.jumps.items()} | names
        return [
            *(coff.jump(machine, name, to) for name, to in jumps.items()),
            *(
                ar.Entry(
                    [names[name] for name in entry.symbols], coff.renamed(entry.contents, names)
                )
                for entry in contents.objects
            ),
        ]


class _MacOS(Imports):
    can_rename = False

    def needs_stub(self, library: Library) -> bool:
        """A wheel's library may have an install name that exists nowhere."""
        path, binary = library
        if binary.kind != "shared" or binary.is_stub:
            return False
        name = binary.soname or ""
        # The library's folder is in the program's run path.
        place = path.parent / name[7:] if name.startswith("@rpath/") else Path(name)
        return not (place.is_absolute() and inputs.exists(place) and place.samefile(path))

    def files(self, machine: str, contents: Contents, stem: str, archive: str) -> dict[str, bytes]:
        _refuse_unless(machine in macho.MACHINES, machine)
        entries = [macho.jump(machine, name, to) for name, to in contents.jumps.items()]
        entries += contents.objects
        files = {archive: ar.bsd_archive(entries, MARK)} if entries else {}
        for number, library in enumerate(contents.libraries, 1):
            path, binary = library
            name = path.as_posix() if self.needs_stub(library) else str(binary.soname)
            symbols = sorted(symbol for symbol in binary.defined if symbol not in contents.hidden)
            files[f"{stem}{number}.tbd"] = macho.text_stub(machine, name, symbols, MARK)
        return files


def imports_for(file_format: str) -> Imports:
    return {"pe": _Windows, "mach-o": _MacOS}.get(file_format, Imports)()


def _dll_folders(folder: Path) -> Iterator[Path]:
    """This folder, and those that mirror it: bin for lib, bin/intel64 for lib/intel64."""
    yield folder
    for library_folder in (folder, *folder.parents[:3]):
        if library_folder.name.lower() in _LIBRARY_FOLDERS:
            for name in _DLL_FOLDERS:
                if mirror := _entry(library_folder.parent, name):
                    yield from dict.fromkeys([mirror / folder.relative_to(library_folder), mirror])


def _entry(folder: Path, name: str) -> Path | None:
    """The entry of this name, in any letter case."""
    inputs.consulted(folder)
    names = os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else ()
    return next((folder / entry for entry in names if entry.lower() == name.lower()), None)


def _refuse_unless(is_known: bool, machine: str) -> None:
    if not is_known:
        raise BadInput(
            Code.ADAPTERS_UNSUPPORTED,
            f"no import library or stub can be made for {machine}",
            fix="build for x86_64 or aarch64",
        )
