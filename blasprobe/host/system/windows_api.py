"""The calls of the Windows API that Python has no function for."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import sys
from collections.abc import Callable, Iterator
from ctypes import byref, c_int64, c_size_t, c_uint32, c_void_p, c_wchar_p, sizeof
from typing import Any, NoReturn

assert sys.platform == "win32"

_kernel, _security, _nt = (
    ctypes.WinDLL(name, use_last_error=True) for name in ("kernel32", "advapi32", "ntdll")
)
for _maker in (_kernel.CreateFileW, _kernel.CreateJobObjectW):
    _maker.restype = c_void_p
_NO_HANDLE = c_void_p(-1).value
_THIS_PROCESS = c_void_p(-1)
_UNIX_EPOCH = 116_444_736_000_000_000  # in tenths of a microsecond since 1601

_READ_ATTRIBUTES, _READ_CONTROL = 0x80, 0x20000
_SHARE_ALL, _OPEN_EXISTING = 7, 3
_FOLDERS_TOO, _THE_LINK_ITSELF = 0x02000000, 0x00200000
# FILE_WRITE_DATA, FILE_APPEND_DATA, WRITE_DAC, WRITE_OWNER, GENERIC_ALL and GENERIC_WRITE.
_ANY_WRITING = 0x2 | 0x4 | 0x40000 | 0x80000 | 0x10000000 | 0x40000000
_ALLOWS, _ONLY_INHERITED = 0, 0x8
EVERYONE = "S-1-1-0"

_EXTENDED_LIMITS = 9
_DIE_ON_UNHANDLED_EXCEPTION, _BREAKAWAY_OK, _KILL_ON_JOB_CLOSE = 0x400, 0x800, 0x2000
_NO_DIALOGS = 0x8003  # SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX and SEM_NOOPENFILEERRORBOX
_handlers: list[object] = []  # kept alive for the system


class _JobLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (
        ("times", c_int64 * 2),
        ("flags", c_uint32),
        ("working_set", c_size_t * 2),
        ("processes", c_uint32),
        ("affinity", c_size_t),
        ("classes", c_uint32 * 2),
        ("io_counters", c_int64 * 6),
        ("memory", c_size_t * 4),
    )


class _Permission(ctypes.Structure):
    """ACCESS_ALLOWED_ACE. Its SID follows."""

    _fields_ = (
        ("kind", ctypes.c_ubyte),
        ("flags", ctypes.c_ubyte),
        ("size", ctypes.c_uint16),
        ("rights", c_uint32),
    )


def _checked(result: Any) -> Any:
    if not result or result == _NO_HANDLE:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


def close(handle: int) -> None:
    _kernel.CloseHandle(c_void_p(handle))


@contextlib.contextmanager
def opened(path: str, follow: bool, for_security: bool = False) -> Iterator[int]:
    """A handle through which a file or folder can be asked about. It hinders no other program."""
    access = _READ_CONTROL if for_security else _READ_ATTRIBUTES
    flags = _FOLDERS_TOO | (0 if follow else _THE_LINK_ITSELF)
    handle = _checked(
        _kernel.CreateFileW(path, access, _SHARE_ALL, None, _OPEN_EXISTING, flags, None)
    )
    try:
        yield handle
    finally:
        close(handle)


def change_time(handle: int) -> int | None:
    """When a file or its attributes last changed, in nanoseconds. FAT keeps no such time."""
    basic = (c_int64 * 5)()  # FILE_BASIC_INFO
    _checked(_kernel.GetFileInformationByHandleEx(c_void_p(handle), 0, basic, sizeof(basic)))
    return (basic[3] - _UNIX_EPOCH) * 100 if basic[3] else None


def short_path(path: str) -> str:
    """An existing path by its 8.3 names, where the volume keeps them."""
    short = ctypes.create_unicode_buffer(1 << 15)
    return short.value if _kernel.GetShortPathNameW(path, short, len(short)) else path


def _sid_text(sid: int | None) -> str:
    text = c_wchar_p()
    _checked(_security.ConvertSidToStringSidW(c_void_p(sid), byref(text)))
    try:
        return text.value or ""
    finally:
        _kernel.LocalFree(text)


@functools.cache
def own_sids() -> tuple[str, ...]:
    """The user, and the owner of the user's new files: a group, for an administrator."""
    token, query, user_and_owner = c_void_p(), 0x8, (1, 4)
    _checked(_security.OpenProcessToken(_THIS_PROCESS, query, byref(token)))
    try:
        sids, answer, size = [], (c_void_p * 64)(), c_uint32()
        for kind in user_and_owner:
            _checked(
                _security.GetTokenInformation(token, kind, answer, sizeof(answer), byref(size))
            )
            sids.append(_sid_text(answer[0]))
        return tuple(sids)
    finally:
        _kernel.CloseHandle(token)


