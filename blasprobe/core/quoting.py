"""A user's text, made to stay text in each language that is generated."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import PurePath


def _plain(text: object) -> str:
    """A path gets forward slashes, which tools take on Windows too."""
    return text.as_posix() if isinstance(text, PurePath) else str(text)


def cmake(text: object) -> str:
    """The text as one quoted argument of CMake."""
    escaped = re.sub(r'([\\"$@;])', r"\\\1", _plain(text))
    return '"' + escaped.replace("\n", "\\n").replace("\r", "\\r") + '"'


def sh(text: object) -> str:
    """The text as one word of a shell."""
    return shlex.quote(_plain(text))


def c(text: object) -> str:
    """A string literal."""
    data = os.fsencode(_plain(text))
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in data)
    return f'"{"".join(plain)}"'


def pc(text: object) -> str:
    """The text as one word of a pkg-config file."""
    return re.sub(r"([\s\\\"'#])", r"\\\1", _plain(text))


def tcl(text: object) -> str:
    """The text as one word of Tcl."""
    return '"' + re.sub(r'([\\"$\[\]{}])', r"\\\1", _plain(text)).replace("\n", "\\n") + '"'
