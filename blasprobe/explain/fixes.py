"""A change as a line for the build system that wrote the log."""

from __future__ import annotations

import os
import re
import shlex
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from blasprobe.explain.logs import patterns
from blasprobe.explain.records import Change, Record
from blasprobe.platforms import link_dialects
from blasprobe.platforms.link_dialects import Dialect

_MESON_LANGUAGES = {"C": "c", "CXX": "cpp", "Fortran": "fortran"}
_PLAIN = "compiler"


@dataclass(frozen=True)
class Line:
    text: str
    place: str | None  # where it goes, or when it applies


class _Quoting(string.Formatter):
    """Every value is quoted: as words of a shell, or as its format says."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec == "list":
            return repr(list(value))
        if format_spec == "pip":
            return shlex.join(f"-Csetup-args={word}" for word in value)
        if format_spec == "make":
            return shlex.join(value).replace("$", "$$").replace("#", r"\#")
        return shlex.quote(shlex.join(value)) if format_spec == "word" else shlex.join(value)


def _filled(template: str, values: dict[str, Sequence[str]]) -> str:
    shown = re.sub(
        r" \{(\w+)(:make)?\}", lambda field: field[0] if values[field[1]] else "", template
    )
    return _Quoting().vformat(shown, (), values)


def systems_of(record: Record, failed: str | None, dialect: Dialect) -> list[patterns.Tool]:
    """The build systems that left a sign, the one that was in charge of the failed step first."""
    tools, names = patterns.tools().values(), (*record.tools, _PLAIN, failed, dialect.name)
    present = [t for t in tools if t.name in names and t.fixes]
    return sorted(present, key=lambda tool: tool.name != failed)


def line_for(
    change: Change, record: Record, systems: Sequence[patterns.Tool], dialect: Dialect
) -> Line:
    own, *others = systems
    plain = {**patterns.tools()[_PLAIN].fixes, **patterns.tools()[dialect.name].fixes}
    fixes = {**plain, **own.fixes}
    for other in others:
        fixes |= own.under.get(other.name, {})
    fix = fixes[change.kind]
    # An environment is for shared libraries too, which not every archive can go into.
    has_archive = any(map(link_dialects.is_archive, change.words))
    if "gen-env" in fix["line"] and (has_archive or not dialect.system.offers("gen-env")):
        fix = plain[change.kind]
    return Line(_filled(fix["line"], _values(change, record)), fix.get("place"))


def _folder(record: Record) -> str:
    if not record.folder or not record.is_local:
        return "BUILD"
    relative = os.path.relpath(record.folder)
    return str(record.folder) if relative.startswith(("..", "-")) else relative


def _values(change: Change, record: Record) -> dict[str, Sequence[str]]:
    """The change, also in each system's own variables, after what those hold already."""

    def appended(names: Sequence[str], words: Sequence[str]) -> Iterator[str]:
        for name in names:
            yield f"-D{name}=" + f"{record.settings.get(name, '')} {shlex.join(words)}".strip()

    enabled = [name for name in _MESON_LANGUAGES if f"CMAKE_{name}_COMPILER" in record.settings]
    standard = [f"CMAKE_{name}_STANDARD_LIBRARIES" for name in enabled or [change.language]]
    libraries = list(appended(standard, change.words))
    if change.forget:  # or the libraries would reach the project's links, and not its checks
        libraries.append(f"-DCMAKE_TRY_COMPILE_PLATFORM_VARIABLES={';'.join(standard)}")
    flags = [f"CMAKE_{name}_FLAGS" for name in enabled or _MESON_LANGUAGES if name != "Fortran"]
    meson = _MESON_LANGUAGES[change.language]
    return {
        "words": change.words,
        "whole": change.whole,
        "build": [_folder(record)],
        "cmake_forget": [f"-U{name}" for name in change.forget],
        "cmake_libraries": libraries,
        "cmake_packages": [f"-D{p}_LIBRARIES={';'.join(change.words)}" for p in ("BLAS", "LAPACK")],
        "cmake_flags": list(appended(flags, change.words)),
        "meson_libraries": list(appended([f"{meson}_link_args"], change.whole)),
        "meson_flags": list(appended([f"{meson}_args"], change.words)),
        "autoconf_libraries": [*record.settings.get("LIBS", "").split(), *change.words],
    }
