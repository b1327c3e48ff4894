"""Whose library a file is, and what can be told of a backend without running it."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterable, Sequence

from blasprobe import catalog
from blasprobe.binary import Binary, search_constants
from blasprobe.binary.files import reading
from blasprobe.catalog.vendor import FactRule, Setting
from blasprobe.errors import BadInput
from blasprobe.model import Backend, Basis, Evidence, Finding, Mangling, Variable

TWIN = "the shared library beside it"


def identify(
    binary: Binary, mangling: Mangling, whole: bool = True
) -> tuple[catalog.Vendor, Evidence]:
    """The vendor with the strongest sign. A name alone counts only for a `whole` API."""

    undefined = binary.undefined or _imports_of_gemm(binary, mangling)

    def defines(vendor: catalog.Vendor) -> str | None:
        found = (own_symbol(name, mangling, [binary]) for name in vendor.defines)
        return next((f"defines {symbol}" for symbol in found if symbol), None)

    def imports(vendor: catalog.Vendor) -> str | None:
        return next((f"imports {name}" for name in vendor.imports if name in undefined), None)

    def needs(vendor: catalog.Vendor) -> str | None:
        found = (name for name in binary.needed if vendor.needs and re.search(vendor.needs, name))
        return next((f"needs {name}" for name in found), None)

    def holds(vendor: catalog.Vendor) -> str | None:
        if binary.members:  # an archive hides none of its symbols, and may be huge
            return None
        found = (text for text in vendor.strings if search_constants(binary, text))
        return next((f'holds the text "{text}"' for text in found), None)

    def named(vendor: catalog.Vendor) -> str | None:
        matches = whole and catalog.is_vendor_file(binary.path.name, vendor.id)
        known = matches and vendor is not catalog.vendor()
        return "has such a name, and no other vendor's marks" if known else None

    for sign in (defines, imports, needs, holds, named):
        for vendor in catalog.vendors().values():
            if detail := sign(vendor):
                basis: Basis = "guessed" if sign is named else "read"
                return vendor, Evidence(basis, f"{binary.path.name} {detail}")
    return catalog.vendor(), Evidence("read", f"{binary.path.name} has no known vendor's marks")


def _imports_of_gemm(binary: Binary, mangling: Mangling) -> frozenset[str]:
    """An archive's imports are too costly to gather, but those of one member tell as much."""
    for routine in ("dgemm", "cblas_dgemm") if binary.members else ():
        with contextlib.suppress(BadInput), reading(binary.path):
            if binary.members and (
                member := binary.members.defining(catalog.mangle(routine, mangling))
            ):
                return member.undefined
    return frozenset()


def own_symbol(name: str, mangling: Mangling, binaries: Sequence[Binary]) -> str | None:
    """A vendor's C function as these files define it: some builds decorate it, some do not."""
    options = (catalog.mangle_c(name, mangling), name)
    return next((s for s in options if any(s in binary.defined for binary in binaries)), None)


def apply_rules(
    backend: Backend,
    rules: Iterable[FactRule],
    match: Callable[[FactRule], re.Match[str] | None],
    basis: Basis,
    detail: Callable[[re.Match[str]], str],
) -> Backend:
    """For each fact the first rule that matches decides, unless something as good is known."""
    for rule in rules:
        open_facts = [
            fact
            for fact in rule.facts
            if backend.basis(fact) is None or (basis == "proven" != backend.basis(fact))
        ]
        if open_facts and (found := match(rule)):
            facts = {fact: found.expand(rule.facts[fact]) for fact in open_facts}
            backend = backend.knowing(basis, detail(found), **facts)
    return backend


def apply_text_rules(
    backend: Backend, rules: Iterable[FactRule], text: str, basis: Basis, detail: str
) -> Backend:
    return apply_rules(
        backend, rules, lambda rule: re.search(rule.pattern, text), basis, lambda _: detail
    )


def read_facts(backend: Backend, core: Binary) -> Backend:
    vendor = catalog.vendor(backend.vendor)
    backend = apply_rules(
        backend,
        vendor.string_rules,
        functools.partial(_in_constants, core, backend.spelling),
        "read",
        lambda found: f'{core.path.name} holds the text "{found[0].strip()}"',
    )
    if "64" in backend.spelling.fortran_suffix and backend.interface is None:
        symbol = catalog.mangle("dgemm", backend.spelling)
        backend = backend.knowing("guessed", f"names like {symbol}", interface="ilp64")
    for setting in vendor.settings:
        if backend.format == "elf" and re.search(setting.file, core.path.name):
            backend = _with_setting(backend, setting)
    for path in backend.libraries:
        detail = f"the path of {path.name}"
        backend = apply_text_rules(backend, vendor.name_rules, str(path), "guessed", detail)
    return backend


def _in_constants(core: Binary, mangling: Mangling, rule: FactRule) -> re.Match[str] | None:
    near = rule.near and (own_symbol(rule.near, mangling, [core]) or rule.near)
    try:
        return search_constants(core, rule.start, rule.pattern, near)
    except BadInput:
        return None  # a damaged member: the trial link will say so, if it matters


def _with_setting(backend: Backend, setting: Setting) -> Backend:
    value = os.environ.get(setting.name) or None
    state = f"{setting.name} is {value or 'unset'}"
    backend = apply_text_rules(backend, setting.rules, value or "", "guessed", state)
    variable = Variable(setting.name, value, setting.default, tuple(setting.affects))
    facts = " and ".join(fact.replace("_", " ") for fact in setting.affects)
    finding = Finding(
        "depends-on-environment",
        "note",
        f"{setting.name} decides its {facts}, and is {'now ' + value if value else 'unset'}",
        "keep it the same wherever the program runs",
    )
    environment = (*backend.environment, variable)
    return backend.knowing("read", "this environment", environment=environment).noting(finding)


def read_threading(backend: Backend, imports: Iterable[str], detail: str) -> Backend:
    """Threading from what the code imports. That corrects a twin, and may confirm a name."""
    if catalog.vendor(backend.vendor).forwards:
        return backend
    used = catalog.support_used_by(imports, threaded=True)
    threading, sign = (
        (used[0].threading, used[1]) if used else ("sequential", "no thread functions")
    )
    known = backend.evidence.get("threading")
    confirmed = known and known.basis == "guessed" and backend.threading == threading
    if not known or known.detail.startswith(TWIN) or confirmed:
        return backend.knowing("read", f"{detail} {sign}", threading=threading)
    return backend
