"""Starts the tools and the probes, and ends them. attached.py starts a user's own program."""

from __future__ import annotations

import contextlib
import errno
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from blasprobe.core import Code, MachineFailed, ToolFailed, refuse_shortage
from blasprobe.host import inputs, system
from blasprobe.host.limits import describe_ending, memory_limit, trouble_in
from blasprobe.host.trace import trace_command

ENVIRONMENT_VARIABLE = "BLASPROBE_ENV"  # names the active environment from gen-env
CLANG_VARIABLE = "CCC_OVERRIDE_OPTIONS"  # by which that leads Clang to its linker
_LINES_SHOWN = 20
_LONG_WAIT = 0.02  # seconds
_POLL = 0.1
_LAST_WORDS = 0.5  # for output that a filter passes on after the program has ended
_GRACE = 1
_idle_jobs: list[Callable[[], object]] = []
_trees: set[system.ProcessTree] = set()
_stopping = threading.Event()


@dataclass(frozen=True)
class Outcome:
    """How a program ended. A negative status is a crash or a kill; None, that its time ran out."""

    command: tuple[str, ...]
    status: int | None
    stdout: str
    stderr: str

    @property
    def last_lines(self) -> list[str]:
        """The program's own words, for an error to quote."""
        return (self.stdout + self.stderr).splitlines()[-_LINES_SHOWN:]

    def check(self, doing: str, fix: str = "see the output above") -> Outcome:
        """Raise unless the program succeeded. `doing` reads like "compiling the adapters"."""
        if self.status != 0:
            raise ToolFailed(
                Code.TOOL_FAILED,
                f"{doing} failed: {Path(self.command[0]).name} {describe_ending(self.status)}",
                evidence=[f"command: {system.join_words(self.command)}", *self.last_lines],
                fix=fix,
            )
        return self


def meanwhile(job: Callable[[], object]) -> None:
    """Do this, such as a slow import, when the main thread next has to wait for a program."""
    _idle_jobs.append(job)


def _use_the_wait(child: subprocess.Popen[bytes]) -> None:
    while _idle_jobs and child.returncode is None:
        with contextlib.suppress(Exception):  # the main thread meets it again, and reports it
            _idle_jobs.pop(0)()


def environment_with(added: Mapping[str, str]) -> dict[str, str]:
    """A child's environment: in English, and outside any environment from gen-env, whose headers
    and linker would stand in for those of the backend under test."""
    variables = dict(os.environ)
    if prefix := variables.pop(ENVIRONMENT_VARIABLE, None):
        for name in ("CPATH", "COMPILER_PATH", "LIBRARY_PATH"):
            folders = variables.pop(name, "").split(":")
            if kept := ":".join(f for f in folders if not Path(f).is_relative_to(prefix)):
                variables[name] = kept
        variables.pop(CLANG_VARIABLE, None)
    variables.pop("DYLD_INSERT_LIBRARIES", None)  # it could answer in a backend's place
    return {**variables, "LANGUAGE": "C", **added}


def run(
    command: Sequence[str | Path],
    *,
    timeout: float = 600,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: str = "",
    on_line: Callable[[str], None] | None = None,
) -> Outcome:
    """Runs a program as `attempt` does, but raises a failure of the machine, so that no caller
    misreads it."""
    outcome = attempt(command, timeout=timeout, env=env, cwd=cwd, stdin=stdin, on_line=on_line)
    said = outcome.stdout if on_line else outcome.stderr
    if trouble := trouble_in(outcome.status, said):
        line = system.join_words(outcome.command)
        raise MachineFailed(
            f"{Path(outcome.command[0]).name} {trouble.cause}",
            evidence=[f"command: {line[:300]}", *outcome.last_lines[-3:]],
            fix=trouble.fix,
        )
    return outcome


def attempt(
    command: Sequence[str | Path],
    *,
    timeout: float = 600,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: str = "",
    on_line: Callable[[str], None] | None = None,
) -> Outcome:
    """Run a program to its end, with `env` added to the environment; twice if its time runs out.

    With `on_line`, lines of output go there while it runs, stderr is merged into stdout,
    and `stdin` is not used. Nothing that the program started outlives the call.
    """
    words = tuple(map(str, command))
    variables = environment_with(env or {})
    for _ in range(2):
        trace_command(words, variables, cwd, stdin)
        with process_tree(words[0]) as tree:
            child = start_in(
                tree,
                words,
                stdin=subprocess.DEVNULL if on_line else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if on_line else subprocess.PIPE,
                env=variables,
                cwd=cwd,
            )
            outcome = Outcome(words, *_finish(child, tree, timeout, stdin, on_line))
        if (
            outcome.status is None
            or outcome.status < 0
            or trouble_in(outcome.status, outcome.stderr)
        ):
            inputs.doubt(f"{words[0]} {describe_ending(outcome.status)}")
        if outcome.status is not None:
            break
    return outcome


