"""How the linker in someone's log names symbols and libraries. It need not be installed here."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from blasprobe.platforms.linkers import AppleLinker, GnuLinker, MicrosoftLinker
from blasprobe.platforms.systems import GLIBC, MACOS, SYSTEMS, WINDOWS, System

_DRIVE = r"(?<![^\s\"'=(>])(?:-[LI])?[A-Za-z]:[\\/]\w"
_IMPORTED = re.compile(r"__declspec\(dllimport\) |_?_imp_")


class Dialect:
    """GNU ld and its like, for ELF."""

    name = "gnu_ld"  # that of the tool in explain/ which has its fixes
    system: System = GLIBC
    linker: GnuLinker = GLIBC.linker
    takes_in_order = True  # a library serves only what comes before it
    search_option = "-L"
    signs = re.compile(r"/ld(\.(bfd|gold))?: |\.so\b")  # in a link's command or messages
    build_signs: tuple[str, ...] = ()  # anywhere in a build's log

    @property
    def can_be_tried(self) -> bool:
        """Whether a trial link can repeat one of its links."""
        return self.system.has_one_namespace

    def libraries(self, names: Iterable[str]) -> tuple[str, ...]:
        return self.linker.inputs(names)

    def symbol(self, printed: str) -> str:
        """A symbol as C spells it, or a C++ function's name with its parameters."""
        return printed

    def is_imported(self, printed: str) -> bool:
        """Whether the code was compiled to take this symbol from a DLL."""
        return False

    def can_link(self, runtime: str) -> bool:
        """Whether it can link a compiler's runtime of this name."""
        return True


class Mingw(Dialect):
    name = "mingw"
    system = WINDOWS
    linker = WINDOWS.linker
    signs = re.compile(rf"mingw|(ld|collect2)\.exe|__imp_|dllimport|\.(obj|dll)\b|{_DRIVE}")
    build_signs: tuple[str, ...] = (
        "-w64-mingw32/",
        "-w64-mingw32-ld",
        "/msys64/",
        "\\msys64\\",
        "MinGW Makefiles",
        "MSYS Makefiles",
    )

    def symbol(self, printed: str) -> str:
        printed = _IMPORTED.sub("", printed.strip('"'), count=1)
        function = re.search(r"__(?:cdecl|stdcall) (\w+\(.*)", printed)
        return function[1] if function else re.sub(r"@\d+$", "", printed)

    def is_imported(self, printed: str) -> bool:
        return bool(_IMPORTED.match(printed.strip('"')))


class Microsoft(Mingw):
    """link.exe and lld-link."""

    name = "msvc"
    linker = MicrosoftLinker()
    takes_in_order = False
    search_option = "/LIBPATH:"
    signs = re.compile(r"\bLNK\d{4}\b|lld-link")
    build_signs = ("identification is MSVC", "Building for: Visual Studio", "cl.exe", ".vcxproj")
    _RUNTIMES = (("iomp5", "libiomp5md"), ("omp", "libomp"), ("ifcore", "libifcoremd"))

    def libraries(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(f"{dict(self._RUNTIMES).get(name, name)}.lib" for name in names)

    def can_link(self, runtime: str) -> bool:
        return runtime not in ("gfortran", "gomp", "quadmath", "stdc++", "m", "pthread", "dl")


class Apple(Dialect):
    name = "apple_ld"
    system = MACOS
    linker = AppleLinker()
    takes_in_order = False
    signs = re.compile(
        r"\", referenced from:|ld64|ld: (library|framework) |\.(dylib|tbd)\b|\.framework/|dyld"
        r"|ld: warning: ignoring file|Symbol not found: |in flat namespace"
    )
    build_signs = ("identification is AppleClang", "/Xcode.app/", "/Developer/CommandLineTools/")

    def libraries(self, names: Iterable[str]) -> tuple[str, ...]:
        """A name that begins with a capital is a framework's."""
        words = (("-framework", n) if n[:1].isupper() else self.linker.library(n) for n in names)
        return tuple(word for each in words for word in each)

    def symbol(self, printed: str) -> str:
        return printed if "(" in printed else printed.removeprefix("_")


GNU = Dialect()
_DIALECTS = (Microsoft(), Apple(), Mingw(), GNU)  # those whose signs are surest come first


def of_link(text: str) -> Dialect | None:
    """The dialect that a link's command and messages show, if they show one."""
    is_elf = re.search(
        r"(?m)^\s*/usr/bin/ld(\.(bfd|gold))?: ", text
    )  # whatever its files are called
    return GNU if is_elf else next((each for each in _DIALECTS if each.signs.search(text)), None)


def of_build(text: str) -> Dialect | None:
    """The dialect that a whole log shows, if it is not that of Linux."""
    return next((d for d in _DIALECTS if any(sign in text for sign in d.build_signs)), None)


def named(name: str) -> Dialect | None:
    return next((each for each in _DIALECTS if each.name == name), None)


def of_target(system: System, linker: GnuLinker) -> Dialect:
    fitting = [each for each in _DIALECTS if each.system is system] or [GNU]
    return next((each for each in fitting if type(each.linker) is type(linker)), fitting[-1])


def library_name(file: str) -> str | None:
    """The name by which the linker of any system knows a file."""
    return next(filter(None, (system.library_name(file) for system in SYSTEMS)), None)


def is_archive(file: Path | str) -> bool:
    return any(system.is_archive(file) for system in SYSTEMS)


def is_shared(file: str) -> bool:
    return any(system.is_shared(file) for system in SYSTEMS)