def owner_and_writers(handle: int) -> tuple[str, set[str]]:
    """The SID of a file's owner, and those to which its access list allows a change."""
    owner, listing, whole = c_void_p(), c_void_p(), c_void_p()
    file_object, owner_and_list = 1, 0x1 | 0x4
    parts = (byref(owner), None, byref(listing), None, byref(whole))
    if error := _security.GetSecurityInfo(c_void_p(handle), file_object, owner_and_list, *parts):
        raise ctypes.WinError(error)
    try:
        writers = set(_writers(listing)) if listing else {EVERYONE}
        return _sid_text(owner.value) if owner else EVERYONE, writers
    finally:
        _kernel.LocalFree(whole)


def _writers(listing: c_void_p) -> Iterator[str]:
    place, index = c_void_p(), 0
    while _security.GetAce(listing, index, byref(place)) and place.value:
        entry = _Permission.from_address(place.value)
        applies = entry.kind == _ALLOWS and not entry.flags & _ONLY_INHERITED
        if applies and entry.rights & _ANY_WRITING:
            yield _sid_text(place.value + sizeof(entry))
        index += 1


def new_job() -> int:
    """A job object, whose processes end when its handle closes, and show no dialog on a crash."""
    job: int = _checked(_kernel.CreateJobObjectW(None, None))
    limits = _JobLimits(flags=_KILL_ON_JOB_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION | _BREAKAWAY_OK)
    arguments = (c_void_p(job), _EXTENDED_LIMITS, byref(limits), sizeof(limits))
    _checked(_kernel.SetInformationJobObject(*arguments))
    return job


def resume_in_job(process: int, job: int) -> None:
    """Lets a suspended process start, in the job."""
    _checked(_kernel.AssignProcessToJobObject(c_void_p(job), c_void_p(process)))
    # ResumeThread would need the thread's handle, which subprocess closes.
    if status := _nt.NtResumeProcess(c_void_p(process)):
        raise ctypes.WinError(_nt.RtlNtStatusToDosError(status))


def end_job(job: int, status: int) -> None:
    _kernel.TerminateJobObject(c_void_p(job), c_uint32(status))


@contextlib.contextmanager
def without_dialogs() -> Iterator[None]:
    """A process that starts meanwhile ends on a missing DLL, and does not wait for a click."""
    earlier = _kernel.SetErrorMode(_kernel.GetErrorMode() | _NO_DIALOGS)
    try:
        yield
    finally:
        _kernel.SetErrorMode(earlier)


def add_console_handler(job: Callable[[], None]) -> None:
    """The job runs in a thread of its own at Ctrl-C, and then the other handlers do."""

    def handle(_event: int) -> bool:
        job()
        return False

    _handlers.append(ctypes.WINFUNCTYPE(ctypes.c_int, c_uint32)(handle))
    _kernel.SetConsoleCtrlHandler(_handlers[-1], True)


def bytes_waiting(pipe: int) -> int | None:
    """How much can be read from a pipe at once. None after its end."""
    count = c_uint32()
    is_open = _kernel.PeekNamedPipe(c_void_p(pipe), None, 0, None, byref(count), None)
    return count.value if is_open else None


def end_process(status: int) -> NoReturn:
    """At once: exit() would let each DLL clean up, and some then wait for threads that are gone."""
    while True:
        _kernel.TerminateProcess(_THIS_PROCESS, c_uint32(status))


@functools.cache
def is_packaged() -> bool:
    buffer_too_small = 122
    return bool(_kernel.GetCurrentPackageFullName(byref(c_uint32()), None) == buffer_too_small)


def _module_path(module: int | None) -> str:
    path = ctypes.create_unicode_buffer(1 << 15)
    is_known = module and _kernel.GetModuleFileNameW(c_void_p(module), path, len(path))
    return path.value if is_known else ""


def module_at(address: c_void_p) -> str:
    module, by_address_and_uncounted = c_void_p(), 0x4 | 0x2
    _kernel.GetModuleHandleExW(by_address_and_uncounted, address, byref(module))
    return _module_path(module.value)


def loaded_modules() -> list[str]:
    modules, size = (c_void_p * 4096)(), c_uint32()
    _kernel.K32EnumProcessModules(_THIS_PROCESS, modules, sizeof(modules), byref(size))
    return list(filter(None, map(_module_path, modules[: size.value // sizeof(c_void_p)])))
