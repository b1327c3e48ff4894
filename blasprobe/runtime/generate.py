"""The table of rules as C and C++ text."""

from __future__ import annotations

import textwrap
from pathlib import Path
from typing import Any

import jinja2

from blasprobe.runtime import table
from blasprobe.runtime.signature import MODES, Mode, Need, Rule

ABI = 1
TEMPLATES = Path(__file__).parent / "templates"


def render(path: Path, **values: Any) -> str:
    environment = jinja2.Environment(
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.from_string(path.read_text()).render(**values)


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
        reason += f", if {need.condition.flag} is {need.condition.letter}"
    return reason


def _reads(rule: Rule) -> list[str]:
    return [f"reads {o.name} {describe_need(o.need)}" for o in rule.operands("vjp") if o.need]


def public_header() -> str:
    """blasprobe_ad.h, which is the same for every backend."""
    return render(
        TEMPLATES / "blasprobe_ad.h.j2",
        abi=ABI,
        statuses=table.STATUSES,
        shareable=table.SHAREABLE,
        functions=table.MATRIX_FUNCTIONS,
        rules=table.RULES,
        modes=MODES,
        prototype=prototype,
        reads=_reads,
    )
