"""Windows as the host. posix.py says what each name means."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import io
import os
import re
import shlex
import signal
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NoReturn, TypeVar

if TYPE_CHECKING:
    from subprocess import Popen

assert sys.platform == "win32"

import msvcrt  # noqa: E402

from blasprobe.host.system import windows_api as api  # noqa: E402

_T = TypeVar("_T")

# That of this Python, which can load only its own kind, though Windows may emulate another.
MACHINE = next((m.lower() for m in ("AMD64", "ARM64") if f"({m})" in sys.version), "i386")
PROGRAM_SUFFIX = ".exe"
HAS_LINKS = False  # to make one takes a privilege
CAN_FORK = False
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
_CONTROL_C, _NO_MEMORY, _COMMIT_LIMIT = 0xC000013A, 0xC0000017, 0xC000012D
ENDED_FROM_OUTSIDE = tuple(code - 2**32 for code in (_CONTROL_C, _NO_MEMORY, _COMMIT_LIMIT))
_NTSTATUS = {
    0x80000003: "was stopped by a breakpoint",
    0xC0000005: "crashed with an access violation",
    0xC000001D: "crashed with an illegal instruction",
    0xC000007B: "could not start, because a DLL is damaged or is for another machine",
    0xC0000094: "crashed with a division by zero",
    0xC00000FD: "crashed with a stack overflow",
    0xC0000135: "could not start, because a DLL is missing",
    0xC0000138: "could not start, because a DLL lacks a function",
    0xC0000139: "could not start, because a DLL lacks a function",
    0xC0000142: "could not start, because a DLL failed to initialize",
    0xC0000374: "crashed with a damaged heap",
    0xC0000409: "aborted",
    _CONTROL_C: "was interrupted",
    _NO_MEMORY: "ran out of memory",
    _COMMIT_LIMIT: "ran out of memory",
}
_PROGRAMS, _BATCH_FILES = (".exe", ".com"), (".bat", ".cmd")
_SUSPENDED = 0x4
_AS_A_PROGRAM_SEARCHES = 0x8  # LOAD_WITH_ALTERED_SEARCH_PATH; Python's default leaves out PATH
_DENIED, _SHARING_VIOLATION, _MAPPED = 5, 32, 1224
# The system, the administrators, and two names for a file's owner.
_TRUSTED = frozenset(["S-1-5-18", "S-1-5-32-544", "S-1-3-0", "S-1-3-4"])
_PATIENCE = 1.0  # seconds for which a virus scanner or an indexer may hold a new file
_starting = threading.Lock()


def program_names(name: str) -> list[str]:
    suffixes = (*_PROGRAMS, *_BATCH_FILES)
    return [name] if name.lower().endswith(suffixes) else [name + suffix for suffix in suffixes]


def split_words(text: str) -> list[str]:
    reader = shlex.shlex(text, posix=True)
    reader.whitespace_split, reader.commenters, reader.escape, reader.quotes = True, "", "", '"'
    return list(reader)


def join_words(words: Iterable[str]) -> str:
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w/\\.:+=~-]+", word):
        return word
    return '"' + re.sub(r'(\\*)("|\Z)', lambda m: m[1] * 2 + (m[2] and '\\"'), word) + '"'


def assignment(name: str, value: str) -> str:
    if os.environ.get("SHELL"):  # MSYS2's, or Git's
        return f"export {name}={shlex.quote(value)}"
    if os.environ.get("PROMPT"):  # cmd.exe sets it
        return f'set "{name}={value}"'
    return "$env:{} = '{}'".format(name, value.replace("'", "''"))


def with_variables(variables: Mapping[str, str], command: str) -> list[str]:
    return [*(assignment(name, value) for name, value in variables.items()), command]


def plainer(text: str, blanks: bool = False) -> str:
    """Tools and shells disagree about the code page, but an 8.3 name is ASCII on most systems."""
    if not (found := re.search(r"[A-Za-z]:[/\\].*", text)):
        return text
    path = Path(found[0])
    short = Path(api.short_path(str(path))).parts
    if len(short) != len(path.parts):
        return text
    usual = r"[\w.+=@:\\-]+" if blanks else "[ -~]+"
    pairs = zip(path.parts, short, strict=True)
    parts = (name if re.fullmatch(usual, name, re.ASCII) else other for name, other in pairs)
    return text[: found.start()] + Path(*parts).as_posix()


def split_folders(text: str) -> list[str]:
    return [entry.replace('"', "") for entry in text.split(";")]


def typed_path(word: str) -> str:
    # In "C:\my folder\", the last backslash escapes the quote, which then swallows the next words.
    if '"' in (path := word.removesuffix('"')):
        raise ValueError("it holds a double quote; leave out the backslash before a closing quote")
    return os.path.expanduser(_ordinary(path + "\\" if path != word else path))


def _ordinary(path: str) -> str:
    """A path without the prefix for long names, which build tools do not take."""
    return re.sub(r"^\\\\\?\\(?:UNC(\\)|(?=\w:))", r"\1\1", path)


def processors() -> int:
    return os.cpu_count() or 1


def resource_limit(kind: str) -> int | None:
    return None


def machine_state() -> object:
    """The names of the computer and its processor are among the variables."""
    return api.own_sids(), tuple(sys.getwindowsversion()), processors()


def user_id() -> str:
    return api.own_sids()[0]


def _security(file: Path | int) -> tuple[str, set[str]]:
    """A file's owner, and the strangers who may change it."""
    if isinstance(file, int):
        owner, writers = api.owner_and_writers(msvcrt.get_osfhandle(file))
    else:
        with api.opened(str(file), follow=False, for_security=True) as handle:
            owner, writers = api.owner_and_writers(handle)
    return owner, writers.difference(_TRUSTED, api.own_sids())


