"""What the loaders of Linux's two C libraries have in common."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from blasprobe.binary import Binary
from blasprobe.platforms.loaders.base import Loader
from blasprobe.platforms.loaders.records import PRELOAD_SOURCES, Loaded, Reason


@dataclass(frozen=True)
class LinuxLoader(Loader):
    def _started(self, main: Loaded) -> list[Loaded]:
        assert main.binary
        loader, order = self, [main]
        if is_privileged(main.binary.path):
            loader = replace(loader, library_path=(), preload=())
        if main.binary.interpreter or main.binary.kind == "shared":
            preloads = (loader.preload, loader._system_preloads())
            for source, names in zip(PRELOAD_SOURCES, preloads, strict=True):
                loader._with_preloads(order, names, Reason(source))
        return loader._complete(order, (), loader._interpreter(main))

    def _system_preloads(self) -> Sequence[str]:
        return ()

    def _interpreter(self, main: Loaded) -> list[Loaded]:
        """The loader's own file, if that answers a request by its soname."""
        return []

    def _with_preloads(self, order: list[Loaded], names: Iterable[str], reason: Reason) -> None:
        for name in names:
            entry = replace(self.find(name, order[0]), reason=reason, error=None)
            paths = {other.binary.path for other in order if other.binary}
            is_loaded = entry.binary and entry.binary.path in paths
            if not is_loaded and not any(name in self._keys(other) for other in order):
                order.append(entry)

    def _is_library(self, binary: Binary) -> bool:
        """A library that can also be run, as libcap's can, looks like a program to the reader."""
        is_both = binary.kind == "executable" and ".so" in binary.path.name
        return binary.format == "elf" and (binary.kind == "shared" or is_both)


def is_privileged(program: Path) -> bool:
    """Whether a program gains rights as it starts, so that the loader ignores the environment."""
    if sys.platform != "linux":
        return False
    status = program.stat()
    if status.st_mode & stat.S_ISUID and status.st_uid != os.getuid():
        return True
    if status.st_mode & stat.S_ISGID and status.st_gid != os.getgid():
        return True
    try:
        return os.getuid() != 0 and bool(os.getxattr(program, "security.capability"))
    except OSError:
        return False
