"""Replaces several files of a folder at one stroke, and leaves its other files alone.

Each name first becomes a link through `current`, which leads to the old files. One rename turns
`current` to the new ones, and then each link gives way to its file. So whenever the process dies,
every name reads as old or every name as new, and the next update finishes the work.

Where there are no links, all the old files move aside before any new one arrives, so that no reader
meets both. If that fails they come back: at once, or with the next update if the process died.
"""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from blasprobe.host import system
from blasprobe.host.scratch import claimed, clear

STAGING = ".blasprobe-update"
_NO_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS)


class Update:
    def __init__(self, folder: Path) -> None:
        self._folder, self._staging = folder, folder / STAGING
        self._names: list[str] = []
        self._new_folders: list[Path] = []

    def write(self, name: str, contents: bytes, mode: int) -> None:
        self._names.append(name)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(self._staged("new", name), flags, mode), "wb") as stream:
            stream.write(contents)

    def link(self, name: str, target: str) -> None:
        self._names.append(name)
        self._stage_link("new", name, target)

    def remove(self, name: str) -> None:
        self._names.append(name)

    def commit(self, check: Callable[[], None] | None = None) -> None:
        """Puts the new files in place. If `check` then raises, the old ones come back."""
        for name in self._names:
            for folder in (self._folder / parent for parent in reversed(Path(name).parents)):
                if not folder.is_dir():
                    folder.mkdir()
                    self._new_folders.append(folder)
        if not check and len(self._names) < 2:
            for name in self._names:
                self._install(self._staging / "new" / name, self._folder / name)
        elif system.HAS_LINKS and self._keep_old():
            self._commit_by_links(check)
        else:
            self._commit_by_moves(check)

    def _commit_by_links(self, check: Callable[[], None] | None) -> None:
        for name in self._names:
            self._point(self._folder / name, self._staging / "current" / name)
        self._point(self._staging / "current", self._staging / "new")
        try:
            if check:
                check()
        except BaseException:
            self._point(self._staging / "current", self._staging / "old")
            raise

    def _commit_by_moves(self, check: Callable[[], None] | None) -> None:
        aside = f"aside-{os.urandom(4).hex()}"  # an earlier one may hold a file in use
        (undo := self._staging / f"{aside}.undo").touch()
        for name in self._names:
            if os.path.lexists(path := self._folder / name):
                system.replace(path, self._staged(aside, name))
        for name in self._names:
            self._staged("arrived", name).touch()
            self._install(self._staging / "new" / name, self._folder / name)
        if check:
            check()
        undo.unlink()

    def _undo_moves(self) -> None:
        for undo in self._staging.glob("*.undo"):
            arrived, aside = self._staging / "arrived", undo.with_suffix("")
            for mark in _files_under(arrived):
                (self._folder / mark.relative_to(arrived)).unlink(missing_ok=True)
                mark.unlink()
            for old in _files_under(aside):
                system.replace(old, self._folder / old.relative_to(aside))
            undo.unlink()

    def settle(self) -> None:
        """Undoes unfinished moves. Each link through `current` becomes what it reads as."""
        sides = [self._staging / side for side in ("old", "new", "arrived")]
        names = [path.relative_to(side) for side in sides for path in _files_under(side)]
        self._undo_moves()
        for name in names:
            path, source = self._folder / name, self._staging / "current" / name
            if path.is_symlink() and os.readlink(path) == _way(path, source):
                self._install(source, path)
        clear(self._staging)
        emptied = [self._folder / name.parent for name in names]
        for folder in (*emptied, *reversed(self._new_folders)):
            with contextlib.suppress(OSError):  # it holds something
                folder.rmdir()

    def _keep_old(self) -> bool:
        """Saves the old files. Returns False on a file system without links."""
        try:
            for name in self._names:
                if (path := self._folder / name).is_symlink():
                    self._stage_link("old", name, os.readlink(path))
                elif path.exists():
                    os.link(path, self._staged("old", name))
            self._point(self._staging / "current", self._staging / "old")
        except OSError as error:
            if error.errno not in _NO_LINKS:
                raise
            return False
        return True

    def _install(self, source: Path, path: Path) -> None:
        if source.is_symlink():
            self._point(path, Path(os.path.normpath(source.parent.resolve() / source.readlink())))
        elif source.exists():
            system.replace(source, path)
        else:
            path.unlink(missing_ok=True)

    def _staged(self, side: str, name: str) -> Path:
        path = self._staging / side / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _stage_link(self, side: str, name: str, target: str) -> None:
        staged = self._staged(side, name)
        staged.symlink_to(_way(staged, (self._folder / name).parent / target))

    def _point(self, path: Path, target: Path) -> None:
        link = self._staging / "link"
        link.unlink(missing_ok=True)
        link.symlink_to(_way(path, target))
        link.replace(path)


@contextlib.contextmanager
def updating(folder: Path) -> Iterator[Update]:
    """Waits for any other update of this folder, and settles one that was cut short."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    update = Update(folder.resolve())
    try:
        with claimed(folder / STAGING):
            update.settle()
            try:
                yield update
            finally:
                update.settle()
    except BaseException:
        with contextlib.suppress(OSError):  # another writer has come
            if is_new:
                folder.rmdir()
        raise


def _way(link: Path, target: Path) -> str:
    return os.path.relpath(target, link.parent.resolve())


def _files_under(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir() if folder.is_dir() else ():
        yield from _files_under(path) if path.is_dir() and not path.is_symlink() else (path,)
