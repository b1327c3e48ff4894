"""What a program expects of each symbol, and which backend function can meet that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from blasprobe import catalog
from blasprobe.model import Backend, Interface
from blasprobe.program import ERROR_HANDLERS, Program, defined_in
from blasprobe.shim import Route, as_standard, can_adapt, has_integers, return_style


class Expectation(NamedTuple):
    routine: str
    interface: Interface | None
    result: str | None  # see shim.return_style


def _expectation(routine: str, facts: Backend | None) -> Expectation:
    if facts is None:
        return Expectation(routine, None, None)
    return Expectation(routine, facts.interface, return_style(routine, facts))


def expectations(program: Program) -> dict[str, set[Expectation]]:
    """A program expects what its present library does. Callers of one symbol may disagree."""
    used: dict[str, set[Expectation]] = {}
    seen: set[tuple[object, str]] = set()
    for use in program.uses:
        # What the program defines itself comes before any preload.
        if use.provider and use.provider.binary.kind == "shared":
            provider = program.provider(use.provider)
            for symbol, routine in use.symbols.items():
                if (provider, symbol) not in seen:
                    seen.add((provider, symbol))
                    facts = provider.backend_for(symbol, routine)
                    used.setdefault(symbol, set()).add(_expectation(routine, facts))
    # The rest of a whole library is redirected too, for plug-ins and for child processes.
    unused: dict[str, set[Expectation]] = {}
    for provider in program.serving:
        in_use = [] if provider.embedded else provider.in_use
        for symbol, routine in defined_in(provider.file.binary).items() if in_use else ():
            if symbol not in used and (facts := provider.backend_for(symbol, routine)) in in_use:
                unused.setdefault(symbol, set()).add(_expectation(routine, facts))
    return unused | used


def homes(program: Program) -> dict[str, Path]:
    """The file that serves each symbol now."""
    defined = {name: p.file.path for p in program.serving for name in defined_in(p.file.binary)}
    bound = {name: u.provider.path for u in program.uses if u.provider for name in u.symbols}
    return defined | bound


def assumed(backend: Backend, adapt_width: bool) -> dict[str, set[Expectation]]:
    """Of an unknown program: the standard names, gfortran's returns, and the backend's width or,
    where that can be adapted, the usual one."""
    usual = replace(as_standard(backend), interface="lp64" if adapt_width else backend.interface)
    return {
        catalog.mangle(routine, catalog.STANDARD): {_expectation(routine, usual)}
        for routine in backend.routines - ERROR_HANDLERS
    }


def route(
    symbol: str, expected: set[Expectation], backends: Sequence[Backend], adapt_width: bool = False
) -> Route | str:
    """Its route, or why it is not redirected."""
    if len(expected) > 1:
        return "their callers disagree on the integer width or on how results return"
    ((routine, interface, result),) = expected
    if interface is None:
        return "the integer width of their library is unknown"
    position = next((at for at, b in enumerate(backends) if b.interface == interface), None)
    if position is None and not (adapt_width and backends[0].interface):
        return f"they take {interface} integers, and {backends[0].id} does not"
    backend = backends[position or 0]
    if routine not in backend.routines:
        return f"{backend.id} lacks them"
    if position is None and not can_adapt(routine):
        return "their integers cannot be adapted"
    offered = return_style(routine, backend)
    if result is None or offered is None:
        return "it is not proven how their results return"
    target = catalog.mangle(routine, backend.spelling)
    width = interface if position is None and has_integers(routine) else None
    return Route(symbol, routine, position or 0, target, result, offered, width)
