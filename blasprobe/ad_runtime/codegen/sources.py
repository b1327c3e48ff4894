"""The runtime's generated files: its C and C++ sources, its build scripts and its packages."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence

from blasprobe import __version__, catalog
from blasprobe.ad_runtime import table
from blasprobe.ad_runtime.codegen import exports
from blasprobe.ad_runtime.codegen.threads import threads_of
from blasprobe.ad_runtime.table import MODES, Mode, Need, Rule
from blasprobe.core import Backend, templates
from blasprobe.platforms import GnuLinker

_RULES_IN_A_FILE = 30  # so that entries compile side by side
_INSTANTIATION = re.compile(r"^INSTANTIATE\w*\((\w+)\);$", re.MULTILINE)
_PACKAGE_FILES = {
    "lib/cmake/BlasProbeAD": ("BlasProbeADConfig.cmake", "BlasProbeADConfigVersion.cmake"),
    "lib/pkgconfig": ("blasprobe_ad.pc",),
}


def _render(name: str, **values: object) -> str:
    return templates.render(f"ad_runtime/codegen/{name}", **values)


def prototype(rule: Rule, precision: str, mode: Mode) -> str:
    """A function's declaration, without its semicolon."""
    parameters = ", ".join(f"{p.c_type} {p.name}" for p in rule.parameters(precision, mode))
    unbroken = parameters.replace(" ", "~").replace(",~", ", ")
    lines = textwrap.fill(f"{unbroken})", 99, initial_indent="    ", subsequent_indent="    ")
    return f"blasprobe_ad_status {rule.symbol(precision, mode)}(\n{lines.replace('~', ' ')}"


def describe_need(need: Need) -> str:
    """When a value is read, in words: "for dalpha or db"."""
    reason = "for " + " or ".join(f"d{name}" for name in need.active) if need.active else "always"
    if need.condition:
        reason += f", if {need.condition}".replace("==", "is").replace("!=", "is not")
        reason = reason.replace("'", "")
    return reason


def _reads(rule: Rule) -> list[str]:
    return [f"reads {o.name} {describe_need(o.need)}" for o in rule.operands("vjp") if o.need]


def public_header() -> str:
    """blasprobe_ad.h, which is the same for every backend."""
    return _render("blasprobe_ad.h", table=table, modes=MODES, prototype=prototype, reads=_reads)


def rule_sources(rules: Sequence[Rule], exported: Sequence[Rule]) -> dict[str, str]:
    """The generated sources that are the same for every backend. Only `exported` get C names."""
    values = {"table": table, "exports": exports, "modes": MODES, "prototype": prototype}
    names = ("kernel_names.h", "rules.h", "entries.h", "python_table.cpp", "exports.cpp")
    sources = {name: _render(name, rules=rules, exported=exported, **values) for name in names}
    for at in range(0, len(rules), _RULES_IN_A_FILE):
        part = rules[at : at + _RULES_IN_A_FILE]
        sources[f"entries{at}.cpp"] = _render("entries.cpp", rules=part, **values)
    return sources | {"blasprobe_ad.h": public_header()}


def instantiating(source: str, rules: Sequence[Rule]) -> str | None:
    """A file of rules without the classes that none of these needs, or None if that leaves none."""
    unneeded = {exports.class_of(rule) for rule in table.RULES} - set(map(exports.class_of, rules))
    kept = _INSTANTIATION.sub(lambda line: "" if line[1] in unneeded else line[0], source)
    return kept if kept == source or _INSTANTIATION.search(kept) else None


def package_files(backend: Backend, linker: GnuLinker) -> dict[str, str]:
    """The files by which CMake and pkg-config find an installed runtime."""
    return {
        f"{place}/{name}": _render(name, backend=backend, linker=linker, version=__version__)
        for place, names in _PACKAGE_FILES.items()
        for name in names
    }


def kernel_symbols(backend: Backend) -> dict[str, str]:
    """The backend's name for each kernel that it has."""
    routines = (routine for served in table.KERNELS.values() for routine in served.values())
    return {r: catalog.mangle(r, backend.spelling) for r in routines if r in backend.routines}


def backend_headers(backend: Backend) -> dict[str, str]:
    """All that the runtime knows about its backend."""
    whole = _render(
        "backend.h",
        backend=backend,
        routines=[served.values() for served in table.KERNELS.values()],
        symbols=kernel_symbols(backend),
        shared_files=backend.libraries[::-1] if backend.linkage == "shared" else (),
        variables=catalog.abi_variables(backend),
        threads=threads_of(backend),
    )
    return {"backend.h": whole, "backend_abi.h": _render("backend_abi.h", backend=backend)}
