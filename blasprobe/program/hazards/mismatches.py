"""Calls that reach a library with another ABI than their caller's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from blasprobe import catalog
from blasprobe.core import BITS, Backend, Code, Finding, listed
from blasprobe.program import abi
from blasprobe.program.records import Program, Use, why
from blasprobe.shim import has_integers

_RETURNS = {
    "value": "by value",
    "argument": "through an argument",
    "float": "as a float",
    "double": "as a double",
}


def mismatches(program: Program, rivalries: Sequence[Finding]) -> Iterator[Finding]:
    """Each mismatch, except where one of `rivalries` has its cause already."""
    told = {(f.code, path) for f in rivalries if f.severity == "error" for path in f.files}
    merged: dict[tuple[Path, Path, str, str], tuple[Use, abi.Claim, Backend, set[str]]] = {}
    for use in program.calls:
        if not use.provider or use.provider.path == use.caller.path:
            continue
        provider = program.provider(use.provider)
        for claim in program.claims.get(use.caller.path, ()):
            code = Code.MIXED_WIDTHS if claim.fact == "interface" else Code.MIXED_RETURNS
            if (code, use.caller.path) in told:
                continue
            for symbol in sorted(claim.symbols & use.symbols.keys()):
                backend = provider.backend_for(use.export(symbol), use.symbols[symbol])
                if backend and getattr(backend, claim.fact) not in (None, claim.value):
                    if claim.fact == "interface" and not has_integers(use.symbols[symbol]):
                        continue
                    key = (use.caller.path, use.provider.path, claim.fact, claim.basis)
                    merged.setdefault(key, (use, claim, backend, set()))[3].add(symbol)
    for use, claim, backend, names in merged.values():
        if claim.fact == "interface" or not _is_adapted(use):
            yield _mismatch(use, claim, backend, names)


def _is_adapted(use: Use) -> bool:
    """Code that has our adapters binds the system's libraries to them as it starts."""
    if catalog.standard_sonames().keys().isdisjoint(use.caller.binary.needed):
        return False
    others = (file.binary for file in use.scope if file is not use.caller)
    return any(mark[2] for mark in map(abi.build_mark, others) if mark)


def _mismatch(use: Use, claim: abi.Claim, backend: Backend, names: set[str]) -> Finding:
    assert use.provider
    caller, library = use.caller.path.name, use.provider.path.name
    theirs, known = getattr(backend, claim.fact), backend.evidence.get(claim.fact)
    is_sure = claim.basis != "guessed" and bool(known) and backend.basis(claim.fact) != "guessed"
    seems = "probably " if claim.basis == "guessed" else ""
    routines = listed(sorted(map(catalog.as_written, names)), 3)
    evidence = (
        f"{caller} ({claim.basis}): {claim.detail}",
        *([f"{library} ({known.basis}): {known.detail}"] if known else ()),
        f"{use.provider.entry.path}: {why(use.provider.entry)}",
    )
    settings = [v.name for v in backend.environment if claim.fact in v.affects]
    if claim.fact == "interface":
        code = Code.CALLER_WIDTH
        message = (
            f"{caller} {seems}passes {BITS[claim.value]} integers to {routines}, "
            f"and {library} takes {BITS[theirs]} ones"
        )
        fix = f"link it to a backend from blasprobe detect --interface {claim.value}"
        fix += f", or compile it for {BITS[theirs]} integers"
        if claim.basis == "guessed":
            fix += f"; if it is so already, say --program-interface {theirs}"
    else:
        code = Code.CALLER_RETURNS
        message = (
            f"{caller} {seems}takes the result of {routines} {_RETURNS[claim.value]}, "
            f"and {library} returns it {_RETURNS[theirs]}"
        )
        fix = "link it to a library with its own convention"
        if claim.value in ("value", "float"):
            fix = "link it through blasprobe gen-cmake, gen-pkgconfig or gen-env, which adapt that"
        if claim.basis == "guessed":
            fix += "; if it is right as it is, compile it with -g, which shows that"
    if settings:
        fix = f"change {settings[0]}, or {fix}"
    return Finding(
        code,
        "error" if is_sure else "warning",
        message,
        fix,
        evidence,
        files=(use.caller.path,),
        cause=f"{use.provider.path} {claim.value}",
    )
