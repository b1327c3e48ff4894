"""Loads shared libraries and calls them. calls.py has the format of the calls and the answers.

Runs as a script, with `python -I -S`: it imports little, because it is started for every search.

call_server.py SECONDS JOB...
    Serves each job in a fork, with a time limit: JOB.so is loaded, JOB.calls is read and JOB.out is
    written. Prints one exit status for each job, or "-" if its time ran out.
call_server.py --one LIBRARY...
    Serves one job itself, from stdin to stdout, where a process cannot fork.

A job that could not be served says why on stderr.
"""

import ctypes
import os
import sys
import time
from struct import pack

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable
    from typing import Any
else:
    import _signal as signal  # the wrapper imports enum, which is a third of the start

_BUFFER_SIZE, _BYTES_SHOWN, _SLOTS = 16384, 256, 18
_CANNOT_LOAD = 3
_CANNOT_SERVE = 125  # no fault of the library
_LARGEST_OUTPUT = 4 << 20


class _Complex(ctypes.Structure):
    _fields_ = (("real", ctypes.c_double), ("imag", ctypes.c_double))


class _SingleComplex(ctypes.Structure):
    _fields_ = (("real", ctypes.c_float), ("imag", ctypes.c_float))


_RESULTS: "dict[str, tuple[type | None, Callable[[Any], bytes]]]" = {
    "v": (None, lambda _: b""),
    "i": (ctypes.c_int, lambda value: pack("<i", value)),
    "t": (ctypes.c_char_p, lambda value: (value or b"")[:_BYTES_SHOWN]),
    "f": (ctypes.c_float, lambda value: pack("<d", value)),
    "d": (ctypes.c_double, lambda value: pack("<d", value)),
    "c": (_SingleComplex, bytes),
    "z": (_Complex, bytes),
}


def _say(kind: str, *fields: bytes) -> None:
    _write(" ".join([f"\n@blasprobe {kind}", *map(bytes.hex, fields)]).encode() + b"\n")


def _write(data: bytes) -> None:
    while data:
        data = data[os.write(1, data) :]


def _call(libraries: list[ctypes.CDLL], owner_of: "Callable[[Any], bytes]", line: str) -> None:
    symbol, returns, *words = line.split()
    for library in libraries:
        try:
            function = library[symbol]
            break
        except AttributeError:
            continue
    else:
        _say("missing")
        return
    owner = owner_of(function)
    buffers = [
        ctypes.create_string_buffer(bytes.fromhex(word[1:]), _BUFFER_SIZE)
        if word[0] == "x"
        else None
        for word in words
    ]
    slots = [
        ctypes.c_uint64(int(w[1:])) if b is None else b for w, b in zip(words, buffers, strict=True)
    ]
    function.restype, as_bytes = _RESULTS[returns]
    result = function(*slots, *[None] * (_SLOTS - len(slots)))
    shown = (b"" if b is None else ctypes.string_at(b, _BYTES_SHOWN) for b in buffers)
    _say("answer", as_bytes(result), owner, *shown)


def _serve(job: str, libc: ctypes.CDLL) -> int:
    def owner_of(function: object) -> bytes:
        libc.dladdr(function, place := (ctypes.c_char_p * 4)())
        return place[0] or b""

    output = os.open(f"{job}.out", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    os.dup2(output, 1)
    os.dup2(output, 2)
    try:
        library = ctypes.CDLL(f"{job}.so", os.RTLD_GLOBAL | os.RTLD_LAZY)
    except OSError as error:
        _write(os.fsencode(str(error)))
        return _CANNOT_LOAD
    _say("loaded", os.fsencode(job))
    with open(f"{job}.calls") as lines:
        for line in lines:
            _call([library], owner_of, line)
    return 0


def serve_one(names: list[str]) -> None:
    """The first library that has a symbol serves it. Those after it may be what it depends on."""
    sys.path.append(os.path.abspath(os.path.join(__file__, *[os.pardir] * 4)))
    from blasprobe.host.system import Libraries

    lines, process = sys.stdin.readlines(), Libraries()
    try:
        libraries = [process.load(name) for name in reversed(names)][::-1]
    except OSError as error:
        _write(os.fsencode(str(error)))
        process.leave(_CANNOT_LOAD)
    _say("loaded")
    try:
        for line in lines:
            _call(libraries, process.owner, line)
    except OSError as error:
        if status := process.crash_in(error):
            process.leave(status)
        raise
    _say("consulted", *map(os.fsencode, process.consulted()))
    process.leave(0)


def _limit_files() -> None:
    """No library leaves a core dump, or fills the disk with what it prints."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if not 0 <= resource.getrlimit(resource.RLIMIT_FSIZE)[0] < _LARGEST_OUTPUT:
        resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_OUTPUT, _LARGEST_OUTPUT))


def main(seconds: float, jobs: list[str]) -> None:
    _limit_files()
    libc = ctypes.CDLL(None)
    complaints = os.dup(2)  # a pipe, which works when the disk is full
    endings = dict.fromkeys(jobs, "-")
    waiting = list(reversed(jobs))
    running: dict[int, tuple[str, float]] = {}
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    while waiting or running:
        # More jobs than processors, so that one that hangs holds up little.
        while waiting and len(running) < min(2 * len(os.sched_getaffinity(0)), 16):
            job = waiting.pop()
            if not (pid := os.fork()):
                status = _CANNOT_SERVE
                try:
                    status = _serve(job, libc)
                except Exception as error:
                    os.write(complaints, f"{type(error).__name__}: {error}\n".encode())
                finally:
                    libc.fflush(None)
                    os._exit(status)
            running[pid] = job, time.monotonic() + seconds
        signal.sigtimedwait([signal.SIGCHLD], 0.1)
        for pid, (job, deadline) in list(running.items()):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                endings[job] = str(os.waitstatus_to_exitcode(status))
            elif time.monotonic() < deadline:
                continue
            else:
                os.kill(pid, signal.SIGKILL)
            del running[pid]
    os.write(1, " ".join(endings.values()).encode())


if __name__ == "__main__":
    if sys.argv[1] == "--one":
        serve_one(sys.argv[2:])
    else:
        main(float(sys.argv[1]), sys.argv[2:])
