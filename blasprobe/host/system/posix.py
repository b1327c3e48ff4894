"""Linux, with any C library, and macOS as the host."""

from __future__ import annotations

import contextlib
import io
import itertools
import os
import re
import shlex
import signal
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from ctypes import CDLL
    from subprocess import Popen

assert sys.platform != "win32"

MACHINE = os.uname().machine
PROGRAM_SUFFIX = ""
HAS_LINKS = True  # symbolic ones, though a file system may lack them
CAN_FORK = sys.platform != "darwin"  # and go on without exec, which Apple's libraries forbid
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# The statuses of a program that was ended by no fault of its own.
ENDED_FROM_OUTSIDE = tuple(
    -number for number in (*STOP_SIGNALS, signal.SIGKILL, signal.SIGXCPU, signal.SIGXFSZ)
)
# Leads a child's process group, and ends it once our end of its input closes, even by kill -9.
# SIGTERM comes first, since Ninja passes that on to compilers in groups of their own.
_WARDEN = "trap '' TERM; read _; kill -TERM 0; sleep 1; kill -KILL 0"


def program_names(name: str) -> list[str]:
    """The file names that a command's first word may stand for, in order."""
    return [name]


def split_words(text: str) -> list[str]:
    """The words of a command, as the user's shell reads them. Raises ValueError."""
    return shlex.split(text)


def join_words(words: Iterable[str]) -> str:
    """A command for the user's shell."""
    return shlex.join(words)


def assignment(name: str, value: str) -> str:
    """The command that sets a variable in the user's shell."""
    return f"export {name}={shlex.quote(value)}"


def with_variables(variables: Mapping[str, str], command: str) -> list[str]:
    """The lines that run a command with these variables in the user's shell."""
    settings = (f"{name}={shlex.quote(value)}" for name, value in variables.items())
    return [" ".join([*settings, command])]


def plainer(text: str, blanks: bool = False) -> str:
    """A text that ends in a path, with other names for the folders that tools may misread, if the
    system has such names. With `blanks`, that includes a folder with a blank in its name."""
    return text


def split_folders(text: str) -> list[str]:
    """The entries of a variable such as PATH."""
    return text.split(":")


def typed_path(word: str) -> str:
    """The path that the user meant by a word of the command line. Raises ValueError."""
    return os.path.expanduser(word)  # no shell expands the ~ in --output=~/blas


def processors() -> int:
    """How many this process may use."""
    return len(_affinity())


def _affinity() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def resource_limit(kind: str) -> int | None:
    """This process's limit of a kind, such as "FSIZE" for RLIMIT_FSIZE, if it has one."""
    import resource

    limit = resource.getrlimit(getattr(resource, f"RLIMIT_{kind}"))[0]
    return None if limit == resource.RLIM_INFINITY else limit


def machine_state() -> object:
    """The user, the machine and the limits. Raises OSError if they cannot be told."""
    limits = ("AS", "CPU", "DATA", "FSIZE", "MEMLOCK", "NOFILE", "NPROC", "STACK")
    return (
        (os.geteuid(), os.getegid(), sorted(os.getgroups())),
        tuple(os.uname()),  # a home folder may be shared by unlike machines
        _processor() if sys.platform == "linux" else None,
        _affinity(),
        list(map(resource_limit, limits)),
    )


def _processor() -> str:
    with open("/proc/cpuinfo", "rb") as file:  # to read on would wake every processor
        lines = list(itertools.takewhile(lambda line: line != b"\n", file))
    return re.sub(r"(?im)^(cpu mhz|bogomips|clock)\b.*", "", os.fsdecode(b"".join(lines)))


def user_id() -> str:
    return str(os.geteuid())


def is_own(path: Path) -> bool:
    return path.lstat().st_uid == os.geteuid()


def is_private(file: Path | int) -> bool:
    """Whether a file, or an open one, is this user's and no other can change it. No link is."""
    status = os.fstat(file) if isinstance(file, int) else file.lstat()
    is_shared = status.st_mode & (0o077 if stat.S_ISDIR(status.st_mode) else 0o022)
    return status.st_uid == os.geteuid() and not is_shared and not stat.S_ISLNK(status.st_mode)


def is_planted(path: Path, start: Path) -> bool:
    """Whether anyone could have left this file, which a search upwards from `start` has met."""
    folder = path.parent.stat()
    if not folder.st_mode & stat.S_IWOTH:
        return False
    # Some mounts give every folder that mode. Only one like /tmp is sticky too.
    is_above_many = folder.st_mode & stat.S_ISVTX and path.parent != start
    return bool(is_above_many) or path.lstat().st_uid not in (os.geteuid(), folder.st_uid)


def would_lock_out(folder: Path) -> bool:
    """Whether the folder's owner could not remove what we made there, as under sudo."""
    return os.geteuid() == 0 != folder.stat().st_uid


def open_to_read(path: Path | str, follow: bool = True) -> int:
    """A descriptor, at once, even for a FIFO."""
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK | (0 if follow else os.O_NOFOLLOW))


def file_status(path: Path | str, follow: bool = True) -> os.stat_result:
    """As os.stat. Its ctime is that of the last change, on every system."""
    return os.stat(path, follow_symlinks=follow)


def link_target(path: str, status: os.stat_result) -> str | None:
    """Where a link leads. None for any other file."""
    return os.readlink(path) if stat.S_ISLNK(status.st_mode) else None


