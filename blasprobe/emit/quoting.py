"""A user's text, made to stay text in each language that is generated."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable

from blasprobe.errors import BadInput

# No quoting carries these through every tool between a generated file and a running program.
_UNSAFE = {
    ":": "the loader splits run paths and preloads at a colon",
    ";": "CMake splits lists at a semicolon",
    "$": "the loader and build tools expand what follows a dollar sign",
    ",": "the compiler splits linker options at a comma",
    "\\": "CMake takes a backslash for a folder separator",
    '"': "CMake's build files do not survive a double quote",
    "`": "CMake leaves a backquote for the shell to run",
    "|": "Ninja cannot name a file with a vertical bar",
    "[": "CMake does not split lists inside brackets",
    "]": "CMake does not split lists inside brackets",
}


def refuse_unsafe(paths: Iterable[str | os.PathLike[str]]) -> None:
    for path in map(os.fspath, paths):
        for character in path:
            cause = _UNSAFE.get(character)
            if (not character.isprintable() and not character.isspace()) or character < " ":
                cause = "build files cannot hold control characters or invalid UTF-8"
            if cause:
                raise BadInput(
                    "path-unsafe",
                    f"the path {path!r} cannot be used, because it holds {character!r}",
                    evidence=[cause],
                    fix="rename the folder, or make a symbolic link to it and name that instead",
                )


def cmake(text: object) -> str:
    """One quoted argument."""
    escaped = re.sub(r'([\\"$@;])', r"\\\1", str(text))
    return '"' + escaped.replace("\n", "\\n").replace("\r", "\\r") + '"'


def sh(text: object) -> str:
    """One word."""
    return shlex.quote(str(text))


def c(text: object) -> str:
    """A string literal."""
    data = os.fsencode(str(text))
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in data)
    return f'"{"".join(plain)}"'


def pc(text: object) -> str:
    """One word of a pkg-config file."""
    return re.sub(r"([\s\\\"'#])", r"\\\1", str(text))
