"""Temporary folders. One that a killed process left behind is removed by the next."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from blasprobe.core import MachineFailed, refuse_shortage
from blasprobe.host import inputs, system
from blasprobe.host.cache import cache_root, is_noexec
from blasprobe.host.trace import is_debugging, kept_folder

_PREFIX = ".blasprobe-scratch-"
_LOCK = ".lock"


@contextlib.contextmanager
def claimed(folder: Path, wait: bool = True, mode: int = 0o777) -> Iterator[None]:
    """Makes the folder, has it alone, and removes it once it is empty.

    The lock is on a file, since only that holds across the machines of a cluster.
    """
    while True:
        with contextlib.suppress(FileExistsError):
            folder.mkdir(mode)
        with contextlib.ExitStack() as stack:
            stack.callback(_remove_if_empty, folder)
            try:
                stack.enter_context(system.locked(folder / _LOCK, wait))
            except FileNotFoundError:  # its last holder has just removed it
                if folder.is_symlink():
                    raise
                continue
            yield
            return


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def clear(folder: Path) -> None:
    """Empties a claimed folder, but for what is in use. Its next holder tries that again."""
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        elif path.name != _LOCK:
            with contextlib.suppress(FileNotFoundError, PermissionError):
                path.unlink()


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A new folder. Without `parent`, one from which programs can be run."""
    place = parent or _for_programs(tempfile.gettempdir())
    try:
        if is_debugging() and not parent:
            inputs.ignore(folder := kept_folder(place))
            yield folder
            return
        _sweep(place)
        folder = place / f"{_PREFIX}{os.urandom(6).hex()}"
        inputs.ignore(folder)
        with claimed(folder, mode=0o700):
            try:
                yield folder
            finally:
                clear(folder)
    except OSError as error:
        refuse_shortage(error, f"work in {place}")
        raise


@functools.cache
def _for_programs(temporary: str) -> Path:
    if not is_noexec(Path(temporary)):
        return Path(temporary)
    with contextlib.suppress(OSError):
        if not is_noexec(folder := cache_root()):
            folder.mkdir(parents=True, exist_ok=True)
            return folder
    message = f"no program can be run from {temporary}: it is mounted noexec"
    raise MachineFailed(message, fix="set TMPDIR to a folder on another file system")


@functools.cache
def _sweep(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):  # it is in use
            if system.is_own(folder) and not folder.is_symlink():
                with claimed(folder, wait=False):
                    clear(folder)
