"""macOS."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from blasprobe.platforms.linkers import AppleLinker
from blasprobe.platforms.systems.base import System


class MacOS(System):
    title = "macOS"
    short_title = "macOS"
    format = "mach-o"
    format_title = "Mach-O"
    linker = AppleLinker()

    shared_suffix = ".dylib"
    shared_glob = "*.dylib"
    library_path_variable = "DYLD_LIBRARY_PATH"
    usual_libraries = ("/usr/lib/libSystem.B.dylib",)

    label_prefix = "_"
    compiler_advice = "xcode-select --install"
    implicit_libraries = ("System",)
    folder_variables = ("DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH", "LIBRARY_PATH")

    _loader = "Dyld"
    _shared = re.compile(r".*\.(dylib|so|tbd)")
    _linkable = re.compile(r"lib(.+?)(?:\.\d+)*\.(?:a|dylib|tbd)")

    def cross_options(self, machine: str) -> str:
        target = {"aarch64": "arm64"}.get(machine, machine)
        return f'--cc "clang --target={target}-apple-macos -fuse-ld=lld -isysroot SDK"'

    def local_files(self, name: str, sysroot: str = "") -> list[str] | None:
        """The system's own libraries are in the loader's cache, and have no files."""
        return [name] if os.path.exists(name) else None

    def prefixes(self, root: Path, machine: str, cross: bool) -> Iterator[Path]:
        """Homebrew's, and MacPorts'."""
        if root.name or not cross:
            yield from map(Path, filter(None, [os.environ.get("HOMEBREW_PREFIX")]))
            yield from (root / name for name in ("opt/homebrew", "usr/local", "opt/local"))

    def shelves(self, root: Path, cross: bool) -> Iterator[Path]:
        """Homebrew keeps any BLAS out of its prefix, since the system has one."""
        return (prefix / "opt" for prefix in self.prefixes(root, "", cross))

    def link_files(self, name: str) -> tuple[str, ...]:
        return f"lib{name}.tbd", *super().link_files(name)
