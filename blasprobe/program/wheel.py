"""A wheel's programs and libraries, unpacked as an installer would lay them out."""

from __future__ import annotations

import lzma
import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from blasprobe.binary import may_be_code, reading
from blasprobe.core import BadInput, Code
from blasprobe.host.files import map_file
from blasprobe.platforms import SYSTEMS

MOST_MEMBERS = 100_000
LARGEST_CODE = 8 << 30  # the programs and libraries of all wheels in one check, unpacked
# As deep as site-packages, so that a run path from a module reaches the prefix's lib.
PACKAGES = Path("lib/python/packages")
_PLACES = {"platlib": PACKAGES, "purelib": PACKAGES, "scripts": Path("bin"), "data": Path()}


def unpack(wheel: Path, prefix: Path, taken: int = 0) -> int:
    """Writes only regular files, and only under `prefix`. Returns `taken`, plus their bytes."""
    with reading(wheel):
        map_file(wheel)  # which refuses a pipe
    try:
        with zipfile.ZipFile(wheel) as archive:
            members = _code_in(wheel, archive)
            if (taken := taken + sum(member.file_size for member in members)) > LARGEST_CODE:
                raise _too_large(
                    wheel, f"more than {LARGEST_CODE >> 30} GB of code, with those before it"
                )
            for member in members:
                path = prefix / _place(wheel, member.filename)
                path.parent.mkdir(parents=True, exist_ok=True)
                # zipfile stops at the size that the member declares.
                with archive.open(member) as source, path.open("xb") as copy:
                    shutil.copyfileobj(source, copy, 1 << 20)
    except (FileExistsError, NotADirectoryError) as error:
        raise _damaged(wheel, "two of its members have one name") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        RuntimeError,
        ValueError,
    ) as error:
        raise _damaged(wheel, f"it is not a sound ZIP file ({error})") from error
    except OSError:
        with reading(wheel):
            raise
    return taken


def _code_in(wheel: Path, archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = archive.infolist()
    if len(members) > MOST_MEMBERS:
        raise _too_large(wheel, f"more than {MOST_MEMBERS:,} members")

    def is_code(member: zipfile.ZipInfo) -> bool:
        if any(system.is_shared(member.filename) for system in SYSTEMS):
            return True
        if member.filename.endswith((".py", ".h", "/")):
            return False
        with archive.open(member) as stream:
            return may_be_code(stream.read(8))

    return list(filter(is_code, members))


def _place(wheel: Path, name: str) -> Path:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise _damaged(wheel, f"its member {name} would lie outside it")
    first, *rest = path.parts
    if first.endswith(".data") and len(rest) > 1 and rest[0] in _PLACES:
        return _PLACES[rest[0]].joinpath(*rest[1:])
    return PACKAGES / path


def _damaged(wheel: Path, cause: str) -> BadInput:
    return BadInput(
        Code.FILE_DAMAGED, f"cannot read {wheel}: {cause}", fix="build or download it again"
    )


def _too_large(wheel: Path, what: str) -> BadInput:
    return BadInput(
        Code.WHEEL_TOO_LARGE, f"{wheel} has {what}", fix="unpack it, and name the folder"
    )
