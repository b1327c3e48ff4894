"""Why a program would run on another library than the expected one, and what to do about it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from blasprobe import catalog
from blasprobe.check.records import Result, failed
from blasprobe.core import Code, Finding, listed
from blasprobe.program import File, Program, Provider, why

RELINK = "build it in an environment from blasprobe gen-env, or start it through blasprobe run"


def mismatch(
    program: Program, strangers: Sequence[Provider], vendor: str, expected: Sequence[Path]
) -> Result:
    served = (
        use for use in program.calls if use.provider and program.provider(use.provider) in strangers
    )
    callers = list({use.caller.path: use.caller for use in served}.values())
    found = [
        file for p in strangers for file in (p.behind.libraries if p.behind else [p.file.path])
    ]
    titles = listed(dict.fromkeys(catalog.vendor(provider.vendor).title for provider in strangers))
    outcome = f"{titles}, not on {catalog.vendor(vendor).title}"
    if expected and any(provider.vendor == vendor for provider in strangers):
        outcome = f"{listed(map(str, found), 1)}, not on {listed(map(str, expected))}"
    subject = program.named if program.kind != "plugins" or not callers else callers[0].path
    evidence = (*trail(strangers), *(f"expected: {path}" for path in expected))
    finding = Finding(
        Code.PROGRAM_MISMATCH,
        "error",
        f"{subject.name} would run on {outcome}",
        _fix(program, strangers, callers, expected),
        evidence,
        tuple(caller.path for caller in callers) or (program.binary.path,),
        cause=listed(map(str, found), len(found)),
    )
    return failed("loads", finding, listed(str(provider.file.path) for provider in strangers))


def _fix(
    program: Program,
    strangers: Sequence[Provider],
    callers: Sequence[File],
    expected: Sequence[Path],
) -> str:
    reasons = [provider.file.entry.reason for provider in strangers]
    if not program.system.offers("gen-env"):
        steering = "".join(
            {f"change {reason}, or " for reason in reasons if reason.is_library_path}
        )
        return f"{steering}link it to that backend; blasprobe gen-cmake writes the modules"
    fix = _despite_environment(program, strangers, callers) or RELINK
    is_systems = all(path.is_relative_to("/usr") for path in expected)
    if (
        fix == RELINK
        and is_systems
        and (link := next(filter(None, map(_alternative, strangers)), None))
    ):
        fix += f", or switch the system with update-alternatives --config {link}"
    if reason := next((r for r in reasons if r.source in ("LD_LIBRARY_PATH", "LD_PRELOAD")), None):
        return f"change {reason}" + (f", or {fix}" if fix.startswith(RELINK) else "")
    return fix


def _despite_environment(
    program: Program, strangers: Sequence[Provider], callers: Sequence[File]
) -> str | None:
    """The cause, for a program that was built in one."""
    if facade := next((provider for provider in strangers if provider.behind), None):
        folder = facade.file.path.parent.parent
        return (
            f"it was built in {folder}, an environment for another backend: build it again in the "
            f"right one, or check it with --from {folder}"
        )
    built = {
        file.path: width
        for file in program.files()
        for width, mangling in catalog.PRIVATE_MANGLINGS.items()
        if any(name.startswith(mangling.prefix) for name in file.binary.undefined)
    }
    if not built or not callers:
        return None
    name = strangers[0].file.entry.name
    if others := [caller.path.name for caller in callers if caller.path not in built]:
        cause = f"links {name} itself"
        if "ilp64" in built.values() and any(b.interface == "lp64" for b in strangers[0].in_use):
            cause = "passes 32-bit integers, which the environment's backend does not take"
        return f"build {listed(others)} in the environment too: it was built outside, and {cause}"
    return (
        f"take {name} off the link line of {callers[0].path.name}, and link "
        f"{' or '.join(program.system.linker.inputs(('blas', 'lapack')))}; "
        "a routine that the environment's backend lacks needs another backend"
    )


def _alternative(provider: Provider) -> str | None:
    """The name under which the system's alternatives lead to it, if they do."""
    path = provider.file.entry.path
    link = Path(os.readlink(path)) if path and path.is_symlink() else None
    return link.name if link and link.parent == Path("/etc/alternatives") else None


def trail(providers: Sequence[Provider]) -> tuple[str, ...]:
    lines = []
    for provider in providers:
        entry = provider.file.entry
        lines.append(f"{entry.path}: {why(entry)}")
        if entry.path != provider.file.path:
            through = "the system's alternatives make it" if _alternative(provider) else "it is"
            lines.append(f"  {through} {provider.file.path}")
        if provider.behind:
            lines.append(f"  it forwards to {listed(map(str, provider.behind.libraries))}")
        if provider.symbols:
            lines.append(f"  it serves {listed(sorted(map(catalog.as_written, provider.symbols)))}")
    return tuple(lines)
