"""Writing generated files without ever losing one that someone else wrote."""

from __future__ import annotations

import errno
import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from blasprobe.core import BadInput, Code, refuse_shortage
from blasprobe.core.backend_json import GENERATOR, MARK, read_json
from blasprobe.host import system
from blasprobe.host.files import map_file
from blasprobe.host.folder_update import STAGING, updating

__all__ = [
    "INVENTORY",
    "MARK",
    "Owner",
    "inventory",
    "is_generated",
    "present",
    "recover",
    "refuse_foreign",
    "unwritable",
    "write_files",
]

INVENTORY = ".blasprobe-files"


class Owner(NamedTuple):
    """A command that lists the files that it writes in a folder, and so can remove them later."""

    command: str
    unlisted: Callable[[], Iterable[str]]  # those that a release without the list has left there
    inventory: str = INVENTORY


def inventory(path: Path) -> dict[str, list[str]]:
    """The files that each command wrote. Empty if there is no list, or a damaged one."""
    try:
        listed = read_json(path)["files"]
        return {
            command: [n for n in names if not Path(n).anchor and ".." not in Path(n).parts]
            for command, names in listed.items()
        }
    except OSError as error:
        refuse_shortage(error, f"read {path}")
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    return {}


def is_generated(path: Path) -> bool:
    try:
        return map_file(path).find(MARK.encode()) >= 0
    except OSError as error:
        refuse_shortage(error, f"read {path}")
        return False


def refuse_foreign(folder: Path, names: Iterable[str], ours: Collection[str] | None = None) -> None:
    """A file may be replaced if it has our mark and, where there is a list, is among `ours`."""
    for name in names:
        path = folder / name
        empty = os.path.isfile(path) and not os.path.getsize(path)  # as from mktemp
        is_ours = (ours is None or name in ours) and is_generated(path)
        if os.path.lexists(path) and not empty and not is_ours:
            raise BadInput(
                Code.OUTPUT_EXISTS,
                f"{path} exists, and blasprobe did not generate it",
                fix="choose another place with -o, or move that file away",
            )


def unwritable(folder: Path, error: OSError) -> BadInput:
    if system.is_in_use(error):
        names = (Path(name) for name in (error.filename, error.filename2) if name)
        used = next((path for path in names if STAGING not in path.parts), folder)
        message = f"cannot replace {used}: another program has it open"
        return BadInput(Code.OUTPUT_UNWRITABLE, message, fix="close that program, and try again")
    in_the_way = isinstance(error, FileExistsError | NotADirectoryError)
    cause = "a file is in the way of a folder" if in_the_way else error.strerror
    return BadInput(
        Code.OUTPUT_UNWRITABLE,
        f"cannot write to {folder}: {cause}",
        fix="free some space there, or choose another folder with -o"
        if error.errno in (errno.ENOSPC, errno.EDQUOT)
        else "choose a folder that you can write to, with -o",
    )


def write_files(
    folder: Path,
    files: Mapping[str, bytes],
    executable: Collection[str] = (),
    owner: Owner | None = None,
    links: Mapping[str, str] = {},
    owned: Collection[str] = (),
    check: Callable[[], None] | None = None,
) -> None:
    """Replace the files and symbolic links, all or none, and none if `check` then raises.

    What `owner` wrote earlier and does not write now is removed. Files in `owned` are known to be
    ours, though they may be damaged.
    """

    def is_current(name: str, contents: Mapping[str, bytes]) -> bool:
        """An untouched file does not make the user's build start over."""
        path = folder / name
        if name in links:
            return path.is_symlink() and os.readlink(path) == links[name]
        same = path.is_file() and path.read_bytes() == contents[name]
        return same and (name not in executable or os.access(path, os.X_OK))

    def changes() -> tuple[dict[str, bytes | None], list[str]]:
        listing, ours, unused = _ownership(folder, owner, [*files, *links])
        contents = {**files, **listing}
        due = [name for name in (*contents, *links) if not is_current(name, contents)]
        refuse_foreign(folder, (name for name in due if name not in owned), ours)
        return {n: contents.get(n) for n in due}, [n for n in unused if is_generated(folder / n)]

    try:
        if not (folder / STAGING).exists() and not any(changes()):
            return check() if check else None
        with updating(folder) as update:
            due, left_over = changes()
            for name, contents in due.items():
                if contents is None:
                    update.link(name, links[name])
                else:
                    update.write(name, contents, 0o777 if name in executable else 0o666)
            for name in left_over:
                update.remove(name)
            update.commit(check)
    except OSError as error:
        raise unwritable(folder, error) from error


def _ownership(
    folder: Path, owner: Owner | None, names: list[str]
) -> tuple[dict[str, bytes], set[str] | None, set[str]]:
    """The new list as a file, the names that may be replaced, and those that are left over."""
    if owner is None:
        return {}, None, set()
    lists = inventory(folder / owner.inventory)
    earlier = lists.pop(owner.command, None)
    mine = {*(owner.unlisted() if earlier is None else earlier)}
    others = {name for listed in lists.values() for name in listed}
    ours = None if earlier is None else mine | others | {owner.inventory}
    if any(Path(name).is_relative_to(Path(owner.inventory).parent) for name in names):
        lists[owner.command] = sorted(names)
    if not lists:
        return {}, ours, {*mine, owner.inventory}.difference(names)
    record = {"schema": 1, "generator": GENERATOR, "files": dict(sorted(lists.items()))}
    listing = {owner.inventory: f"{json.dumps(record, indent=1)}\n".encode()}
    return listing, ours, mine.difference(names, others)


def recover(folder: Path) -> None:
    """Finishes what a killed process left half done there."""
    if os.path.exists(folder / STAGING):
        write_files(folder, {})


def present(folder: Path, pattern: str, within: str = "") -> list[str]:
    """The files of `folder`, or of that subfolder, whose whole names match."""
    names = os.listdir(folder / within) if (folder / within).is_dir() else ()
    return [Path(within, name).as_posix() for name in names if re.fullmatch(pattern, name)]
