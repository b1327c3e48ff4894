"""The paths that cannot be carried into a build, whatever the quoting."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from blasprobe.core.codes import Code
from blasprobe.core.errors import BadInput

_IN_RPATHS = {
    ":": "the loader splits RPATH and preloads at a colon",
    "$": "the loader and build tools expand what follows a dollar sign",
    ",": "the compiler splits linker options at a comma",
}
_IN_BUILD_FILES = {
    **_IN_RPATHS,
    ";": "CMake splits lists at a semicolon",
    "\\": "CMake takes a backslash for a folder separator",
    '"': "CMake's checks do not survive a double quote",
    "`": "CMake leaves a backquote for the shell to run",
    "|": "Ninja cannot name a file with a vertical bar",
    **dict.fromkeys("[]", "CMake does not split lists inside square brackets"),
    **dict.fromkeys("<>", "CMake takes angle brackets for parts of its own expressions"),
    **dict.fromkeys(map(chr, range(32)), "build files cannot hold control characters"),
    **dict.fromkeys(map(chr, range(0xDC80, 0xDD00)), "it is not valid UTF-8"),
}


def refuse_unsafe(paths: Iterable[str | os.PathLike[str]], *, rpath_only: bool = False) -> None:
    causes = _IN_RPATHS if rpath_only else _IN_BUILD_FILES
    for path in map(str, paths):
        if character := next((c for c in _names_in(path) if c in causes), None):
            raise BadInput(
                Code.PATH_UNSAFE,
                f"the path {path!r} cannot be used, because it holds {character!r}",
                evidence=[causes[character]],
                fix="rename the folder, or make a symbolic link to it and name that instead",
            )


def is_plain(path: os.PathLike[str]) -> bool:
    """Whether it survives a build tool that hands flags to a shell unquoted."""
    return bool(re.fullmatch(r"[\w/.+=@-]*", _names_in(str(path)), re.ASCII))


def _names_in(path: str) -> str:
    """The path less its drive letter, and with the slashes that we write in its place."""
    drive, rest = os.path.splitdrive(path)
    return (drive.removesuffix(":") + rest).replace(os.sep, "/")
