"""From a command's name to the file that the kernel would run."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from blasprobe.binary import Binary, read_binary, reading
from blasprobe.core import BadInput, Code, WrongUsage
from blasprobe.host.files import map_file
from blasprobe.host.python_shim import python_behind
from blasprobe.platforms import system_of
from blasprobe.program import python

_DEEPEST_SCRIPT = 5  # the kernel's own limit
_HEAD = 4096
_MOST_WORDS = 64
# How pip and uv start an interpreter whose path is too long for a first line, or holds a space.
_TRAMPOLINE = re.compile(r"""#!/bin/sh\n'''exec' (?:"([^"$`]+)"|'([^']+)'|([^\s"'$`]+)) """)
_STARTS_OTHERS = re.compile(
    r"exec[lv]p?e?|fexecve|posix_spawnp?|system|popen|dlopen|CreateProcess[AW]"
)


def locate(name: str | Path) -> Path:
    """A path as it is; a bare name from PATH, or else from the working folder."""
    text = os.path.expanduser(name)
    if not text:
        raise WrongUsage(Code.PROGRAM_MISSING, "the program's name is empty", fix="name a program")
    is_bare = not os.path.dirname(text)
    on_path = shutil.which(text) if is_bare else None
    if not on_path and is_bare and not os.path.lexists(text):
        raise BadInput(
            Code.PROGRAM_MISSING,
            f"the program {text} was not found",
            evidence=[f"looked on PATH: {os.environ.get('PATH', '')}"],
            fix="give its path",
        )
    return Path(on_path or text).absolute()


def existing(name: Path) -> Path:
    """As `locate`, except that what lies in the working folder comes before PATH."""
    return name.absolute() if os.path.lexists(name) else locate(name)


def executable_of(path: Path, may_ask: bool, machine: str | None = None) -> tuple[Path, Binary]:
    path = interpreter_of(path, may_ask)
    binary = read_binary(python.behind_redirector(path), machine)
    system = system_of(binary)
    if not system.can_load(binary) or binary.is_stub:
        raise BadInput(
            Code.PROGRAM_UNSUPPORTED,
            f"{path} is not a program or a shared library",
            evidence=[f"format: {binary.format}, kind: {binary.kind}"],
            fix=f"name the {system.title} program that is linked from it",
        )
    return path, binary


def machines_of(path: Path) -> Sequence[str | None]:
    """Those of a universal file's slices. Any other program has one that needs no name."""
    return executable_of(path, may_ask=False)[1].machines or [None]


def interpreter_of(path: Path, may_ask: bool) -> Path:
    """The file itself, or the interpreter that a script's first line leads to.

    pyenv and its like put a script in Python's place. Only by asking it can Python be found.
    """
    named = path
    for _ in range(_DEEPEST_SCRIPT):
        with reading(path):
            head = map_file(path)[:_HEAD]
        if not head.startswith(b"#!"):
            return path
        behind = python_behind(path) if may_ask and is_named_python(path) else None
        path = behind or _interpreter(path, os.fsdecode(head.partition(b"\0")[0]))
    raise BadInput(
        Code.PROGRAM_UNSUPPORTED,
        f"the interpreter of {named} is a script that never leads to a program",
        fix="correct its first line",
    )


def is_named_python(path: Path) -> bool:
    return bool(re.fullmatch(r"python(3(\.\d+t?)?)?(\.exe)?", path.name))


def _interpreter(script: Path, head: str) -> Path:
    if trampoline := _TRAMPOLINE.match(head):
        return locate(next(filter(None, trampoline.groups())))
    words = head[2:].partition("\n")[0].split(maxsplit=1)
    if len(words) == 2 and Path(words[0]).name == "env":
        words = _run_by_env(words[1])
    if not words:
        raise BadInput(
            Code.PROGRAM_UNSUPPORTED,
            f"the first line of {script} names no interpreter",
            fix="correct that line, or name the interpreter",
        )
    return locate(words[0])


def _run_by_env(arguments: str) -> list[str]:
    try:
        words = shlex.split(re.sub(r"^(-\w*S|--split-string=)", "", arguments))
    except ValueError:
        return []
    while words and (words[0].startswith("-") or "=" in words[0]):
        del words[: 2 if words[0] in ("-u", "--unset", "-C", "--chdir") else 1]
    return words


def starts_others(binary: Binary) -> bool:
    """Whether a file can run programs or open libraries, whose calls it does not show."""
    return any(map(_STARTS_OTHERS.fullmatch, binary.undefined))


def programs_in(arguments: Sequence[str]) -> list[Path]:
    """Those of a launcher's arguments that name a program, as in `mpirun -n 2 ./solver`."""
    # The text after `sh -c` is one argument.
    words = [
        part for text in arguments[:_MOST_WORDS] for part in (text, *text.split()[:_MOST_WORDS])
    ]
    paths = (shutil.which(word) for word in dict.fromkeys(words))
    return list(dict.fromkeys(Path(path).absolute() for path in paths if path))
