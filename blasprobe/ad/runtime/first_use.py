"""What a Python caller sees of a build: a line that announces it, progress, and errors."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator

from blasprobe.core import BlasprobeError, Code, explained

Progress = Callable[[float, float], None]  # steps done, of how many

_ELSEWHERE = "name its folder in the environment variable BLASPROBE_AD"
_OPTION = re.compile(r"(?<![\w-])--[a-z]")


@contextlib.contextmanager
def building(what: str) -> Iterator[Progress]:
    """Announces a build on stderr, and yields `advance(done, total)` for a bar on a terminal."""
    _say(f"blasprobe: building {what}. Later runs will reuse it.")
    with python_remedies(), _bar() as advance:
        yield advance


@contextlib.contextmanager
def python_remedies() -> Iterator[None]:
    """Rewords the errors whose remedy is an option of a command, which the caller has not run."""
    try:
        yield
    except OSError as error:
        cause = explained(error)
        fix = f"{cause.finding.fix}; XDG_CACHE_HOME says where the cache is"
        raise _with_fix(cause, fix) from error
    except BlasprobeError as error:
        if (fix := _remedy(error)) == error.finding.fix:
            raise
        raise _with_fix(error, fix) from None


def _remedy(error: BlasprobeError) -> str:
    code, fix = error.finding.code, error.finding.fix
    if code == Code.COMPILER_MISSING:
        return (
            "install C and C++ compilers (apt install g++), or name them in the environment "
            "variables CC and CXX"
        )
    if code == Code.OUTPUT_UNWRITABLE:
        return "set the environment variable XDG_CACHE_HOME to a folder that can be written"
    if code == Code.NOTHING_FOUND:
        return "pip install scipy-openblas32"
    fix = fix.replace("--cc or CXX", "CC or CXX").replace("--cc, or CC", "CC").replace("--cc", "CC")
    if _OPTION.search(fix) and "blasprobe " not in fix:
        return f"run blasprobe build -o FOLDER and {_ELSEWHERE}; for that command, {fix}"
    return fix


def _with_fix(error: BlasprobeError, fix: str) -> BlasprobeError:
    make, words, _ = error.__reduce__()
    reworded: BlasprobeError = make(*words, fix=fix)
    return reworded


def _say(line: str) -> None:
    with contextlib.suppress(OSError, ValueError):  # stderr may be closed
        if sys.stderr:
            print(line, file=sys.stderr, flush=True)


def _is_watched() -> bool:
    try:
        return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    except (AttributeError, ValueError):
        return False


@contextlib.contextmanager
def _bar() -> Iterator[Progress]:
    if not _is_watched():
        yield lambda _done, _total: None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    # The program's other threads may be printing, and must keep their own streams.
    console = Console(stderr=True)
    with Bar(console=console, transient=True, redirect_stdout=False, redirect_stderr=False) as bar:
        task = bar.add_task("Compiling", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
