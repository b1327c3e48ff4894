"""Runs a user's own program, in the user's environment. Only Linux has the commands that do."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple, NoReturn

from blasprobe.host.process import cannot_run, process_tree, start_in
from blasprobe.host.trace import trace_command

_IGNORED_BY_PYTHON = ("SIGPIPE", "SIGXFSZ")
_PASSED_ON = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2")
_TICK = 0.005  # seconds


def _signals(names: Sequence[str]) -> list[signal.Signals]:
    return [signal.Signals[name] for name in names]


def _inherited() -> dict[str, str]:
    """The environment without the LC_CTYPE that Python sets for itself in the C locale."""
    env = dict(os.environ)
    with contextlib.suppress(OSError):
        given = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
        env.pop("LC_CTYPE", None)
        env.update(item.partition("=")[::2] for item in given if item.startswith("LC_CTYPE="))
    return env


def replace_with(command: Sequence[str]) -> NoReturn:
    """Become this program, so that its signals and its exit status are its caller's affair."""
    trace_command(command, _inherited())
    for number in _signals(_IGNORED_BY_PYTHON):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(command[0], list(command), _inherited())
    except OSError as error:
        raise cannot_run(command[0], error) from error


def run_attached(
    command: Sequence[str], env: Mapping[str, str], tick: Callable[[], None] | None = None
) -> int:
    """Run a program on this process's terminal and files, passing signals on. For its status.

    `tick` is called every few milliseconds.
    """
    variables = {**_inherited(), **env}
    trace_command(command, variables)
    awaited = {*_signals(_PASSED_ON), signal.SIGCHLD}
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, no status is kept
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    try:
        child = os.posix_spawn(
            command[0],
            list(command),
            variables,
            setsigmask=mask,
            setsigdef=_signals(_IGNORED_BY_PYTHON),
        )
        while not (ended := os.waitpid(child, os.WNOHANG))[0]:
            received = signal.sigtimedwait(awaited, _TICK) if tick else signal.sigwaitinfo(awaited)
            if tick:
                tick()
            # What the terminal sends has no sender, and reaches the child directly.
            if received and received.si_signo != signal.SIGCHLD and received.si_pid:
                os.kill(child, received.si_signo)
        while signal.sigtimedwait(awaited, 0):
            pass  # these came with the one that ended the child
        return os.waitstatus_to_exitcode(ended[1])
    except OSError as error:
        raise cannot_run(command[0], error) from error
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGCHLD, on_child)


class Timed(NamedTuple):
    status: int | None  # None if its time ran out
    seconds: float


def run_timed(
    command: Sequence[str], limit: float | None, stdout: IO[bytes], stderr: IO[bytes]
) -> Timed:
    """Run a user's program once, in the user's environment and with no input."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
    trace_command(command, _inherited())
    with process_tree(command[0]) as tree:
        start, late = time.perf_counter(), threading.Event()
        child = start_in(tree, command, env=_inherited(), **streams)

        def stop() -> None:
            late.set()
            tree.kill()

        # A wait with a timeout polls, which would blur a short run's time.
        timer = threading.Timer(limit or threading.TIMEOUT_MAX, stop)
        timer.start()
        try:
            status = child.wait()
        finally:
            timer.cancel()
        return Timed(None if late.is_set() else status, time.perf_counter() - start)


def end_like(status: int) -> NoReturn:
    """End this process as a child ended: with its status, or by its signal."""
    if status < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the child's core is the one to keep
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    raise SystemExit(status if status >= 0 else 128 - status)
