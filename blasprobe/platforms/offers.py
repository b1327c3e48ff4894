"""Refuses what does not work on this system, or for the target's."""

from __future__ import annotations

import contextlib
import os

from blasprobe.core import BlasprobeError, Code, Target, WrongUsage
from blasprobe.platforms.systems import SYSTEMS, System, default_system


def refuse_unless_offered(command: str, target: Target | None = None, subject: str = "") -> None:
    """`subject` is what the user asked for, where that is not the command but only needs it."""
    able = [system for system in SYSTEMS if system.offers(command)]
    if len(able) == len(SYSTEMS):
        return
    for word, system in (("on", default_system()), ("for", _named_by(target))):
        if system and system not in able:
            raise WrongUsage(
                Code.NOT_OFFERED,
                f"{subject or command} is not offered {word} {system.title}",
                fix=f"use it {word} {' or '.join(map(_in_full, able))}",
            )


def _in_full(system: System) -> str:
    is_told = system.short_title in system.title
    return system.title if is_told else f"{system.title} with {system.short_title}"


def _named_by(target: Target | None) -> System | None:
    if target and (target.cc or os.environ.get("CC")):
        from blasprobe.platforms.toolchain import Toolchain

        with contextlib.suppress(BlasprobeError):  # the command meets it again, if it matters
            return Toolchain(target).system
    return None
