"""Whether two runs printed the same, apart from rounding and from what varies anyway."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence

_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?)")
_RELATIVE, _ABSOLUTE = 1e-6, 1e-9


def first_difference(usual: Sequence[str], other: str) -> tuple[str, str] | None:
    """A line of the `usual` outputs, and what `other` has in its place."""
    outputs = [text.splitlines() for text in (other, *usual)]
    if len({len(lines) for lines in outputs[1:]}) > 1:
        return None
    for theirs, *ours in itertools.zip_longest(*outputs, fillvalue=""):
        if theirs not in ours and not _agrees(theirs, ours):
            return ours[0], theirs
    return None


def is_comparable(usual: Sequence[str]) -> bool:
    return len({len(text.splitlines()) for text in usual}) <= 1


def _agrees(line: str, usual: Sequence[str]) -> bool:
    theirs, *ours = (_NUMBER.split(text) for text in (line, *usual))
    if len(set(map(len, ours))) > 1:
        return True
    if len(theirs) != len(ours[0]):
        return False
    for at, (word, *words) in enumerate(zip(theirs, *ours, strict=True)):
        is_same = _is_close(word, words[0]) if at % 2 else word.split() == words[0].split()
        if not is_same and len(set(words)) == 1:
            return False
    return True


def _is_close(first: str, second: str) -> bool:
    if first == second or all(text.lstrip("+-").isdigit() for text in (first, second)):
        return first.lstrip("+") == second.lstrip("+") or float(first) == float(second) == 0
    one, other = (float(text.lower().replace("d", "e")) for text in (first, second))
    return math.isclose(one, other, rel_tol=_RELATIVE, abs_tol=_ABSOLUTE)
