"""Tells when a program ended because of the machine, and not because of what it was given."""

from __future__ import annotations

import os
from typing import NamedTuple

from blasprobe.core import MORE_MEMORY, MORE_PROCESSES, SHORTAGES, BadInput, Code
from blasprobe.host import system

TIME_LIMIT = "BLASPROBE_TIME_LIMIT"
_FROM_OUTSIDE = "see what ended it (often a limit on memory or processor time), and try again"
# Tools say it only in words: the C library's, or their own.
_WORDS = {
    **{
        words: fix
        for number, fix in SHORTAGES.items()
        if "unknown error" not in (words := os.strerror(number).lower())
    },
    **dict.fromkeys(
        ("out of memory", "memory exhausted", "memoryerror", "bad_alloc", "cannot map zero-fill"),
        MORE_MEMORY,
    ),
    "failed to map segment": f"{MORE_MEMORY}, and see that the folder is not mounted noexec",
    "file size limit exceeded": "raise the limit on the size of files (ulimit -f)",
    "cannot fork": MORE_PROCESSES,
    **dict.fromkeys(
        (
            "killed signal terminated",
            "terminated with signal 9",
            "command: killed",
            "cpu time limit",
        ),
        _FROM_OUTSIDE,
    ),
}
_AMPLE_MEMORY = 4 << 30  # no probe of one library on one thread needs this much


class Trouble(NamedTuple):
    cause: str  # follows the program's name
    fix: str


def time_limit(emulated: bool = False) -> float:
    """Seconds that one backend's calls may take."""
    text = os.environ.get(TIME_LIMIT, "").strip()
    try:
        if 0 < (seconds := float(text or (60 if emulated else 10))) < 1e6:
            return seconds
    except ValueError:
        pass
    raise BadInput(
        Code.VARIABLE_WRONG, f"{TIME_LIMIT} is {text}", fix="set it to a number of seconds"
    )


def describe_ending(status: int | None) -> str:
    if status is None:
        return "did not finish in time"
    if status < 0:
        return system.describe_crash(status)
    return f"exited with status {status}"


def trouble_in(status: int | None, said: str, foreign: bool = False) -> Trouble | None:
    """The machine's fault that ended a program, if any. `foreign` code, unlike a tool, may fail for
    want of memory without saying so."""
    ending = describe_ending(status)
    if status is None:
        return Trouble(ending, f"try again; {TIME_LIMIT} allows a library more seconds")
    if status == 0:
        return None
    if status in system.ENDED_FROM_OUTSIDE:
        return Trouble(ending, _FROM_OUTSIDE)
    for line in said.splitlines():
        if fix := next((fix for words, fix in _WORDS.items() if words in line.lower()), None):
            return Trouble(f"failed: {line.strip()[-300:]}", fix)
    if (foreign or status < 0 or "signal" in said) and (limit := memory_limit()):
        return Trouble(f"{ending} under a memory limit of {limit >> 20} MB", MORE_MEMORY)
    return None


def has_file_size_limit() -> bool:
    return system.resource_limit("FSIZE") is not None


def memory_limit() -> int | None:
    """This process's limit on memory in bytes, if it is tight."""
    limits = map(system.resource_limit, ("AS", "DATA"))
    return min((limit for limit in limits if limit and limit < _AMPLE_MEMORY), default=None)
