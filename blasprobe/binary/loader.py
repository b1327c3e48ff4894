"""Which files glibc's loader would load, in its order, worked out without running anything."""

from __future__ import annotations

import functools
import os
import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from blasprobe.binary.reader import try_read
from blasprobe.binary.records import Binary

_CACHE_MAGIC = b"glibc-ld.so.cache1.1"
_CACHE_HEADER_SIZE = 48
_CACHE_ENTRY = struct.Struct("=4xII4xQ")  # name, path, hardware capabilities


@dataclass(frozen=True)
class Loaded:
    """One request for a library, and its answer. `binary` is None if nothing was found."""

    name: str
    binary: Binary | None
    path: Path | None  # as the loader spells it
    reason: str
    parent: Loaded | None = None


@dataclass(frozen=True)
class Loader:
    machine: str
    library_path: tuple[str, ...] = ()  # LD_LIBRARY_PATH
    root: Path = Path("/")

    @classmethod
    def here(cls, machine: str, sysroot: Path | None = None) -> Loader:
        """The loader as this process's environment sets it up."""
        value = os.environ.get("LD_LIBRARY_PATH")
        return cls(machine, tuple(re.split("[:;]", value)) if value else (), sysroot or Path("/"))

    @property
    def default_folders(self) -> list[Path]:
        triplet = f"{self.machine}-linux-gnu"
        names = (f"lib/{triplet}", f"usr/lib/{triplet}", "lib64", "usr/lib64", "lib", "usr/lib")
        return [self.root / name for name in (*names, f"usr/{triplet}/lib")]

    def load(self, files: Sequence[Path], rpath: Sequence[Path] = ()) -> list[Loaded]:
        """These files and then, breadth first, all they need, under a program with this RPATH."""
        order = [Loaded(str(file), try_read(file), file, "given") for file in files]
        known = {name for entry in order if entry.binary and (name := entry.binary.soname)}
        for parent in order:
            for name in parent.binary.needed if parent.binary else ():
                if name in known:
                    continue
                entry = self.find(name, parent, rpath)
                known.add(name)
                if entry.binary and entry.binary.soname:
                    known.add(entry.binary.soname)
                if not entry.binary or all(entry.binary.path != _real(other) for other in order):
                    order.append(entry)
        return order

    def find(self, name: str, parent: Loaded | None = None, rpath: Sequence[Path] = ()) -> Loaded:
        for path, reason in self.candidates(name, parent, rpath):
            binary = try_read(path) if os.path.exists(path) else None
            if binary and (binary.format, binary.machine) == ("elf", self.machine):
                return Loaded(name, binary, path, reason, parent)
        return Loaded(name, None, None, "not found", parent)

    def candidates(
        self, name: str, parent: Loaded | None, rpath: Sequence[Path] = ()
    ) -> Iterator[tuple[Path, str]]:
        """Every place that the loader tries for this name, and why."""
        if "/" in name:
            yield self._expand(name, parent), "named by path"
            return
        runpath = parent.binary.runpath if parent and parent.binary else ()
        if not runpath:
            owner = parent
            while owner and owner.binary:
                for folder in () if owner.binary.runpath else owner.binary.rpath:
                    yield self._expand(folder, owner) / name, f"RPATH of {Path(owner.name).name}"
                owner = owner.parent
            yield from ((folder / name, "RPATH of the program") for folder in rpath)
        yield from ((Path(folder, name), "LD_LIBRARY_PATH") for folder in self.library_path)
        if parent:
            for folder in runpath:
                yield self._expand(folder, parent) / name, f"RUNPATH of {Path(parent.name).name}"
        for cached in _read_cache(self.root / "etc/ld.so.cache").get(name, ()):
            yield self.root / cached.lstrip("/"), "ld.so.cache"
        yield from ((folder / name, "default folder") for folder in self.default_folders)

    def _expand(self, text: str, owner: Loaded | None) -> Path:
        if text.startswith("/"):
            return self.root / text.lstrip("/")
        origin = str(owner.path.parent) if owner and owner.path else "."
        return Path(re.sub(r"\$ORIGIN\b|\$\{ORIGIN\}", lambda _: origin, text))


def _real(entry: Loaded) -> Path | None:
    return entry.binary.path if entry.binary else None


@functools.cache
def _read_cache(path: Path) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    try:
        data = path.read_bytes()
        data = data[data.index(_CACHE_MAGIC) :]  # an older format may come first
        (count,) = struct.unpack_from("=I", data, len(_CACHE_MAGIC))
        entries = data[_CACHE_HEADER_SIZE : _CACHE_HEADER_SIZE + count * _CACHE_ENTRY.size]
        for name, file, capabilities in _CACHE_ENTRY.iter_unpack(entries):
            if not capabilities:
                key, value = (os.fsdecode(data[at : data.index(0, at)]) for at in (name, file))
                found.setdefault(key, []).append(value)
    except (OSError, ValueError, struct.error):
        pass  # the loader too carries on without a usable cache
    return found
