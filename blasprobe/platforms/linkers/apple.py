"""Apple's linker, and lld in its place."""

from __future__ import annotations

import re
from pathlib import Path

from blasprobe.core import LinkLine
from blasprobe.platforms.linkers.gnu import GnuLinker, Words

_FRAMEWORK = re.compile(r"/System/Library/Frameworks/(\w+)\.framework/(Versions/\w+/)?\1(\.tbd)?$")


class AppleLinker(GnuLinker):
    """It keeps every library that it is given, and searches all archives for each symbol."""

    shared: Words = ("-dynamiclib",)
    strip: Words = ()
    dlopen_library: Words = ()
    drop_unused: Words = ("-Wl,-dead_strip_dylibs",)
    no_text_relocations: Words = ()
    may_be_gnu = False
    own_folder = "@loader_path"
    reads_scripts = False

    def keeping(self, *inputs: str) -> Words:
        return inputs

    def group(self, *archives: str) -> Words:
        return archives

    def file(self, path: Path) -> Words:
        """A system's framework goes by its name, which outlives the SDK in which it was found."""
        named = _FRAMEWORK.search(path.as_posix())
        return (f"-Wl,-framework,{named[1]}",) if named else super().file(path)

    def _folder_options(self, line: LinkLine) -> list[tuple[str, Path]]:
        return [("-rpath", folder) for folder in line.rpath]

    def _general_options(self, line: LinkLine) -> list[str]:
        return []
