"""Windows's loader, or Wine's where blasprobe runs on another system."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from blasprobe.binary import Binary
from blasprobe.core import refuse_shortage
from blasprobe.host import inputs
from blasprobe.platforms.loaders.base import Loader
from blasprobe.platforms.loaders.records import Loaded, Reason, Source
from blasprobe.platforms.loaders.windows_dlls import is_part_of_windows, is_redistributable
from blasprobe.platforms.systems import WINDOWS, default_system

_COMES_WITH_PYTHON = re.compile(r"(lib)?(python|pypy)3[\w.-]*\.dll|vcruntime140(_1)?\.dll")
_DEEPEST_PACKAGE = 10


def _is_native() -> bool:
    return default_system() is WINDOWS


@functools.lru_cache(maxsize=256)
def _listing(folder: Path, _version: object) -> Mapping[str, str]:
    try:
        return {name.lower(): name for name in sorted(os.listdir(folder))}
    except OSError as error:
        refuse_shortage(error, f"read {folder}")
        return {}


def _names_in(folder: Path) -> Mapping[str, str]:
    """A folder's names, by their lower case."""
    inputs.consulted(folder)
    return _listing(folder, inputs.stamp(folder))


def _child(folder: Path, *names: str) -> Path:
    """A path below a folder, in whichever case it has on the disk."""
    for name in names:
        folder /= name if _is_native() else _names_in(folder).get(name.lower(), name)
    return folder


def _from_wine(text: str, prefix: Path) -> str:
    """A folder of WINEPATH as this system spells it."""
    drive = re.match(r"([A-Za-z]):[\\/]*(.*)", text)
    if not drive:
        return text.replace("\\", "/")
    letter = drive[1].lower()
    top = prefix / "dosdevices" / f"{letter}:"
    top = Path("/") if letter == "z" and not inputs.exists(top) else Path(os.path.realpath(top))
    return str(_child(top, *re.findall(r"[^\\/]+", drive[2])))


