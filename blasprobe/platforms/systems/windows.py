"""Windows, with MinGW's tools or Microsoft's."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from blasprobe.host import system
from blasprobe.platforms.linkers import GnuLinker, MicrosoftLinker, MingwLinker
from blasprobe.platforms.systems.base import System

_IS_HOST = system.NAME == "windows"
_MSYS2 = ("ucrt64", "mingw64", "clang64", "clangarm64")


class Windows(System):
    title = "Windows"
    short_title = "Windows"
    format = "pe"
    format_title = "PE"
    linker = MingwLinker()

    shared_suffix = ".dll"
    shared_glob = "*.[dD][lL][lL]"
    program_suffix = ".exe"
    library_path_variable = "PATH"

    has_run_paths = False
    # No DLL, no entry point, and a bad image. Wine passes on only the last byte.
    load_failures = tuple(
        status - (1 << 32) if _IS_HOST else status & 0xFF
        for status in (0xC0000135, 0xC0000139, 0xC000007B)
    )
    # On x64, a double complex result goes through a first argument under both conventions.
    complex_witness = "c"
    import_attribute = "__declspec(dllimport)"
    ignored_options = ("-fPIC",)
    compilers = ("cl", "cc", "gcc", "clang")  # cl is on PATH only in a prompt that was made for it
    compiler_advice = "MSYS2's {package}, or Visual Studio with its Developer Prompt"
    implicit_libraries = (
        *("mingw32", "gcc", "gcc_eh", "moldname", "mingwex", "msvcrt"),
        *("libcmt", "libvcruntime", "libucrt", "oldnames", "uuid"),
        *("kernel32", "advapi32", "shell32", "user32"),
    )
    folder_variables = ("LIB", "LIBRARY_PATH", "PATH") if _IS_HOST else ("WINEPATH",)

    _loader = "WindowsLoader"
    _shared = re.compile(r".*\.(dll|pyd)", re.IGNORECASE)
    _linkable = re.compile(r"(?:lib)?(.+?)(?:\.dll)?\.(?:a|lib|dll)", re.IGNORECASE)

    def linker_for(self, triplet: str) -> GnuLinker:
        return MicrosoftLinker() if "msvc" in triplet else self.linker

    def cross_options(self, machine: str) -> str:
        emulator = " --emulator wine" if machine == "x86_64" else ""
        return f"--cc {machine}-w64-mingw32-gcc{emulator}"

    def run_variables(self, folders: Sequence[Path], bare: bool = False) -> dict[str, str]:
        name = "PATH" if _IS_HOST else "WINEPATH"
        own = "" if bare else os.environ.get(name, "")
        return {name: ";".join(filter(None, [*map(str, folders), own]))}

    def local_files(self, name: str, sysroot: str = "") -> list[str] | None:
        if _IS_HOST:
            return [name]
        prefix = os.environ.get("WINEPREFIX") or os.path.expanduser("~/.wine")
        path = f"{prefix}/dosdevices/{name[:2].lower()}{name[2:]}".replace("\\", "/")
        return [path] if os.path.exists(path) else None  # Wine may spell it in another case

    def vendor_root(self, pattern: str, root: Path) -> str | None:
        import glob

        named = re.fullmatch("%(.+?)%(.*)", pattern)
        folder = os.environ.get(named[1]) if named and _IS_HOST else None
        return glob.escape(f"{folder}{os.sep}") + named[2][1:] if named and folder else None

    def prefixes(self, root: Path, machine: str, cross: bool) -> Iterator[Path]:
        if _IS_HOST and not root.name:
            yield from map(Path, filter(None, [os.environ.get("MSYSTEM_PREFIX")]))
            yield from (_system_drive() / "msys64" / name for name in _MSYS2)
        else:
            own = root / f"usr/{machine}-w64-mingw32"
            yield from (own, own / "sys-root/mingw", *([root] if root.name else []))
        names = ("VCPKG_ROOT", "VCPKG_INSTALLATION_ROOT")
        homes = [Path(os.environ[name]) for name in names if os.environ.get(name)]
        architecture = {"x86_64": "x64", "aarch64": "arm64"}.get(machine, "x86")
        if _IS_HOST:
            homes.append(_system_drive() / "vcpkg")
        for home in homes:
            for kind in ("windows", "mingw-dynamic"):
                yield Path(home, "installed", f"{architecture}-{kind}")

    def shelves(self, root: Path, cross: bool) -> Iterator[Path]:
        if _IS_HOST and not root.name:
            yield _system_drive()
            yield from map(Path, filter(None, [os.environ.get("PROGRAMFILES")]))

    def link_files(self, name: str) -> tuple[str, ...]:
        return f"lib{name}.dll.a", f"{name}.dll.a", f"lib{name}.a", f"{name}.lib", f"lib{name}.lib"

    def is_archive(self, file: Path | str) -> bool:
        """An import library is named like one too."""
        return str(file).lower().endswith((".a", ".lib"))


def _system_drive() -> Path:
    return Path(os.environ.get("SYSTEMDRIVE", "C:"), "/")