def is_noexec(folder: Path) -> bool:
    return bool(os.statvfs(folder).f_flag & getattr(os, "ST_NOEXEC", 0))


def replace(source: Path, path: Path) -> None:
    """Renames a file, over any other."""
    source.replace(path)


def is_in_use(error: OSError) -> bool:
    """Whether a file could not be changed because a program has it open."""
    return False


@contextlib.contextmanager
def locked(path: Path, wait: bool) -> Iterator[None]:
    """Makes a lock file, holds it and removes it. Without `wait`, may raise BlockingIOError.

    Raises FileNotFoundError if its last holder has just removed it, or its folder.
    """
    import fcntl  # not filelock, whose import alone would add a tenth to the time of `detect`

    with open(path, "ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except OSError as error:
            if not wait:  # otherwise there are no locks here, and one must do without
                raise BlockingIOError from error
        if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
            raise FileNotFoundError(path)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def on_interrupt(job: Callable[[], None]) -> None:
    """Does this at Ctrl-C, on a system where a signal's handler must wait for a blocked thread."""


class ProcessTree:
    """A program with all that it starts, but for a server that detaches itself.

    It ends when this is closed, or when this process dies.
    """

    def __init__(self) -> None:
        from subprocess import DEVNULL, PIPE, Popen

        command = ["/bin/sh", "-c", _WARDEN]
        self._warden = Popen(
            command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, env={}, process_group=0
        )
        self.id = self._warden.pid

    def start(self, words: Sequence[str], **how: Any) -> Popen[bytes]:
        from subprocess import Popen

        return Popen(words, process_group=self.id, **how)

    def terminate(self) -> None:
        """Asks them all to end, where a system can ask."""
        self._send(signal.SIGTERM)

    def kill(self) -> None:
        self._send(signal.SIGKILL)

    def close(self) -> None:
        with self._warden:
            self.kill()

    def _send(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.id, number)


class Pipes:
    """Feeds a child its input, and gathers its stdout and stderr in `received`."""

    def __init__(self, child: Popen[bytes], data: bytes) -> None:
        import selectors

        self.received = (bytearray(), bytearray())
        self._unsent = memoryview(data)
        self._waiting = getattr(selectors, "PollSelector", selectors.SelectSelector)()
        for stream, received in zip((child.stdout, child.stderr), self.received, strict=True):
            if stream:
                self._waiting.register(stream, selectors.EVENT_READ, received)
        if child.stdin:
            os.set_blocking(child.stdin.fileno(), False)
            self._waiting.register(child.stdin, selectors.EVENT_WRITE)

    @property
    def are_open(self) -> bool:
        return bool(self._waiting.get_map())

    def exchange(self, seconds: float) -> bool:
        """Waits at most so long for something to pass, and tells whether it did."""
        ready = self._waiting.select(seconds)
        for key, _ in ready:
            if key.data is None:
                has_more = self._send(key.fd)
            else:
                key.data.extend(data := os.read(key.fd, 1 << 16))
                has_more = bool(data)
            if not has_more:
                self._waiting.unregister(stream := key.fileobj)
                assert isinstance(stream, io.IOBase)
                stream.close()
        return bool(ready)

    def _send(self, descriptor: int) -> bool:
        try:
            self._unsent = self._unsent[os.write(descriptor, self._unsent) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            return False
        return bool(self._unsent)


def status_of(code: int) -> int:
    """A child's return code as a status: negative if it crashed or was killed."""
    return code


def describe_crash(status: int) -> str:
    """A phrase that follows the name of a program with this negative status."""
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"


def decode_output(data: bytes) -> str:
    """What a tool printed or wrote, as text. No bytes are refused."""
    return os.fsdecode(data)


def prepare_output(stream: io.TextIOWrapper) -> None:
    """Makes our stdout or stderr take any text."""
    stream.reconfigure(errors="backslashreplace")  # a path need not be valid text


def is_broken_pipe(error: Exception) -> bool:
    """Whether the reader of our output has gone."""
    return isinstance(error, BrokenPipeError)


def library_search(folders: Sequence[Path]) -> dict[str, str]:
    """The variables with which a child finds its libraries' dependencies in these folders."""
    name = "DYLD_FALLBACK_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH"
    search = ":".join(filter(None, [*map(str, folders), os.environ.get(name)]))
    return {name: search} if search else {}


class Libraries:
    """Loads foreign code into this process, which must be a child that has no other job."""

    def __init__(self) -> None:
        import ctypes
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        self._ctypes, self._libc = ctypes, ctypes.CDLL(None)

    def load(self, name: str) -> CDLL:
        """Raises OSError, with the loader's words."""
        return self._ctypes.CDLL(name, os.RTLD_GLOBAL | os.RTLD_LAZY)

    def owner(self, function: object) -> bytes:
        """The path of the file that holds a function."""
        self._libc.dladdr(function, place := (self._ctypes.c_char_p * 4)())
        return place[0] or b""

    def consulted(self) -> list[str]:
        """The files that are loaded, and the folders searched for them. Empty if unknown."""
        return []

    def crash_in(self, error: OSError) -> int | None:
        """The status of a crash that ctypes has caught, if this is one."""
        return None

    def leave(self, status: int) -> NoReturn:
        """Ends the process without waiting for a library's threads."""
        self._libc.fflush(None)
        os._exit(status)
