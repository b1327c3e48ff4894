"""The linkers for Windows. A program there has no run path, and names each symbol's library."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from blasprobe.core import LinkLine
from blasprobe.platforms.linkers.gnu import GnuLinker, Words


class MingwLinker(GnuLinker):
    """GNU ld for Windows, and lld in its place."""

    dlopen_library: Words = ()
    drop_unused: Words = ()
    no_text_relocations: Words = ()
    reads_scripts = False

    def advice_on(self, complaint: str) -> str | None:
        if "undefined reference to `__security_cookie'" in complaint:
            return "Microsoft's compiler built it, so use --cc cl, or choose a DLL"
        return None

    def keeping(self, *inputs: str) -> Words:
        return inputs

    def _folder_options(self, line: LinkLine) -> list[tuple[str, Path]]:
        return []

    def _general_options(self, line: LinkLine) -> list[str]:
        return []


class MicrosoftLinker(MingwLinker):
    """link.exe, and lld-link in its place. It searches all archives for each symbol."""

    strip: Words = ()
    may_be_gnu = False

    def archive_file(self, name: str) -> str:
        return f"{name}.lib"

    def group(self, *archives: str) -> Words:
        return archives

    def response_file(self, words: Iterable[str]) -> bytes:
        """Without a byte order mark, cl would read it in the system's code page."""
        return "".join(f'"{word}"\n' for word in words).encode("utf-16")
