"""What can be told of a backend without running it."""

from __future__ import annotations

import functools
import itertools
import os
import re
from collections.abc import Callable, Iterable

from blasprobe import catalog
from blasprobe.binary import Binary, read_binary, search_constants
from blasprobe.catalog import FactRule, Setting
from blasprobe.core import Backend, BadInput, Basis, Code, Finding, Mangling, Variable
from blasprobe.detect.search.vendor_signs import own_symbol


def apply_rules(
    backend: Backend,
    rules: Iterable[FactRule],
    match: Callable[[FactRule], re.Match[str] | None],
    basis: Basis,
    detail: Callable[[re.Match[str]], str],
) -> Backend:
    """Adds facts to a backend. The first rule that matches decides, unless something as good is
    known."""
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
    symbol = catalog.mangle("dgemm", backend.spelling)
    backend = apply_text_rules(
        backend, vendor.symbol_rules, symbol, "guessed", f"names like {symbol}"
    )
    if "64" in backend.spelling.fortran_suffix and backend.interface is None:
        backend = backend.knowing("guessed", f"names like {symbol}", interface="ilp64")
    for setting in vendor.settings:
        if backend.status != "foreign" and re.search(setting.file, core.path.name):
            backend = _with_setting(backend, setting)
    for path in backend.libraries:
        detail = f"the path of {path.name}"
        backend = apply_text_rules(backend, vendor.name_rules, path.as_posix(), "guessed", detail)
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
        Code.DEPENDS_ON_ENVIRONMENT,
        "note",
        f"{setting.name} decides its {facts}, and is {'now ' + value if value else 'unset'}",
        "keep it the same wherever the program runs",
    )
    environment = (*backend.environment, variable)
    return backend.knowing("read", "this environment", environment=environment).noting(finding)


def read_threading(backend: Backend, imports: Iterable[str], detail: str) -> Backend:
    """Threading from what the code imports. That corrects a guess from a shared library, and may
    confirm a name."""
    if catalog.vendor(backend.vendor).forwards:
        return backend
    used = catalog.support_used_by(imports, threaded=True)
    threading, sign = (
        (used[0].threading, used[1]) if used else ("sequential", "no thread functions")
    )
    known = backend.evidence.get("threading")
    confirmed = known and known.basis == "guessed" and backend.threading == threading
    if not known or known.from_shared or confirmed:
        return backend.knowing("read", f"{detail} {sign}", threading=threading)
    return backend


def with_archive_threading(backend: Backend) -> Backend:
    """Adds an archive's threading. Searching its bytes is far quicker than following its needs."""
    if backend.threading:
        return backend
    marks = [
        mark for runtime in catalog.support_kinds() if runtime.threading for mark in runtime.marks
    ]
    archives = [read_binary(path) for path in backend.libraries]
    found = (mark for mark in marks if any(search_constants(file, mark) for file in archives))
    return read_threading(backend, itertools.islice(found, 1), "it mentions")
