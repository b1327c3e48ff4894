"""Compares what a program expects with what a backend offers, and decides how to swap."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from blasprobe import catalog, shim
from blasprobe.binary import answered, inner_calls
from blasprobe.detect import loader_for
from blasprobe.errors import ToolFailed, Unsuitable
from blasprobe.model import Backend, Finding
from blasprobe.preload import collisions, loading, routes, thread_limits
from blasprobe.preload.loading import BackendFiles
from blasprobe.preload.thread_limits import Controls
from blasprobe.program import Program, Use
from blasprobe.shim import Route
from blasprobe.toolchain import Toolchain
from blasprobe.wording import listed

_EXAMPLES = ("dgemm", "cblas_dgemm", "zdotc", "sdot")
_RESULTS = {
    "value": "by value",
    "argument": "through an argument",
    "float": "as a float",
    "double": "as a double",
}


class AlreadyServed(Unsuitable):
    """The program runs on that backend as it is."""


class LoadGroup(NamedTuple):
    """Files that are opened together, and the backends in them: MKL has both widths in one."""

    load: BackendFiles
    backends: tuple[int, ...]
    isolated: bool  # its own names must come before those of the process


class _Need(NamedTuple):
    """A reason for a forwarding library."""

    why: str
    vital: bool = True  # or else a plain preload will do where nothing can be compiled


@dataclass(frozen=True)
class Swap:
    backends: tuple[Backend, ...]
    program: Program | None
    groups: tuple[LoadGroup, ...]
    routes: Mapping[str, Route]
    forwarding: tuple[str, ...]  # why a plain preload is not enough; empty if it is
    redirected: tuple[str, ...]  # of the program's symbols
    unredirected: Mapping[str, Sequence[str]]  # the rest, by reason
    findings: tuple[Finding, ...]
    followed: Mapping[Path, Controls] = field(default_factory=dict)  # for limits on threads
    profiled: bool = False

    @property
    def assumed_bits(self) -> int:
        """Of an unknown program's integers."""
        is_adapted = any(route.width for route in self.routes.values())
        return 64 if self.backends[0].interface == "ilp64" and not is_adapted else 32


def unswapped(program: Program | None) -> Swap:
    """The program stays on the library that it has."""
    return Swap((), program, (), {}, (), (), {}, ())


def plan(
    backends: Sequence[Backend],
    program: Program | None,
    toolchain: Toolchain,
    lazy: bool = False,
    adapt_width: bool = False,
) -> Swap:
    """With `lazy`, a forwarding library is used even where a plain preload would do."""
    expected = routes.expectations(program) if program else routes.assumed(backends[0], adapt_width)
    homes = routes.homes(program) if program else {}
    outcomes = {
        name: routes.route(name, expected[name], backends, adapt_width) for name in sorted(expected)
    }
    table = {
        name: found._replace(home=homes.get(name))
        for name, found in outcomes.items()
        if isinstance(found, Route)
    }
    left = {name: found for name, found in outcomes.items() if isinstance(found, str)}

    sharing: dict[tuple[object, ...], list[int]] = {}
    for position, backend in enumerate(backends):
        sharing.setdefault(backend.libraries, []).append(position)
    groups = []
    for positions in sharing.values():
        load = loading.load_of(backends[positions[0]], program, loader_for(toolchain))
        # Under the same names, even its error handler would be one of the other width.
        clashes = any(route.width and route.symbol == route.target for route in table.values())
        isolated = clashes or any(loading.captured(load, positions, table, program))
        groups.append(LoadGroup(load, tuple(positions), isolated))

    called = sorted(program.imports) if program else []
    unredirected: dict[str, list[str]] = {}
    for name in called:
        if name in left:
            unredirected.setdefault(left[name], []).append(name)
    findings = [finding for group in groups for finding in group.load.findings]
    if program:
        _check_effect(program, backends, table, unredirected)
        findings += _about_unredirected(program, unredirected, table)
    else:
        returning = (each.routine for name in left for each in expected[name])
        if unproven := sorted(filter(catalog.return_fact, returning)) if not adapt_width else []:
            findings.append(_returns_assumed(backends[0], unproven))

    needs = list(_needs(backends, program, groups, table, left.keys()))
    followed = thread_limits.followed(program, backends) if program else {}
    if followed:
        needs.append(_Need("limits on the old library's threads must be passed on", vital=False))
    if lazy:
        needs.append(_Need("the backend is to be loaded on its first call"))
    forwarding = _feasible(needs, toolchain)
    if program:
        own = [file for group in groups for file in group.load.own]
        findings += collisions.check_layers(program, backends[0], own, plain=not forwarding)
    return Swap(
        tuple(backends),
        program,
        tuple(groups),
        table,
        forwarding,
        tuple(name for name in called if name in table),
        unredirected,
        tuple(dict.fromkeys(findings)),
        followed if forwarding else {},
    )


def _effective(program: Program, table: Mapping[str, Route]) -> list[Use]:
    """The program's calls, and those that a library makes for routines that are not redirected."""
    keeping = {
        use.provider.path for use in program.calls if use.provider and use.symbols.keys() - table
    }
    return [use for use in program.uses if not use.internal or use.caller.path in keeping]


