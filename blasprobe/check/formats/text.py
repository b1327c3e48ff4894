"""Findings as lines that every format can hold."""

from __future__ import annotations

import re

from blasprobe.model import Finding

# What XML cannot hold, and what some readers take for the end of a line.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def visible(text: object) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def lines_of(finding: Finding) -> list[str]:
    return [visible(line) for line in (finding.message, *finding.evidence, f"fix: {finding.fix}")]
