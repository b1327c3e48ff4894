"""Why no backend will do: what was found, what it lacks, where we looked, and the fix."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from blasprobe import catalog
from blasprobe.core import (
    APIS,
    Backend,
    BlasprobeError,
    Code,
    Criteria,
    Finding,
    MachineFailed,
    Scope,
    Unsuitable,
    did_you_mean,
    listed,
)
from blasprobe.detect.link import fits
from blasprobe.detect.search import Location, find_components
from blasprobe.detect.select.criteria import is_named, lacking, unmet
from blasprobe.detect.select.discovery import Discovery
from blasprobe.host.system import join_words
from blasprobe.platforms import system_of

_MOST_SHOWN = 8
_OF_CRITERIA = (Code.NOTHING_SUITABLE, Code.UNKNOWN_BACKEND)


def cause_of(backend: Backend) -> Finding:
    return next(finding for finding in backend.findings if finding.severity == "error")


def disproved(backend: Backend) -> BlasprobeError:
    """Why an unusable backend cannot be chosen."""
    if backend.status == "foreign":
        return Unsuitable(
            Code.FOREIGN_BACKEND,
            f"{backend.id} {_foreign(backend)}",
            fix=f"build for that system with {system_of(backend).cross_options(backend.machine)}",
        )
    cause = cause_of(backend)
    warnings = [f.message for f in backend.findings if f.code == Code.DEPENDENCY_MISSING]
    evidence = dict.fromkeys([*warnings, *cause.evidence, f"file: {backend.libraries[0]}"])
    if backend.status == "undetermined":
        message = f"it could not be found out whether {backend.id} works: {cause.message}"
        fix = f"{cause.fix}; or choose another with --backend"
        return MachineFailed(message, evidence=evidence, fix=fix)
    message = f"{backend.id} is refused: {cause.message}"
    return Unsuitable(cause.code, message, evidence=evidence, fix=cause.fix)


def _foreign(backend: Backend) -> str:
    return f"is built for {system_of(backend).title} on {backend.machine}"


def executables_only(backend: Backend) -> Unsuitable:
    cause = next(f for f in backend.findings if f.code == Code.NOT_POSITION_INDEPENDENT)
    return Unsuitable(cause.code, cause.message, fix=cause.fix, evidence=cause.evidence)


def nothing_suitable(found: Discovery, criteria: Criteria) -> BlasprobeError:
    error, origin = _no_match(found, criteria), criteria.origin
    cause = error.finding
    if not (origin and origin.settings and cause.code in _OF_CRITERIA):
        return error
    evidence = [f"{origin}; an option overrides that, and --no-project ignores it", *cause.evidence]
    return Unsuitable(cause.code, cause.message, evidence=evidence, fix=cause.fix)


def _no_match(found: Discovery, criteria: Criteria) -> BlasprobeError:
    scope = found.scope
    if not found.backends:
        return _nothing_found(found, criteria)
    named = [backend for backend in found.backends if is_named(backend, criteria)]
    if not named:
        ids = [backend.id for backend in found.backends]
        return Unsuitable(
            Code.UNKNOWN_BACKEND,
            f"no backend here has the ID {criteria.id}",
            evidence=[
                f"found: {listed(ids, _MOST_SHOWN)}",
                *_where(found.searched.locations, scope),
            ],
            fix=did_you_mean(criteria.id or "", ids, "list the IDs with blasprobe detect"),
        )
    if criteria.vendor and not criteria.id:
        others = dict.fromkeys(backend.vendor for backend in named)
        if not (named := [backend for backend in named if backend.vendor == criteria.vendor]):
            return Unsuitable(
                Code.NOTHING_SUITABLE,
                f"no backend from {catalog.vendor(criteria.vendor).title} was found",
                evidence=[
                    f"found only {listed(others, _MOST_SHOWN)}",
                    *_where(found.searched.locations, scope),
                ],
                fix=_install(criteria),
            )
    nearest = sorted(named, key=lambda backend: distance(backend, criteria))
    if not any(unmet(nearest[0], criteria)):
        return disproved(nearest[0])
    reasons = [
        f"{backend.id} {listed(unmet(backend, criteria)) or _unusable(backend)}"
        for backend in nearest
    ]
    if len(reasons) > _MOST_SHOWN:
        reasons[_MOST_SHOWN:] = [f"and {len(reasons) - _MOST_SHOWN} more"]
    return Unsuitable(
        Code.NOTHING_SUITABLE,
        reasons[0] if len(nearest) == 1 else f"no backend is {_described(criteria)}",
        evidence=[*(reasons if len(nearest) > 1 else ()), *_where(found.searched.locations, scope)],
        fix=_remedy(nearest[0], found, criteria),
    )


def _nothing_found(found: Discovery, criteria: Criteria) -> Unsuitable:
    scope = found.scope
    parts = [
        f"{part.path} has {listed(api.upper() for api in part.apis)}, but no Fortran BLAS"
        for part in found.searched.components
        if part.apis
    ]
    fix = _install(criteria)
    if scope.libraries:
        fix = "name the BLAS library with --lib, beside any others"
    elif scope.prefixes:
        fix = "point --prefix at the folder that holds lib/, or name the file with --lib"
    evidence = [*parts[:_MOST_SHOWN], *_where(found.searched.locations, scope)]
    return Unsuitable(Code.NOTHING_FOUND, "no BLAS library was found", evidence=evidence, fix=fix)


def _where(locations: Sequence[Location], scope: Scope) -> Iterator[str]:
    """One line for each origin."""
    if scope.libraries:
        yield f"looked only at {listed(map(str, scope.libraries))}"
    if scope.saved:
        yield f"looked only in {scope.saved}"
    by_origin: dict[str, list[Path]] = {}
    for location in locations:
        by_origin.setdefault(location.origin, []).append(location.folder)
    for origin, folders in by_origin.items():
        tops = [str(folder) for folder in folders if set(folder.parents).isdisjoint(folders)]
        below = ", with subfolders" if len(tops) < len(folders) else ""
        yield f"looked in {listed(tops)}{below} ({origin})"
    if scope == Scope():
        variables = [v.variables[0] for v in catalog.vendors().values() if v.variables]
        if unset := [name for name in variables if name not in by_origin]:
            yield f"found nothing through {listed(unset, _MOST_SHOWN)}"


def distance(backend: Backend, criteria: Criteria) -> tuple[bool, int, bool]:
    other_vendor = criteria.vendor not in (None, backend.vendor)
    return other_vendor, sum(1 for _ in unmet(backend, criteria)), not backend.usable


def _unusable(backend: Backend) -> str:
    if backend.status == "foreign":
        return _foreign(backend)
    return f"failed: {cause_of(backend).message}"


def _described(criteria: Criteria) -> str:
    facts = [criteria.vendor, criteria.interface, criteria.linkage, criteria.threading]
    items = [item.upper() if item in APIS else item for item in criteria.require]
    facts.append(criteria.min_version and f"{criteria.min_version} or later")
    adjectives = ", ".join(filter(None, facts)) or "usable"
    return f"{adjectives} with {listed(items)}" if items else adjectives


def _install(criteria: Criteria) -> str:
    if criteria.vendor:
        vendor = catalog.vendor(criteria.vendor)
        how = f" ({vendor.install})" if vendor.install else ""
        pointer = (
            f"set {vendor.variables[0]} or use --prefix" if vendor.variables else "use --prefix"
        )
        return f"install it{how}; if it is installed, {pointer}"
    return f"install one ({catalog.suggested().install}), or say where it is with --prefix"


def _remedy(backend: Backend, found: Discovery, criteria: Criteria) -> str:
    if found.scope.saved:
        return "choose afresh, without --from"
    if criteria.vendor not in (None, backend.vendor):
        return "leave out --vendor or --backend, which disagree"
    missing = lacking(backend, criteria)
    if not missing:
        return "install such a build, or relax the options; blasprobe detect lists what there is"
    api = missing[0] if missing[0] in APIS else catalog.api_of(missing[0])
    core, toolchain = found.cores[backend.id], found.toolchain
    elsewhere = find_components(Scope(), toolchain).components
    suppliers = [
        part
        for part in (*found.searched.components, *elsewhere)
        if (missing[0] in part.apis or missing[0] in part.routines)
        and not part.is_core
        and fits(part, core)
        and (part.vendor is core.vendor or part.vendor.portable_lapack)
        and ("64" in part.path.stem) == (backend.interface == "ilp64")
    ]
    if not suppliers:
        title = str(api).upper()
        return f"choose a backend that has it, or install a {title} library and add it with --lib"
    best = min(suppliers, key=lambda part: part.vendor is not core.vendor)
    files = " ".join(f"--lib {join_words([str(path)])}" for path in (best.path, *backend.libraries))
    return f"{best.path.name} would supply it: use {files}"