def _check_effect(
    program: Program,
    backends: Sequence[Backend],
    table: Mapping[str, Route],
    unredirected: Mapping[str, Sequence[str]],
) -> None:
    name, backend = program.named.name, backends[0]
    redirected = [use for use in _effective(program, table) if use.symbols.keys() & table]
    if not redirected:
        raise Unsuitable(
            "nothing-moves",
            f"no call of {name} would be redirected to {backend.id}",
            evidence=(f"{listed(names)}: {reason}" for reason, names in unredirected.items()),
            fix="choose a backend that has them (see --require), or link the program to it",
        )
    theirs = {path.resolve() for each in backends for path in each.libraries}
    if theirs <= {file.path for file in program.files()} and all(
        use.provider and use.provider.path in theirs for use in redirected
    ):
        raise AlreadyServed(
            "nothing-moves",
            f"no call would be redirected: {name} already runs on {backend.id}",
            evidence=map(str, sorted(theirs)),
            fix="run it as it is, or choose another backend with --backend or --vendor",
        )


def _about_unredirected(
    program: Program, unredirected: Mapping[str, Sequence[str]], table: Mapping[str, Route]
) -> Iterator[Finding]:
    for reason, names in unredirected.items():
        homes = (
            p.file.path.name for p in program.serving if not p.symbols.keys().isdisjoint(names)
        )
        count = f"{len(names)} routines are" if len(names) > 1 else "1 routine is"
        yield Finding(
            "routines-stay",
            "warning" if len(names) > len(program.imports.keys() & table) else "note",
            f"{count} not redirected from {listed(homes)}: {reason}",
            "none is needed: they work as before",
            (listed(names, 8),),
        )


def _returns_assumed(backend: Backend, routines: Sequence[str]) -> Finding:
    return Finding(
        "routines-stay",
        "warning",
        f"{listed(routines)} are not redirected: how {backend.id} returns them is unproven",
        "let it run to prove that (without --no-run; for another machine, with --emulator)",
    )


def _needs(
    backends: Sequence[Backend],
    program: Program | None,
    groups: Sequence[LoadGroup],
    table: Mapping[str, Route],
    left: Set[str],
) -> Iterator[_Need]:
    """Each way in which preloading the backend's own files would do nothing, or do harm."""
    uses = _effective(program, table) if program else []
    reached = {name for use in uses for name in use.symbols} if program else set(table)
    own = [file for group in groups for file in group.load.own]

    def example(found: Sequence[Route]) -> Route:
        return min(found, key=lambda r: (r.symbol not in reached, r.routine not in _EXAMPLES))

    if renamed := [entry for entry in table.values() if entry.symbol != entry.target]:
        entry = example(renamed)
        yield _Need(f"names differ: {entry.symbol} is {entry.target} there")
    if widened := next((entry for entry in table.values() if entry.width), None):
        yield _Need(f"widths differ: {widened.width} calls become {backends[0].interface}")
    if program and program.launcher and program.launcher.startup:
        yield _Need(f"{program.launcher.title} opens its BLAS itself")
    if not program and backends[0].interface == "ilp64":
        yield _Need("each program's integer width is checked on its first call", vital=False)
    if len(groups) > 1:
        yield _Need("the two integer widths are in libraries that must be kept apart")
    if adapted := [entry for entry in table.values() if entry.adapted]:
        entry = example(adapted)
        yield _Need(
            f"returns differ: {entry.symbol} must return {_RESULTS[entry.expected]}, "
            f"and {backends[entry.backend].id} returns it {_RESULTS[entry.offered]}",
            vital=entry.symbol in reached,
        )
    if program:  # a file that the backend displaces is never loaded, and calls nothing
        gone = {file.path for file in collisions.displaced(program, own)}
        made = {name for use in program.uses if use.caller.path not in gone for name in use.symbols}
        left = made.intersection(left)
    if taken := sorted(name for name in left if any(name in file.binary.defined for file in own)):
        why = f"{listed(taken, 2)} must not be redirected"
        yield _Need(why, vital=not reached.isdisjoint(taken))
    if spaced := next((n for g in groups for n in g.load.names if len(n.split(" ")) > 1), None):
        yield _Need(f"the loader splits LD_PRELOAD at the space in {spaced}")
    for use in uses:
        names = {name for name in use.symbols if name in table and table[name].target == name}
        for file in own:
            names -= answered(names, use.caller.binary, file.binary)
        if names:
            yield _Need(f"{use.caller.path.name} asks for symbol versions of its old library")
            break
    if not program:
        return
    for old, lost in collisions.losses(program, own):
        yield _Need(f"a preload would displace {old.path.name}, and with it {listed(lost, 2)}")
    for provider in program.serving:
        inner = inner_calls([provider.file.binary]) if provider.embedded else set()
        shared = (name for file in own for name in inner.intersection(file.binary.defined))
        if any(not catalog.demangle(name) for name in shared):
            yield _Need(f"the backend would replace inner parts of {provider.file.path.name}")


def _feasible(needs: Sequence[_Need], toolchain: Toolchain) -> tuple[str, ...]:
    if not needs:
        return ()
    supported = toolchain.machine in shim.MACHINES
    vital = [need.why for need in needs if need.vital]
    if supported and toolchain.has_compiler:
        return tuple(vital or (need.why for need in needs))
    if not vital:
        return ()
    if not supported:
        raise Unsuitable(
            "forwarding-unsupported",
            f"this swap needs a forwarding library, and none can be built for {toolchain.machine}",
            evidence=vital,
            fix="choose a backend with the names and returns of the program's own library",
        )
    raise ToolFailed(
        "compiler-missing",
        "this swap needs a forwarding library, and no C compiler was found to build it",
        evidence=vital,
        fix="install one (apt install gcc), or name it with --cc",
    )
