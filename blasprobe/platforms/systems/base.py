"""What the rest of blasprobe may ask of a target system."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from blasprobe.core import Backend
from blasprobe.platforms.linkers import GnuLinker

if TYPE_CHECKING:
    from blasprobe.binary import Binary
    from blasprobe.platforms.loaders import Loader


class System:
    """A target system: what its libraries are called, and how they are linked and loaded."""

    title: str
    short_title: str
    c_library: str | None = None  # if it is not the system's usual one
    format: str
    format_title: str
    linker = GnuLinker()

    shared_suffix: str
    shared_glob: str  # with or without a version
    program_suffix = ""
    library_path_variable: str
    usual_libraries: tuple[str, ...] = ()  # nearly every program loads these

    # Whether the first definition in a process serves every caller. If not, each reference names
    # its library, and nothing can be interposed.
    has_one_namespace = False
    # The commands that work for this target, if not all of them do.
    commands: tuple[str, ...] | None = (
        "detect",
        "check",
        "flags",
        "gen-cmake",
        "gen-pkgconfig",
        "inspect",
        "explain",
    )

    load_failures: tuple[int, ...] = ()  # the statuses with which its loader gives up in silence
    logs_its_search = False  # its loader can list the files that it tries
    has_run_paths = True  # a program can name the folders of its libraries
    # The precision of the complex functions whose calls show how a library returns their results.
    complex_witness = "z"
    label_prefix = ""  # what an assembler puts before a C name
    import_attribute = ""  # with it, a function's address is that in its library
    ignored_options: tuple[str, ...] = ()  # GCC's, which mean nothing here
    compilers: tuple[str, ...] = ("cc", "gcc", "clang")  # the usual ones, on this system itself
    compiler_advice: str  # how to get one
    implicit_libraries: tuple[str, ...] = ()  # the compiler links every program to these
    folder_variables: tuple[str, ...] = ()  # they list folders of libraries

    _loader: str  # its class in loaders/, which is slow to import
    _shared: re.Pattern[str]
    _linkable: re.Pattern[str]  # its first group is the name that a linker takes

    def offers(self, command: str) -> bool:
        return self.commands is None or command in self.commands

    def owns(self, file: Binary | Backend) -> bool:
        """Whether the file is for this system, on any machine."""
        return file.format == self.format

    def can_load(self, binary: Binary) -> bool:
        """Whether the file is one of this system's programs or shared libraries."""
        return self.owns(binary) and binary.kind in ("executable", "shared")

    def loader(self, machine: str, sysroot: Path | None = None, inherit: bool = True) -> Loader:
        """A model of its loader. With `inherit`, this process's variables steer the search."""
        from blasprobe.platforms import loaders

        model: type[Loader] = getattr(loaders, self._loader)
        return model.here(machine, sysroot) if inherit else model.bare(machine, sysroot)

    def linker_for(self, triplet: str) -> GnuLinker:
        """The linker of a compiler that names its target so."""
        return self.linker

    def cross_options(self, machine: str) -> str:
        """The options with which blasprobe builds for this system on another."""
        raise NotImplementedError

    def run_variables(self, folders: Sequence[Path], bare: bool = False) -> dict[str, str]:
        """What a program needs in its environment, if its libraries are in these folders. With
        `bare`, it does without the user's own search path."""
        return {self.library_path_variable: ""} if bare else {}

    def local_files(self, name: str, sysroot: str = "") -> list[str] | None:
        """Where the file may be that a running program calls so. None if that is unknown."""
        return [name, sysroot + name]

    def vendor_root(self, pattern: str, root: Path) -> str | None:
        """A vendor's usual place as a pattern for glob, unless it is another system's."""
        import glob

        if pattern.startswith("%"):
            return None
        return glob.escape(root.as_posix()).rstrip("/") + os.path.expanduser(pattern)

    def prefixes(self, root: Path, machine: str, cross: bool) -> Iterator[Path]:
        """The prefixes in which this system's packages install libraries."""
        return iter(())

    def shelves(self, root: Path, cross: bool) -> Iterator[Path]:
        """The folders that hold one prefix, or one framework, for each package."""
        return iter(())

    def shared_file(self, name: str) -> str:
        """The file name of the shared library that a linker knows by this name."""
        return f"lib{name}{self.shared_suffix}"

    def archive_file(self, name: str) -> str:
        """The file name of the archive that a linker knows by this name."""
        return self.linker.archive_file(name)

    def link_files(self, name: str) -> tuple[str, ...]:
        """The file names that a linker tries for this name, in its order."""
        return self.shared_file(name), self.archive_file(name)

    def library_name(self, file: str) -> str | None:
        """The name by which a linker knows a file: "blas" for libblas.a and libblas.so.3."""
        named = self._linkable.fullmatch(file)
        return named[1] if named else None

    def is_archive(self, file: Path | str) -> bool:
        """Whether the file is named like an archive."""
        return str(file).endswith(".a")

    def is_shared(self, file: str) -> bool:
        """Whether the file is named like a shared library, with or without a version."""
        return bool(self._shared.fullmatch(file))

    def unversioned(self, file: str) -> str:
        """A shared library's file name without its version: libblas.so for libblas.so.3."""
        return re.sub(rf"([.-]\d+)*(?={re.escape(self.shared_suffix)}$)", "", file, count=1)

    def versioned_name(self, soname: str) -> str:
        """A soname as one word: "blas3" for libblas.so.3."""
        return re.sub(rf"^lib|{re.escape(self.shared_suffix)}\.?", "", soname)
