"""What one installation of glibc's loader has built in, read from its file and its cache."""

from __future__ import annotations

import functools
import glob
import itertools
import os
import re
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from blasprobe.core import refuse_shortage
from blasprobe.host import inputs
from blasprobe.host.system import MACHINE

_CACHE_MAGIC = b"glibc-ld.so.cache1.1"
_CACHE_HEADER_SIZE = 48
_CACHE_ENTRY = struct.Struct("=III4xQ")  # kind, name, path, hardware capabilities
_CACHE_NAMED_LEVEL = 1 << 62
_AVX512_1 = {"avx512cd", "avx512bw", "avx512dq", "avx512vl"}  # whatever the level
_CACHE_KINDS = {"i386": 0x3, "x86_64": 0x303, "ppc64le": 0x503, "aarch64": 0xA03}
_INTERPRETERS = {"x86_64": "lib64/ld-linux-x86-64.so.2", "aarch64": "lib/ld-linux-aarch64.so.1"}
_LOGGED = re.compile(
    rb"\t(?: +trying file=| search cache=|calling init: )(.+)|\tfile=(.*/.*?) \[\d+\];  "
)
# What each level of the x86-64 ABI adds, in the words of /proc/cpuinfo.
_LEVELS = {
    "x86-64-v2": "cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3",
    "x86-64-v3": "avx avx2 bmi1 bmi2 f16c fma abm movbe xsave",
    "x86-64-v4": "avx512f avx512bw avx512cd avx512dq avx512vl",
}


class Builtin(NamedTuple):
    folders: tuple[str, ...]  # searched last; relative to the root
    lib: str  # what $LIB stands for
    platform: str  # what $PLATFORM stands for
    subfolders: tuple[str, ...]  # tried in each folder before the folder itself
    settings: str  # the folder of ld.so.cache and ld.so.preload; relative to the root


def builtin(machine: str, root: Path, tunables: str, interpreter: str | None = None) -> Builtin:
    """What is built into the loader that a program names, or else into the system's.

    `tunables` is GLIBC_TUNABLES, which can hide processor features from the loader.
    """
    name = interpreter or _INTERPRETERS.get(machine)
    file = root / name.lstrip("/") if name else None
    return _builtin(machine, file, tunables, file and _version(file))


def _version(path: Path) -> inputs.Stamp:
    """A key under which a long-lived process may keep what it read from a file."""
    inputs.consulted(path)
    return inputs.stamp(path)


@functools.cache
def _builtin(machine: str, file: Path | None, tunables: str, _version: object) -> Builtin:
    triplet = f"{machine}-linux-gnu"
    native = machine == MACHINE
    cross = () if native else (f"usr/{triplet}/lib",)  # where a cross toolchain keeps its libc
    code = _contents(file) if file else b""
    named = re.search(rb"\0/([^\0]*)/ld\.so\.cache\0", code)
    settings = os.fsdecode(named[1]) if named else "etc"
    listed = re.search(rb"(?:/(?:[\w.+-]+/)*lib[\w./+-]*/\0)+", code)
    if listed:
        folders = tuple(name.strip("/") for name in listed[0].decode().split("\0") if name)
    else:
        folders = (f"lib/{triplet}", f"usr/lib/{triplet}", "lib64", "usr/lib64", "lib", "usr/lib")

    features = processor_features(tunables) if native else frozenset()
    levels = list(itertools.takewhile(lambda name: features >= set(_LEVELS[name].split()), _LEVELS))
    intel = "GenuineIntel" in features
    platform = "haswell" if intel and "x86-64-v3" in levels else machine
    subfolders = [f"glibc-hwcaps/{name}" for name in reversed(levels) if b"glibc-hwcaps" in code]
    if b"Legacy HWCAP" in code or (code and b"glibc-hwcaps" not in code):  # before glibc 2.37
        parts = ["tls", platform]
        if intel and features >= _AVX512_1:
            parts.append("avx512_1")
        if machine == "x86_64":
            parts.append("x86_64")
        if "atomics" in features:
            parts.append("atomics")
        choices = itertools.product(*((part, "") for part in parts))
        subfolders += ("/".join(filter(None, choice)) for choice in choices if any(choice))
    lib = folders[0].removeprefix("usr/")
    return Builtin((*folders, *cross), lib, platform, tuple(dict.fromkeys(subfolders)), settings)


