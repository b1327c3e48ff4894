"""What differs between the systems that blasprobe runs on, under one set of names.

posix.py says what each name means, and windows.py has the same ones.
"""

from __future__ import annotations

import os
import re
import sys

if sys.platform == "win32":
    from blasprobe.host.system import windows as _here
else:
    from blasprobe.host.system import posix as _here

__all__ = [
    "CAN_FORK",
    "ENDED_FROM_OUTSIDE",
    "HAS_LINKS",
    "MACHINE",
    "NAME",
    "PROGRAM_SUFFIX",
    "STOP_SIGNALS",
    "Libraries",
    "Pipes",
    "ProcessTree",
    "assignment",
    "decode_output",
    "describe_crash",
    "file_status",
    "is_broken_pipe",
    "is_in_use",
    "is_noexec",
    "is_own",
    "is_planted",
    "is_private",
    "join_words",
    "library_search",
    "link_target",
    "locked",
    "machine_name",
    "machine_state",
    "names_path",
    "on_interrupt",
    "open_to_read",
    "plainer",
    "prepare_output",
    "processors",
    "program_names",
    "replace",
    "resource_limit",
    "slashed",
    "split_command",
    "split_folders",
    "split_words",
    "status_of",
    "typed_path",
    "user_id",
    "with_variables",
    "would_lock_out",
]

_MACHINE_ALIASES = {r"i\d86": "i386", "arm64": "aarch64", r"arm(v\d.*)?": "arm", "amd64": "x86_64"}


def machine_name(name: str) -> str:
    """Our one name for a machine that systems and compilers call by several."""
    name = name.replace("powerpc", "ppc")
    return next((to for alias, to in _MACHINE_ALIASES.items() if re.fullmatch(alias, name)), name)


def slashed(path: str | os.PathLike[str]) -> str:
    """The path with forward slashes, which every system and build tool takes."""
    return os.fspath(path).replace(os.sep, "/")


def names_path(word: str) -> bool:
    """Whether a command's word has a folder in it, and so is not looked for on PATH."""
    return bool(os.path.dirname(word))


def split_command(text: str) -> tuple[str, ...]:
    """The words of a command. The path of a program stays whole, though it holds spaces."""
    whole = os.path.expanduser(text)
    if any(map(os.path.isfile, program_names(whole))):
        return (whole,)
    return tuple(map(os.path.expanduser, split_words(text)))


NAME = {"win32": "windows", "darwin": "macos"}.get(sys.platform, "linux")
MACHINE = machine_name(_here.MACHINE)

# Words and paths
PROGRAM_SUFFIX = _here.PROGRAM_SUFFIX
program_names = _here.program_names
split_words = _here.split_words
join_words = _here.join_words
assignment = _here.assignment
with_variables = _here.with_variables
plainer = _here.plainer
split_folders = _here.split_folders
typed_path = _here.typed_path
# The machine and its users
processors = _here.processors
resource_limit = _here.resource_limit
machine_state = _here.machine_state
user_id = _here.user_id
is_own = _here.is_own
is_private = _here.is_private
is_planted = _here.is_planted
would_lock_out = _here.would_lock_out
# Files
HAS_LINKS = _here.HAS_LINKS
open_to_read = _here.open_to_read
file_status = _here.file_status
link_target = _here.link_target
is_noexec = _here.is_noexec
replace = _here.replace
is_in_use = _here.is_in_use
locked = _here.locked
# Processes
CAN_FORK = _here.CAN_FORK
STOP_SIGNALS = _here.STOP_SIGNALS
on_interrupt = _here.on_interrupt
ENDED_FROM_OUTSIDE = _here.ENDED_FROM_OUTSIDE
ProcessTree = _here.ProcessTree
Pipes = _here.Pipes
status_of = _here.status_of
describe_crash = _here.describe_crash
decode_output = _here.decode_output
prepare_output = _here.prepare_output
is_broken_pipe = _here.is_broken_pipe
# Libraries
library_search = _here.library_search
Libraries = _here.Libraries
