"""musl's loader, which is its C library too. It binds every name at once, and knows no versions."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from blasprobe.binary import try_read
from blasprobe.host import inputs
from blasprobe.platforms.loaders.base import Loader
from blasprobe.platforms.loaders.linux import LinuxLoader
from blasprobe.platforms.loaders.records import Loaded, Reason, Source
from blasprobe.platforms.systems import MUSL

_ITSELF = re.compile(r"lib(c|pthread|rt|m|dl|util|xnet)\.|ld-musl-")
_ORIGIN = re.compile(r"\$ORIGIN|\$\{ORIGIN\}")
_ARCHITECTURES = {"ppc64le": "powerpc64le", "arm": "armhf"}
_DEFAULT_PATH = "/lib:/usr/local/lib:/usr/lib"


def _split(text: str) -> tuple[str, ...]:
    return tuple(re.findall("[^:\n]+", text))


@dataclass(frozen=True)
class MuslLoader(LinuxLoader):
    system = MUSL
    knows_sonames = False

    @classmethod
    def here(cls, machine: str, sysroot: Path | None = None) -> Loader:
        folders = _split(os.environ.get("LD_LIBRARY_PATH", ""))
        preload = tuple(re.findall(r"[^\s:]+", os.environ.get("LD_PRELOAD", "")))
        return cls(machine, folders, sysroot or Path("/"), preload)

    @property
    def _architecture(self) -> str:
        return _ARCHITECTURES.get(self.machine, self.machine)

    @property
    def _own_path(self) -> str:
        named = self.program and self.program.binary and self.program.binary.interpreter
        return named or f"/lib/ld-musl-{self._architecture}.so.1"

    def _rooted(self, path: str) -> Path:
        return self.root / path.lstrip("/") if path.startswith("/") else Path(path)

    @property
    def is_installed(self) -> bool:
        return bool(self.find("libc.so").binary)

    @functools.cached_property
    def _system_path(self) -> tuple[str, Source]:
        prefix = PurePosixPath(self._own_path).parent.parent
        file = self._rooted(str(prefix / f"etc/ld-musl-{self._architecture}.path"))
        inputs.consulted(file)
        with contextlib.suppress(OSError):
            if file.is_file():
                return os.fsdecode(file.read_bytes()), "ld-musl.path"
        return _DEFAULT_PATH, "default folder"

    @property
    def default_folders(self) -> list[Path]:
        return list(map(self._rooted, _split(self._system_path[0])))

    def _keys(self, entry: Loaded) -> list[str]:
        """A soname counts for nothing: a file that was opened by its path is searched for again."""
        return [entry.name]

    def find(self, name: str, parent: Loaded | None = None, rpath: Sequence[Path] = ()) -> Loaded:
        if not _ITSELF.match(name):
            return super().find(name, parent, rpath)
        path = self._rooted(self._own_path)
        binary = try_read(path)
        if not binary or binary.machine != self.machine:
            return Loaded(name, None, None, Reason("the system"), parent)
        return Loaded(name, binary, path, Reason("the system"), parent)

    def candidates(
        self, name: str, parent: Loaded | None, rpath: Sequence[Path] = ()
    ) -> Iterator[tuple[Path, Reason]]:
        if "/" in name:
            yield from ((path, Reason("named by path")) for path in self._places(name))
            return
        for text in self.library_path:
            yield from ((folder / name, Reason("LD_LIBRARY_PATH")) for folder in self._places(text))
        for owner in self._requesters(parent):
            yield from ((folder / name, reason) for folder, reason in self._run_path(owner))
        yield from ((folder / name, Reason("RPATH", "the program")) for folder in rpath)
        yield from (
            (folder / name, Reason(self._system_path[1])) for folder in self.default_folders
        )

    def _run_path(self, owner: Loaded) -> Iterator[tuple[Path, Reason]]:
        """RUNPATH is inherited as RPATH is. One token other than $ORIGIN voids the whole list."""
        if not owner.binary or not owner.path:
            return
        texts = owner.binary.runpath or owner.binary.rpath
        if any("$" in _ORIGIN.sub("", text) for text in texts):
            return
        reason = Reason("RUNPATH" if owner.binary.runpath else "RPATH", Path(owner.name).name)
        origin = str(owner.path.absolute().parent)
        for text in filter(None, texts):
            if _ORIGIN.search(text):
                yield Path(origin.join(_ORIGIN.split(text))), reason
            else:
                yield from ((folder, reason) for folder in self._places(text))

    def _places(self, text: str) -> list[Path]:
        """Under a sysroot an absolute path is tried there first, and then as it is, as in qemu."""
        return list(dict.fromkeys([self._rooted(text), Path(text)]))
