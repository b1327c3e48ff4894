"""What an answer rests on: the files that were consulted for it, and what else was observed.

Code that looks at the machine says so here. Outside a `recording`, that does nothing.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import os
import stat
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from blasprobe.host import system

Name = str | Path
Stamp = str
Question = tuple[str, tuple[Hashable, ...]]  # an observation's name, and its arguments
_Function = TypeVar("_Function", bound=Callable[..., Any])

# Nanoseconds within which two changes may get one timestamp: a kernel's tick, with room to spare,
# or two seconds where a file system keeps no fractions.
_FINE, _COARSE = 50_000_000, 2_050_000_000
OBSERVATIONS: dict[str, Callable[..., Any]] = {}
# Not one for each thread, since the work has threads of its own. To record too much is safe.
_recordings: list[Inputs] = []


def stamp_of(status: os.stat_result) -> Stamp:
    """No program can set the ctime back, and it also moves with the owner and the permissions."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def stamp(path: Name, follow: bool = True) -> Stamp:
    """A text that changes whenever the file does. A folder's changes with its listing."""
    try:
        return stamp_of(system.file_status(path, follow))
    except OSError as error:
        return f"error {error.errno}"


def is_recent(status: os.stat_result, since: int) -> bool:
    """Whether a file changed after this time, or so near it that its stamp could hide a change."""
    margin = _FINE if status.st_ctime_ns % 10**9 else _COARSE
    return since - margin <= status.st_ctime_ns <= time.time_ns() + margin


def first_change(stamps: Mapping[str, Stamp]) -> str | None:
    """A path that is no longer as `Inputs.stamps` had it."""
    return next((path for path, old in stamps.items() if stamp(path, follow=False) != old), None)


class Inputs:
    def __init__(self, paths: Iterable[Name] = ()) -> None:
        self.stamps: dict[str, Stamp] = {}
        self.answers: dict[Question, Any] = {}
        self.doubt: str | None = None  # why these do not determine the answer
        self.started = time.time_ns()
        self._visited: set[str] = set()
        self._ignored: tuple[str, ...] = ()
        self._reached = {"": True, "/": True}  # whether each folder exists
        self._real = functools.cache(lambda path: system.slashed(os.path.realpath(path)))
        for path in paths:
            self.add(path)

    def add(self, path: Name, own: bool = False) -> None:
        """Stamps a file and each link on the way to it; or the first part that is missing.

        An `own` file is one that the work has just written.
        """
        name = system.slashed(path)
        if not own and (name in self._visited or f"{name}/".startswith(self._ignored)):
            return
        try:
            self._visit(name, own)
        except (OSError, ValueError, RecursionError):  # a damaged file may name any path
            self.doubt = f"{name[:200]!r} cannot be followed"

    def ignore(self, folder: str) -> None:
        self._ignored += (f"{folder}/", f"{self._real(folder)}/")

    def _visit(self, name: str, own: bool, is_last: bool = True) -> bool:
        """Whether there may be anything below this path."""
        drive, rest = os.path.splitdrive(name)
        name = drive + (rest.rstrip("/") or rest[:1])  # with a slash, lstat follows a link
        folder = name[: name.rfind("/") + 1] if rest.strip("/") else ""
        if is_last:
            if name in self._visited and not own:
                return True
            self._visited.add(name)
        if folder not in self._reached:
            self._reached[folder] = True  # for a loop of links, which comes back here
            self._reached[folder] = self._visit(folder, own, is_last=False)
        if not self._reached[folder]:
            return False
        try:
            status = system.file_status(name, follow=False)
            target = system.slashed(system.link_target(name, status) or "")
        except OSError as error:
            self.stamps.setdefault(name, f"error {error.errno}")
            return False
        if not (is_last or target) and stat.S_ISDIR(status.st_mode):
            return True
        is_known = name in self.stamps
        if not is_known:
            self.stamps[name] = stamp_of(status)
            if not own and is_recent(status, self.started):
                self.doubt = f"{name} changed only a moment ago"
        if not target or (is_known and not os.path.exists(name)):  # the links may form a loop
            return True
        if "/" in target:
            folder = "" if os.path.isabs(target) else self._real(folder).rstrip("/") + "/"
        return self._visit(folder + target, own, is_last)


@contextlib.contextmanager
def recording() -> Iterator[Inputs]:
    _recordings.append(inputs := Inputs())
    try:
        yield inputs
    finally:
        _recordings.remove(inputs)


def is_recording() -> bool:
    return bool(_recordings)


def epoch() -> int:
    """A key for what a process may keep only until the next recording starts."""
    return max((inputs.started for inputs in tuple(_recordings)), default=0)


def consulted(*paths: Name) -> None:
    """The answer depends on these files, or folders' listings, or on their absence."""
    for inputs in tuple(_recordings):
        for path in paths:
            inputs.add(path)


def produced(*paths: Name) -> None:
    """The answer needs these files, which the work has just written and will not touch again."""
    for inputs in tuple(_recordings):
        for path in paths:
            inputs.add(path, own=True)


def adopt(stamps: Mapping[str, Stamp]) -> None:
    """The answer uses another, which rests on these."""
    for inputs in tuple(_recordings):
        for path, old in stamps.items():
            inputs.stamps.setdefault(path, old)


def ignore(folder: Name) -> None:
    """This folder is the work's own, so what it reads there is no input."""
    for inputs in tuple(_recordings):
        inputs.ignore(system.slashed(folder))


def doubt(reason: str) -> None:
    """The answer depends on something that cannot be checked later, and must not be remembered."""
    for inputs in tuple(_recordings):
        inputs.doubt = reason


def observation(function: _Function) -> _Function:
    """Marks a function whose result no stamp can vouch for, such as what a script prints.

    It is called again before a remembered answer is believed, so it must be quick.
    """
    name = f"{function.__module__}:{function.__name__}"

    @functools.wraps(function)
    def observe(*arguments: Hashable) -> Any:
        question, active = (name, arguments), tuple(_recordings)
        if active and all(question in inputs.answers for inputs in active):
            return active[-1].answers[question]
        try:
            answer = function(*arguments)
        except BaseException as error:
            doubt(f"{function.__name__} failed: {error}")
            raise
        for inputs in active:
            inputs.answers.setdefault(question, answer)
        return answer

    OBSERVATIONS[name] = observe
    return cast(_Function, observe)


def exists(path: Name) -> bool:
    consulted(path)
    return os.path.exists(path)


def is_file(path: Name) -> bool:
    consulted(path)
    return os.path.isfile(path)


def which(program: str) -> str | None:
    """The file that a command's first word means. One that appears earlier on PATH is a change."""
    search = os.environ.get("PATH", os.defpath)
    folders = system.split_folders(search) if search else []
    for folder in [""] if system.names_path(program) else folders:
        for name in system.program_names(program):
            if is_file(path := os.path.join(folder, name)) and os.access(path, os.X_OK):
                return path
    return None


@observation
def matching(pattern: str) -> list[str]:
    """As glob.glob, in order."""
    return sorted(glob.glob(pattern))
