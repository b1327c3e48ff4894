"""GNU linker scripts that stand in for a library: the files that one leads to, and our own."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from blasprobe.binary import Damaged, reading, script_inputs
from blasprobe.core import listed
from blasprobe.core.templates import render
from blasprobe.host.inputs import exists
from blasprobe.host.scratch import scratch_folder
from blasprobe.platforms.systems import Linux
from blasprobe.platforms.toolchain import Toolchain

_DEEPEST = 8
# GCC's runtimes refer to these weakly, and under -static crash if only some are linked.
_THREAD_FUNCTIONS = (
    "pthread_create pthread_join pthread_self pthread_once pthread_key_create pthread_key_delete "
    "pthread_getspecific pthread_setspecific pthread_mutex_init pthread_mutex_destroy "
    "pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock pthread_cond_init "
    "pthread_cond_destroy pthread_cond_wait pthread_cond_signal pthread_cond_broadcast"
)


def group(inputs: Sequence[Path | str], if_used: Path | None = None) -> bytes:
    """A script that stands for these files and libraries, and for `if_used` where it is called."""
    return render("platforms/group.ld", inputs=inputs, if_used=if_used).encode()


def can_be_relative(toolchain: Toolchain) -> bool:
    """Whether this linker takes a script for a library, and starts its paths from its folder."""
    linker = toolchain.linker
    if not linker.may_be_gnu:
        return False
    with scratch_folder() as scratch:
        said = toolchain.run(
            *linker.print_version, "-o", Path(scratch, "none"), env={"LC_ALL": "C"}
        )
    gnu = re.search(r"^GNU ld (?:\(.*\)|version) (\d+)\.(\d+)", said.stdout, re.MULTILINE)
    return (int(gnu[1]), int(gnu[2])) >= (2, 35) if gnu else linker.reads_scripts


def static_group(inputs: Sequence[Path | str]) -> bytes:
    """A `group` for a program that loads no shared library."""
    return group(inputs) + f"EXTERN ( {_THREAD_FUNCTIONS} )\n".encode()


def refusal(name: str, reason: str) -> bytes:
    """A script that stops any link that asks for the library of this name."""
    return render("platforms/refusal.ld", name=name, reason=reason).encode()


def static_refusal(name: str, reason: str) -> bytes:
    """A `refusal` for a program that loads no shared library."""
    return refusal(f"{name} for -static", reason)


def refusal_mark(name: str) -> str:
    """Text that every release has put in its `refusal` of this name."""
    return f"there is no -l{name} in"


def link_inputs(path: Path, sysroot: Path | None = None) -> list[Path]:
    """The files that a linker reads when given this one: itself, or what its script names."""
    inputs: dict[Path, None] = {}
    followed: set[str] = set()

    def follow(file: Path, depth: int) -> None:
        with reading(file):
            names = script_inputs(file)
            if not names:
                inputs[file] = None
                return
            if (real := os.path.realpath(file)) in followed:
                return
            if depth == _DEEPEST:
                limit = f"or through more than {_DEEPEST} scripts"
                raise Damaged(f"it is a linker script that leads back to itself, {limit}")
            places = (_candidates(name, file, sysroot) for name in dict.fromkeys(names))
            found = [f for files in places if (f := next(filter(exists, files), None))]
            if not found:
                raise Damaged(f"it is a linker script, and {listed(names)} cannot be found")
        for named in found:
            follow(named, depth + 1)
        followed.add(real)

    follow(path, 0)
    return list(inputs)


def _candidates(name: str, script: Path, sysroot: Path | None) -> list[Path]:
    """Where a name in a script may be, in the linker's order."""
    if name.startswith("-l:"):
        return [script.parent / name[3:]]
    if name.startswith("-l"):
        return [script.parent / file for file in Linux().link_files(name[2:])]
    if (
        sysroot
        and name.startswith(("/", "="))
        and script.resolve().is_relative_to(sysroot.resolve())
    ):
        return [sysroot / name.lstrip("=/")]
    return [script.parent / name.removeprefix("=")]
