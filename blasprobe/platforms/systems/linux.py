"""Linux, with either of its C libraries."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from blasprobe.core import Backend
from blasprobe.platforms.systems.base import System

if TYPE_CHECKING:
    from blasprobe.binary import Binary


class Linux(System):
    """Linux, with the GNU C library."""

    title = "Linux"
    short_title = "glibc"
    format = "elf"
    format_title = "ELF"

    shared_suffix = ".so"
    shared_glob = "*.so*"
    library_path_variable = "LD_LIBRARY_PATH"
    usual_libraries: tuple[str, ...] = ("libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0")

    has_one_namespace = True
    commands: tuple[str, ...] | None = None
    logs_its_search = True
    compiler_advice = "apt install {package}"
    implicit_libraries = ("c", "gcc", "gcc_eh")
    folder_variables = ("LD_LIBRARY_PATH", "LIBRARY_PATH")

    _loader = "GlibcLoader"
    _shared = re.compile(r".*\.so(\.\d+)*")
    _linkable = re.compile(r"lib(.+?)\.(?:a|so(?:\.[\d.]+)?)")
    _other_c_library = re.compile(r"libc\.so|(libc\.|.*ld-)musl-.*")

    def owns(self, file: Binary | Backend) -> bool:
        """A file that names neither C library, as an archive does, may be for both."""
        if file.format != self.format:
            return False
        if isinstance(file, Backend):
            return file.c_library == self.c_library
        names = (*file.needed, file.interpreter or "")
        return not any(map(self._other_c_library.fullmatch, names))

    def cross_options(self, machine: str) -> str:
        return f"--cc {machine}-linux-gnu-gcc"

    def prefixes(self, root: Path, machine: str, cross: bool) -> Iterator[Path]:
        own = [f"usr/{machine}-linux-gnu"] if cross else []
        return (root / name for name in ("usr/local", "usr", *own, ""))

    def is_shared(self, file: str) -> bool:
        return ".so" in file and super().is_shared(file)

    def unversioned(self, file: str) -> str:
        return re.sub(r"\.so\..*", ".so", file)


class Musl(Linux):
    """Linux, with musl."""

    title = "Linux with musl"
    short_title = "musl"
    c_library = "musl"
    usual_libraries = ("libc.so",)
    commands = System.commands
    logs_its_search = False

    _loader = "MuslLoader"
    _other_c_library = re.compile(r"lib[cm]\.so\.6|libpthread\.so\.0|.*/ld-linux.*")

    def cross_options(self, machine: str) -> str:
        return "--cc musl-gcc"

    def prefixes(self, root: Path, machine: str, cross: bool) -> Iterator[Path]:
        yield from super().prefixes(root, machine, cross=False)
        yield from (root / name for name in ("usr/local/musl", f"usr/{machine}-linux-musl"))