def is_own(path: Path) -> bool:
    return _security(path)[0] in api.own_sids()


def is_private(file: Path | int) -> bool:
    if isinstance(file, Path) and link_target(str(file), file.lstat()):
        return False
    owner, strangers = _security(file)
    return owner in (*api.own_sids(), *_TRUSTED) and not strangers


def is_planted(path: Path, start: Path) -> bool:
    try:
        (folders_owner, strangers), (owner, _) = _security(path.parent), _security(path)
    except OSError:  # some shares do not tell
        return False
    return bool(strangers) and owner not in (folders_owner, *api.own_sids(), *_TRUSTED)


def would_lock_out(folder: Path) -> bool:
    return False  # a new file inherits its folder's permissions


def open_to_read(path: Path | str, follow: bool = True) -> int:
    if os.path.isdir(path):  # or it would be "permission denied"
        raise IsADirectoryError(errno.EISDIR, "it is a folder", str(path))
    if not follow and os.path.islink(path):
        raise OSError(errno.ELOOP, "it is a link", str(path))
    return os.open(path, os.O_RDONLY | os.O_BINARY)


def file_status(path: Path | str, follow: bool = True) -> os.stat_result:
    """Python's own ctime is that of the file's creation, which an overwritten file keeps."""
    status = os.stat(path, follow_symlinks=follow)
    changed = None
    with contextlib.suppress(OSError), api.opened(str(path), follow) as handle:
        changed = api.change_time(handle)
    kept = {name: getattr(status, name) for name in ("st_mtime_ns", "st_reparse_tag")}
    # Without that time, nothing shows that it has not changed this very moment.
    return os.stat_result(status, {**kept, "st_ctime_ns": changed or time.time_ns()})


def link_target(path: str, status: os.stat_result) -> str | None:
    if status.st_reparse_tag not in (stat.IO_REPARSE_TAG_SYMLINK, stat.IO_REPARSE_TAG_MOUNT_POINT):
        return None
    try:
        return _ordinary(os.readlink(path))
    except (OSError, ValueError):  # Wine gives a mount point no target
        return None


def is_noexec(folder: Path) -> bool:
    return False


def _patiently(action: Callable[[], _T]) -> _T:
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            return action()
        except PermissionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def replace(source: Path, path: Path) -> None:
    _patiently(lambda: source.replace(path))


def is_in_use(error: OSError) -> bool:
    is_rename = error.filename2 is not None  # one over an open file is simply denied
    return error.winerror in (_SHARING_VIOLATION, _MAPPED) or (
        is_rename and error.winerror == _DENIED
    )


@contextlib.contextmanager
def locked(path: Path, wait: bool) -> Iterator[None]:
    """An open file cannot be removed, so the last to close it does that."""
    try:
        with _patiently(lambda: open(path, "ab")) as file:
            is_held = _lock(file.fileno(), wait)
            try:
                yield
            finally:
                if is_held:  # closing would do it too, but not at once
                    msvcrt.locking(file.fileno(), msvcrt.LK_UNLCK, 1)
    finally:
        with contextlib.suppress(OSError):
            path.unlink()


def _lock(descriptor: int, wait: bool) -> bool:
    while True:  # a wait in the system would not notice Ctrl-C
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            return True
        except OSError as error:
            if not wait:
                raise BlockingIOError from error
            if error.errno != errno.EACCES:  # there are no locks here
                return False
        time.sleep(0.02)


def on_interrupt(job: Callable[[], None]) -> None:
    api.add_console_handler(job)


class ProcessTree:
    def __init__(self) -> None:
        self.id = api.new_job()

    def start(self, words: Sequence[str], **how: Any) -> Popen[bytes]:
        from subprocess import Popen

        # cmd.exe reads a batch file's arguments as commands, whatever their quoting.
        if words[0].lower().endswith(_BATCH_FILES) and re.search('["%&|<>^\n]', "".join(words)):
            raise OSError(errno.EINVAL, 'a batch file cannot be given any of " % & | < > ^')
        with _starting, api.without_dialogs():
            child = Popen(words, creationflags=_SUSPENDED, **how)
        try:
            api.resume_in_job(child._handle, self.id)  # type: ignore[attr-defined]
        except BaseException:
            with child:
                child.kill()
            raise
        return child

    def terminate(self) -> None:
        self.kill()

    def kill(self) -> None:
        api.end_job(self.id, _CONTROL_C)

    def close(self) -> None:
        self.kill()
        api.close(self.id)


