"""What any answer may depend on: the variables, the folder, the user, the machine and our code."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
import time
from collections.abc import Iterator

from blasprobe.host import system
from blasprobe.host.inputs import is_recent, stamp_of

# Every other variable counts, since a library or a compiler may read any.
_IRRELEVANT = re.compile(
    r"_|OLDPWD|PWD|SHLVL|COLUMNS|LINES|PS[1-4]|PROMPT|WT_SESSION"  # the shell's
    r"|(CARGO_)?MAKEFLAGS|MAKELEVEL|MAKEOVERRIDES|MAKE_TERM(OUT|ERR)|MAKE_RESTARTS|MFLAGS"
    r"|SSH_(AUTH_SOCK|CLIENT|CONNECTION|TTY)|XDG_SESSION_ID|TMUX(_PANE)?|WINDOWID"  # a login's
    r"|BLASPROBE_DEBUG|NO_COLOR"
)
_IMPORTED = time.time_ns()


def circumstances() -> object:
    """A value whose repr changes when they do. It may hold secrets, so write only its digest.

    Raises OSError if they cannot be told.
    """
    return (
        sorted(item for item in os.environ.items() if not _IRRELEVANT.fullmatch(item[0])),
        (os.getcwd(), working_folder()),
        system.machine_state(),
        (sys.executable, sys.prefix, sys.version),
        own_code(),
    )


def working_folder() -> str:
    """The working folder as a shell script sees it: by the links through which it was entered."""
    with contextlib.suppress(OSError):
        if os.path.isabs(named := os.environ.get("PWD", "")) and os.path.samefile(named, os.curdir):
            return named
    return os.getcwd()


@functools.cache  # a process keeps the code that it has imported
def own_code() -> list[str]:
    return sorted(_stamps_under(os.path.dirname(os.path.dirname(__file__))))


def _stamps_under(folder: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name == "__pycache__" or entry.name.startswith("."):
                continue
            if entry.is_dir():
                yield from _stamps_under(entry.path)
            elif is_recent(status := system.file_status(entry.path), _IMPORTED):
                raise OSError(f"{entry.path} changed after blasprobe started")
            else:
                yield stamp_of(status)
