"""Folders that are named after their contents, and so never change."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from blasprobe.host import inputs, system
from blasprobe.host.cache import digest
from blasprobe.host.scratch import scratch_folder


def store(parent: Path, label: str, files: Mapping[str, bytes]) -> Path:
    """The folder of these files. A compiler may be reading it, so only damage is replaced."""
    contents = ascii(sorted((name, digest(data)) for name, data in files.items()))
    folder = parent / f"{label}-{digest(contents.encode())[:16]}"
    inputs.ignore(folder)
    if due := [name for name, data in files.items() if not _holds(folder / name, data)]:
        with scratch_folder(parent) as scratch:
            for name in due:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch / "new").write_bytes(files[name])
                _install(scratch / "new", folder / name, files[name])
    paths = [folder / name for name in files]
    inputs.produced(*paths, *{path.parent for path in paths})
    return folder


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data


def _install(new: Path, path: Path, data: bytes) -> None:
    try:
        os.link(new, path)  # unlike a rename, it leaves alone what another call has just written
    except OSError:
        if not _holds(path, data):
            system.replace(new, path)
    new.unlink(missing_ok=True)