class Pipes:
    """A pipe cannot be waited for here, and a thread that is reading one cannot be stopped."""

    def __init__(self, child: Popen[bytes], data: bytes) -> None:
        self.received = (bytearray(), bytearray())
        streams = zip((child.stdout, child.stderr), self.received, strict=True)
        self._open = {stream.fileno(): received for stream, received in streams if stream}
        if child.stdin:
            threading.Thread(target=_feed, args=(child.stdin, data), daemon=True).start()
            child.stdin = None

    @property
    def are_open(self) -> bool:
        return bool(self._open)

    def exchange(self, seconds: float) -> bool:
        deadline, pause = time.monotonic() + seconds, 0.0005
        while not any([self._take(descriptor) for descriptor in tuple(self._open)]):  # noqa: C419
            if time.monotonic() >= deadline:
                return False
            time.sleep(pause)
            pause = min(2 * pause, 0.01)
        return True

    def _take(self, descriptor: int) -> bool:
        waiting = api.bytes_waiting(msvcrt.get_osfhandle(descriptor))
        if waiting is None:
            del self._open[descriptor]
        elif waiting:
            self._open[descriptor] += os.read(descriptor, waiting)
        return waiting != 0


def _feed(stream: IO[bytes], data: bytes) -> None:
    with contextlib.suppress(OSError), stream:  # the child need not read it all
        stream.write(data)


def status_of(code: int) -> int:
    """A crash leaves an NTSTATUS or an exception's code. That of exit(-1) is neither."""
    return code - 2**32 if 0x80000000 <= code < 0xFFFF0000 else code


def describe_crash(status: int) -> str:
    code = status + 2**32
    return f"{_NTSTATUS.get(code, 'crashed')} (0x{code:08X})"


def decode_output(data: bytes) -> str:
    """Newer tools print UTF-8, and older ones the system's code page."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("mbcs", "replace")


def prepare_output(stream: io.TextIOWrapper) -> None:
    """A build tool or a shell that reads it would keep a carriage return as part of a word."""
    if not stream.isatty():
        encoding = None if os.environ.get("PYTHONIOENCODING") else "utf-8"
        stream.reconfigure(encoding=encoding, newline="\n")
    stream.reconfigure(errors="backslashreplace")


def is_broken_pipe(error: Exception) -> bool:
    """The C library reports most as an invalid argument."""
    is_of_stream = isinstance(error, OSError) and not error.filename and not error.winerror
    return is_of_stream and getattr(error, "errno", None) in (errno.EPIPE, errno.EINVAL)


def library_search(folders: Sequence[Path]) -> dict[str, str]:
    return {"PATH": ";".join([*map(str, folders), os.environ.get("PATH", "")])}


class Libraries:
    def __init__(self) -> None:
        self._folders = list(filter(None, split_folders(os.environ.get("PATH", ""))))

    def load(self, name: str) -> ctypes.CDLL:
        if api.is_packaged():  # as from the Store, and then the loader ignores PATH
            for folder in filter(os.path.isdir, reversed(self._folders)):
                os.add_dll_directory(os.path.abspath(folder))
        try:
            mode = None if api.is_packaged() else _AS_A_PROGRAM_SEARCHES
            return ctypes.CDLL(os.path.abspath(name), winmode=mode)
        except FileNotFoundError as error:  # Python's words advise a programmer
            raise OSError(f"{name}: a DLL that it needs is missing") from error
        except OSError as error:
            raise OSError(f"{name}: {error.strerror or error}") from error

    def owner(self, function: Any) -> bytes:
        return os.fsencode(api.module_at(ctypes.cast(function, ctypes.c_void_p)))

    def consulted(self) -> list[str]:
        files = api.loaded_modules()
        return files and list(dict.fromkeys([*files, *map(os.path.dirname, files), *self._folders]))

    def crash_in(self, error: OSError) -> int | None:
        worded = {"access violation": 0xC0000005, "stack overflow": 0xC00000FD}
        code = next((code for words, code in worded.items() if words in str(error)), None)
        if code or str(error).startswith("exception:"):
            return status_of(code or 0xC0000144)  # STATUS_UNHANDLED_EXCEPTION
        return error.winerror if (error.winerror or 0) < 0 else None

    def leave(self, status: int) -> NoReturn:
        for name in ("ucrtbase", "msvcrt"):
            with contextlib.suppress(OSError):
                ctypes.CDLL(name).fflush(None)
        api.end_process(status)