@dataclass(frozen=True)
class WindowsLoader(Loader):
    system = WINDOWS

    windows: Path | None = None  # its own folder, if there is one to look in
    working_folder: Path | None = None

    @classmethod
    def bare(cls, machine: str, sysroot: Path | None = None) -> WindowsLoader:
        windows = None
        if sysroot and inputs.exists(_child(sysroot, "windows", "system32")):
            windows = _child(sysroot.absolute(), "windows")
        elif _is_native():
            windows = Path(os.environ.get("SYSTEMROOT", r"C:\Windows"))
        return cls(machine, root=sysroot.absolute() if sysroot else Path("/"), windows=windows)

    @classmethod
    def here(cls, machine: str, sysroot: Path | None = None) -> Loader:
        bare = cls.bare(machine, sysroot)
        windows, listed = bare.windows, os.environ.get(bare.path_variable, "")
        folders = [text for part in listed.split(";") if (text := part.strip('"'))]
        if not _is_native():
            prefix = Path(os.environ.get("WINEPREFIX") or os.path.expanduser("~/.wine"))
            folders = [_from_wine(text, prefix) for text in folders]
            if not windows and inputs.exists(prefix / "drive_c/windows/system32"):
                windows = prefix / "drive_c/windows"
        return cls(machine, tuple(folders), bare.root, windows=windows, working_folder=Path())

    @property
    def path_variable(self) -> Source:
        return "PATH" if _is_native() else "WINEPATH"

    @property
    def default_folders(self) -> list[Path]:
        if not self.windows:
            return []
        narrow = _child(self.windows, "syswow64")
        is_narrow = self.machine == "i386" and inputs.exists(narrow)
        return [narrow if is_narrow else _child(self.windows, "system32"), self.windows]

    def _key(self, name: str, parent: Loaded | None) -> str:
        return re.split(r"[\\/]", name)[-1].lower()

    def _keys(self, entry: Loaded) -> list[str]:
        return [self._key(entry.name, None)]

    def _needs(self, entry: Loaded) -> Sequence[str]:
        """Windows's own DLLs put off many that only some editions have."""
        needs = super()._needs(entry)
        if entry.binary and entry.reason.is_systems:
            return [name for name in needs if name not in entry.binary.delayed_needs]
        return needs

    def _is_library(self, binary: Binary) -> bool:
        """A plug-in may import from the program that opens it."""
        return self.system.can_load(binary)

    def _passes_over(self, binary: Binary | None) -> bool:
        return bool(binary and binary.format == "pe" and binary.machine != self.machine)

    def find(self, name: str, parent: Loaded | None = None, rpath: Sequence[Path] = ()) -> Loaded:
        if is_part_of_windows(name):
            return Loaded(name, None, None, Reason("the system"), parent)
        return super().find(name, parent, rpath)

    def _not_found(self, name: str, parent: Loaded | None, refused: Loaded | None) -> Loaded:
        if not self._executable(parent) and _COMES_WITH_PYTHON.fullmatch(name.lower()):
            is_pythons = "vcruntime" not in name.lower() or _module_of(parent)
            if is_pythons:
                return Loaded(name, None, None, Reason("the interpreter"), parent)
        # Only the Windows that will run it can tell whether Microsoft's runtime is installed.
        is_elsewhere = not _is_native() or (refused and refused.reason.is_systems)
        if is_elsewhere and is_redistributable(name):
            return Loaded(name, None, None, Reason("the system"), parent)
        return super()._not_found(name, parent, refused)

    def advice(self, entry: Loaded, found: Path | None) -> str:
        file, folder = (found, found.parent) if found else ("it", "its folder")
        if is_redistributable(entry.name):
            return f"install Microsoft's Visual C++ Redistributable, or copy {file} beside it"
        if _module_of(entry):
            return (
                f"bundle {file} with delvewheel, or pass {folder} to os.add_dll_directory; "
                "Python does not search PATH"
            )
        return f"copy {file} beside the program, or add {folder} to {self.path_variable}"

    def _executable(self, parent: Loaded | None) -> Binary | None:
        entries = (self.program, parent.lineage()[-1] if parent else None)
        binaries = (entry.binary for entry in entries if entry and entry.binary)
        return next((binary for binary in binaries if binary.kind == "executable"), None)

    def candidates(
        self, name: str, parent: Loaded | None, rpath: Sequence[Path] = ()
    ) -> Iterator[tuple[Path, Reason]]:
        file = name if "." in name else f"{name}.dll"
        for folder, source in self._folders(parent, rpath):
            yield _child(folder, file), Reason(source)

    def _folders(
        self, parent: Loaded | None, rpath: Sequence[Path]
    ) -> Iterator[tuple[Path, Source]]:
        first, program = parent.lineage()[-1] if parent else None, self._executable(parent)
        if first and first.path and first.binary is not program:
            yield first.path.absolute().parent, "its own folder"  # of a DLL opened by its path
        if program:
            yield program.path.parent, "the program's folder"
        if module := _module_of(parent):  # Python 3.8 and later heed neither PATH nor the folder
            yield from _folders_of_python(module)
            yield from ((folder, "system folder") for folder in self.default_folders[:1])
            return
        yield from ((folder, "system folder") for folder in self.default_folders)
        if program and self.working_folder:
            yield self.working_folder.absolute(), "the working folder"
        yield from (
            (folder, self.path_variable) for folder in (*rpath, *map(Path, self.library_path))
        )


def _module_of(entry: Loaded | None) -> Path | None:
    """The Python module on whose behalf a file is loaded."""
    path = entry.lineage()[-1].path if entry else None
    return path.absolute() if path and path.suffix.lower() == ".pyd" else None


def _folders_of_python(module: Path) -> Iterator[tuple[Path, Source]]:
    """Those that a repaired wheel adds as it is imported, and those of its interpreter."""
    is_in_package = True
    for folder in module.parents[:_DEEPEST_PACKAGE]:
        names = _names_in(folder)
        if is_in_package:
            added = [name for lower, name in names.items() if lower.endswith(".libs")]
            yield from ((folder / name, "its package's folder") for name in added)
            is_site = folder.name.lower() == "site-packages" or set(added) - {".libs"}
            is_in_package = not is_site and not any(name.endswith(".dist-info") for name in names)
        if "python.exe" in names:
            yield folder, "the program's folder"
            if "conda-meta" in names:
                yield _child(folder, "Library", "bin"), "conda's folder"
            return