class Running(NamedTuple):
    input: int  # a descriptor that does not block
    output: int  # its stdout and stderr
    group: int
    wait: Callable[[], int]


@contextlib.contextmanager
def started(command: Sequence[str], env: Mapping[str, str]) -> Iterator[Running]:
    """A program to talk to. It is killed at the end, with all that it started."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    variables = environment_with(env)
    trace_command(command, variables)
    with (
        process_tree(command[0]) as tree,
        start_in(tree, command, env=variables, **pipes) as child,
    ):
        try:
            assert child.stdin and child.stdout
            os.set_blocking(child.stdin.fileno(), False)
            yield Running(child.stdin.fileno(), child.stdout.fileno(), tree.id, child.wait)
        finally:
            tree.kill()


def stop_all() -> None:
    """Ends the children of every thread after an interrupt, and lets none start another."""
    _stopping.set()
    for tree in tuple(_trees):
        tree.terminate()


@contextlib.contextmanager
def process_tree(program: str) -> Iterator[system.ProcessTree]:
    try:
        tree = system.ProcessTree()
    except OSError as error:
        raise cannot_run(program, error) from error
    _trees.add(tree)
    try:
        if _stopping.is_set():
            raise KeyboardInterrupt
        yield tree
    finally:
        _trees.discard(tree)
        tree.close()


def start_in(tree: system.ProcessTree, words: Sequence[str], **how: Any) -> subprocess.Popen[bytes]:
    try:
        return tree.start([_program(words[0]), *words[1:]], **how)
    except OSError as error:
        raise cannot_run(words[0], error) from error


def _program(name: str) -> str:
    """Left to itself, Windows would look in the working folder first, and find no batch file."""
    if not system.PROGRAM_SUFFIX:
        return name
    if not (found := inputs.which(name)):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    return os.path.abspath(found)


def _finish(
    child: subprocess.Popen[bytes],
    tree: system.ProcessTree,
    timeout: float,
    stdin: str,
    on_line: Callable[[str], None] | None,
) -> tuple[int | None, str, str]:
    idler = threading.Timer(_LONG_WAIT, _use_the_wait, [child])
    with child:
        try:
            is_main = threading.current_thread() is threading.main_thread()
            if _idle_jobs and is_main and not memory_limit():
                idler.start()
            pipes = system.Pipes(child, os.fsencode(stdin))
            status = _await(child, pipes, time.monotonic() + timeout, on_line)
            return status, _text(pipes.received[0]), _text(pipes.received[1])
        finally:
            idler.cancel()
            tree.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE)
            tree.kill()


def _await(
    child: subprocess.Popen[bytes],
    pipes: system.Pipes,
    deadline: float,
    on_line: Callable[[str], None] | None,
) -> int | None:
    """A child's status. A server that it started, such as Wine's, may keep its pipes for ever."""
    output, told, ended = pipes.received[0], 0, None
    while pipes.are_open:
        now = time.monotonic()
        if ended is None and child.poll() is not None:
            ended, deadline = now, now + _LAST_WORDS
        has_passed = pipes.exchange(_POLL)
        if now > deadline + (_LAST_WORDS if ended and has_passed else 0):
            break
        if on_line and (whole := output.rfind(b"\n") + 1) > told:
            for line in _text(output[told:whole]).split("\n")[:-1]:
                on_line(line)
            told = whole
    try:
        return system.status_of(child.wait(max(deadline - time.monotonic(), 0)))
    except subprocess.TimeoutExpired:
        return None


def _text(data: bytearray) -> str:
    return system.decode_output(bytes(data)).replace("\r\n", "\n").replace("\r", "\n")


def cannot_run(name: str, error: OSError) -> ToolFailed:
    inputs.doubt(f"{name} could not be run")
    refuse_shortage(error, f"start {name}")
    message = f"cannot run {name}: {error.strerror}"
    return ToolFailed(Code.TOOL_MISSING, message, fix="install it, or correct its name or path")