def processor_features(tunables: str = "") -> frozenset[str]:
    first = _contents(Path("/proc/cpuinfo")).decode(errors="replace").partition("\n\n")[0]
    words = re.findall(r"^(?:flags|Features|vendor_id)\s*:(.*)", first, re.MULTILINE)
    masks = re.search(r"glibc\.cpu\.hwcaps=([^:]*)", tunables)
    hidden = re.findall(r"-(\w+)", masks[1].lower()) if masks else ()
    return frozenset(" ".join(words).split()).difference(hidden)


def _contents(path: Path) -> bytes:
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError as error:
        refuse_shortage(error, f"read {path}")
        return b""


def system_preloads(settings: Path) -> list[str]:
    text = os.fsdecode(_contents(settings / "ld.so.preload"))
    return re.sub("#.*", "", text).replace(":", " ").split()


def configured_folders(root: Path) -> list[Path]:
    """The folders that ld.so.conf names, itself or through the files that it includes."""
    files, folders = [root / "etc/ld.so.conf"], []
    if not inputs.exists(files[0]):
        files = _matching(root, "etc/ld.so.conf.d/*.conf")
    for file in files:
        inputs.consulted(file)
        for line in os.fsdecode(_contents(file)).splitlines():
            text = line.partition("#")[0].strip()
            if text.startswith("/"):
                folders.append(root / text.partition("=")[0].strip().lstrip("/"))
            for pattern in text.split()[1:] if text.split()[:1] == ["include"] else ():
                base = root if pattern.startswith("/") else file.parent
                included = map(Path, map(os.path.normpath, _matching(base, pattern.lstrip("/"))))
                files += [path for path in included if path not in files]
    return folders


def _matching(folder: Path, pattern: str) -> list[Path]:
    return list(map(Path, inputs.matching(os.path.join(glob.escape(str(folder)), pattern))))


def cache(settings: Path, machine: str, subfolders: Sequence[str]) -> Mapping[str, Sequence[str]]:
    """The files that ld.so.cache lists under each name, for this processor, best first."""
    file = settings / "ld.so.cache"
    return _cache(file, machine, subfolders, _version(file))


@functools.lru_cache(maxsize=16)
def _cache(
    source: Path, machine: str, subfolders: Sequence[str], _version: object
) -> Mapping[str, Sequence[str]]:
    ranked: dict[str, list[tuple[int, str]]] = {}
    data = _contents(source)
    try:
        data = data[data.index(_CACHE_MAGIC) :]  # an older format may come first
        (count,) = struct.unpack_from("=I", data, len(_CACHE_MAGIC))
        entries = data[_CACHE_HEADER_SIZE : _CACHE_HEADER_SIZE + count * _CACHE_ENTRY.size]
        for kind, name, file, capabilities in _CACHE_ENTRY.iter_unpack(entries):
            if kind != _CACHE_KINDS.get(machine, kind):
                continue
            key, path = (os.fsdecode(data[at : data.index(0, at)]) for at in (name, file))
            rank: int | None = len(subfolders)
            if capabilities:
                folder = os.path.dirname(path)
                named = bool(capabilities & _CACHE_NAMED_LEVEL)
                fits = (
                    at
                    for at, subfolder in enumerate(subfolders)
                    if folder.endswith(f"/{subfolder}") and named == ("glibc-hwcaps" in subfolder)
                )
                rank = next(fits, None)
            if rank is not None:
                ranked.setdefault(key, []).append((rank, path))
    except (ValueError, struct.error):
        pass  # the loader too carries on without a usable cache
    return {
        key: [path for _, path in sorted(entries, key=lambda entry: entry[0])]
        for key, entries in ranked.items()
    }


def log_variables(stem: Path) -> dict[str, str]:
    """Variables under which the loader logs the files that it tries, in STEM.PID."""
    return {"LD_DEBUG": "libs,files", "LD_DEBUG_OUTPUT": str(stem)}


def logged_files(log: bytes) -> set[str]:
    """The files that such a log names, found or not, and the list of preloads."""
    names = {os.fsdecode(tried or opened) for tried, opened in set(_LOGGED.findall(log))}
    caches = (name for name in names if name.endswith("/ld.so.cache"))
    return names | {name.removesuffix("cache") + "preload" for name in caches}
