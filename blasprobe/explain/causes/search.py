"""Why a configure step found no library or package."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from blasprobe import catalog
from blasprobe.core import Code, Criteria, listed
from blasprobe.explain import subjects
from blasprobe.explain.causes import cmake_search
from blasprobe.explain.causes.absence import LINKED, LOOKED, not_installed, serves, unexplained
from blasprobe.explain.causes.headers import cause_of_header
from blasprobe.explain.causes.machine import Machine, how_to_install
from blasprobe.explain.causes.trial import Trial
from blasprobe.explain.records import Cause, Record
from blasprobe.explain.subjects import Subject
from blasprobe.host import process
from blasprobe.platforms.link_command import split_words

_HINT = re.compile(r"CMAKE_(PREFIX|LIBRARY)_PATH|(?!CMAKE)\w+_ROOT")


def cause_of_search(
    subject: Subject, record: Record, machine: Machine, tried: Sequence[str]
) -> Cause:
    """`tried` are the libraries that the linker was asked for, and did not find."""
    if subject.name and subjects.is_header(subject.name):
        return cause_of_header(subject.name, machine, record.dialect)
    wanted = subject.name if subject.vendor else catalog.API_TITLES[subject.api]
    if record.dialect and not machine.is_target(record.dialect):
        fix = how_to_install(subject.vendor, record.dialect)
        return Cause(
            Code.LIBRARY_NOT_FOUND,
            f"the build did not find {wanted}",
            f"{fix}; if it is installed, give the build its prefix",
            doubt=f"the build was for {record.dialect.system.title}, and this command is not",
            choice=subject.choice,
        )
    if (hinted := _hinted_prefixes(record)) and not machine.scope.prefixes:
        there = machine.reading(hinted)
        machine = there if there.backends else machine
    if "cmake" in record.tools and "meson" not in record.tools:
        cause = cmake_search.cause_in_cmake(subject, record, machine)
    elif subject.is_package and (file := _pkgconfig_file(subject.name or "", machine)):
        cause = _unread_package(file, machine)
    else:
        cause = _unfound(subject, tried, machine)
    if record.is_local:
        return cause
    return replace(
        cause.after(f"on this machine: {cause.message}") if cause.proof else cause,
        message=f"the build did not find {wanted}",
        proof=None,
        doubt="its folder is not here, so it may have run on another machine",
    )


def _hinted_prefixes(record: Record) -> list[Path]:
    values = (value for name, value in record.settings.items() if _HINT.fullmatch(name))
    folders = (Path(item) for value in values for item in value.split(";") if os.path.isabs(item))
    return [folder for folder in folders if os.path.isdir(folder) and os.access(folder, os.R_OK)]


def _unfound(subject: Subject, tried: Sequence[str], machine: Machine) -> Cause:
    width = subjects.width_named(subject.name or "") or "lp64"
    criteria = Criteria(vendor=subject.vendor, interface=width, require=(subject.api,))
    if not (found := machine.meeting(criteria)):
        return not_installed(criteria, machine)
    backend = machine.linked(next((b for b in found if not b.needs_adapters), found[0]))
    path, choice = backend.libraries[0], machine.choice_of(backend)
    if subject.is_package:
        message = f"the build asks for the package {subject.name}, and {path} has no such .pc file"
        fix = "install or write one; a distribution has it in the development package"
        return Cause(Code.PACKAGE_NOT_FOUND, message, fix, proof=LOOKED, choice=choice)
    if not tried:
        return unexplained(subject, backend, "look at what its last check printed", machine)
    message = f"the build tries {listed(tried)}, and the linker finds none of them"
    fix = f"install one, or name the installed {backend.id}"
    cause = Cause(Code.LIBRARY_NOT_FOUND, message, fix, proof=LOOKED, choice=choice)
    if not serves(backend, subject, machine):
        return cause
    return replace(cause, proof=LINKED).fixed_by("link", *backend.link_flags)


def _pkgconfig_file(name: str, machine: Machine) -> Path | None:
    places = (f for folder in machine.folders for f in (folder, folder.parent / "share"))
    files = (path for place in places for path in sorted(place.glob("pkgconfig/*.pc")))
    return next((path for path in files if path.stem.lower() == name.lower()), None)


def _unread_package(file: Path, machine: Machine) -> Cause:
    choice = ("--prefix", str(file.parents[1]))
    cause = Cause(Code.PACKAGE_NOT_FOUND, "", "", proof=LOOKED, choice=choice)
    if not shutil.which("pkg-config"):
        message = f"the build cannot read {file}, because pkg-config is not installed"
        return replace(cause, message=message, fix="install pkg-config")
    ask = ("pkg-config", "--libs", file.stem)
    if process.run(ask, timeout=60).status == 0:
        return replace(
            cause,
            message=f"the build did not take {file}, though pkg-config finds it here",
            fix=f"check that the build has pkg-config, and asks for {file.stem} in this version",
            proof=None,
        )
    said = process.run(ask, env={"PKG_CONFIG_PATH": str(file.parent)}, timeout=60)
    if said.status:
        message, fix = f"pkg-config cannot use {file}", "install what it says is missing"
        return replace(cause, message=message, fix=fix, evidence=tuple(said.last_lines[-2:]))
    return replace(
        cause,
        message=f"pkg-config does not look in {file.parent}, where {file.name} is",
        fix="name that folder, and configure again",
        proof=LINKED if Trial.links(machine, split_words(said.stdout), ()) else LOOKED,
    ).fixed_by("pkgconfig", str(file.parent))
