"""Writing generated files without ever losing one that someone else wrote."""

from __future__ import annotations

import errno
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from blasprobe.binary import map_file
from blasprobe.document import MARK
from blasprobe.errors import BadInput, refuse_shortage
from blasprobe.update import STAGING, updating

__all__ = ["MARK", "is_generated", "recover", "refuse_foreign", "unwritable", "write_files"]


def is_generated(path: Path) -> bool:
    try:
        return map_file(path).find(MARK.encode()) >= 0
    except OSError as error:
        refuse_shortage(error, f"read {path}")
        return False


def refuse_foreign(folder: Path, names: Iterable[str]) -> None:
    for path in (folder / name for name in names):
        empty = os.path.isfile(path) and not os.path.getsize(path)  # as from mktemp
        if os.path.lexists(path) and not empty and not is_generated(path):
            raise BadInput(
                "output-exists",
                f"{path} exists, and blasprobe did not generate it",
                fix="choose another place with -o, or move that file away",
            )


def unwritable(folder: Path, error: OSError) -> BadInput:
    in_the_way = isinstance(error, FileExistsError | NotADirectoryError)
    cause = "a file is in the way of a folder" if in_the_way else error.strerror
    return BadInput(
        "output-unwritable",
        f"cannot write to {folder}: {cause}",
        fix="free some space there, or choose another folder with -o"
        if error.errno in (errno.ENOSPC, errno.EDQUOT)
        else "choose a folder that you can write to, with -o",
    )


def write_files(
    folder: Path,
    files: Mapping[str, bytes],
    executable: Collection[str] = (),
    obsolete: Iterable[str] = (),
    links: Mapping[str, str] = {},
    owned: Collection[str] = (),
) -> None:
    """Replace the files and symbolic links, all or none.

    Files named in `obsolete` are removed if an earlier run wrote them and this one does not.
    Those in `owned` are known to be ours, though they may be damaged.
    """
    unused = set(obsolete).difference(files, links)

    def is_current(name: str) -> bool:
        """An untouched file does not make the user's build start over."""
        path = folder / name
        if name in links:
            return path.is_symlink() and os.readlink(path) == links[name]
        same = path.is_file() and path.read_bytes() == files[name]
        return same and (name not in executable or os.access(path, os.X_OK))

    def changes() -> tuple[list[str], list[str]]:
        due = [name for name in (*files, *links) if not is_current(name)]
        refuse_foreign(folder, (name for name in due if name not in owned))
        return due, [name for name in unused if is_generated(folder / name)]

    try:
        if not (folder / STAGING).exists() and not any(changes()):
            return
        with updating(folder) as update:
            due, left_over = changes()
            for name in due:
                if name in links:
                    update.link(name, links[name])
                else:
                    update.write(name, files[name], 0o777 if name in executable else 0o666)
            for name in left_over:
                update.remove(name)
            update.commit()
    except OSError as error:
        raise unwritable(folder, error) from error


def recover(folder: Path) -> None:
    """Finishes what a killed process left half done there."""
    if os.path.exists(folder / STAGING):
        write_files(folder, {})


def present(folder: Path, *patterns: str) -> list[str]:
    """The names in `folder` that match."""
    return [str(path.relative_to(folder)) for pattern in patterns for path in folder.glob(pattern)]
