"""Which eigenvalues, singular values and vectors a result reads.

At a tie an adjoint of zero does not say whether its vector was dropped or only multiplied by zero,
and the two have different derivatives. The tape can tell, and passes that on to the rules.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from blasprobe.ad.rules.steps import record_outputs
from blasprobe.ad.runtime import native
from blasprobe.ad.runtime.array_runner import ArrayRunner
from blasprobe.ad.tracing.operands import split
from blasprobe.ad.tracing.tape import Array, Slot
from blasprobe.ad.tracing.tracer import Function, Tracer, record, tape_of

# Of each output of a decomposition: the axis that numbers the values, and what it holds.
_VALUES, _COLUMNS = (-1, native.READS_VALUE), (-1, native.READS_VECTOR)
_PARTS = {"w": _VALUES, "s": _VALUES, "vt": (-2, native.READS_VECTOR)}


class Excerpt(NamedTuple):
    """Some entries of one output of a decomposition."""

    reads: Array  # for each value, the parts that the result reads
    part: int
    numbers: Array  # of the value that each entry belongs to
    source: Slot  # of the same entries. What reaches it does not count as a read

    def rearranged(self, value: Array, step: Function, move: Function) -> Any:
        """`step` on the traced entries, which does to them what `move` does to a plain array."""
        moved = step(Tracer(value, self.source))
        return self._replace(numbers=move(self.numbers), source=moved.slot).traced(moved.value)

    def traced(self, value: Array) -> Any:
        def pull(out: Slot) -> None:
            numbers = np.asarray(self.numbers)
            distinct = tuple(slice(None if stride else 1) for stride in numbers.strides)
            self.reads[numbers[distinct]] |= self.part
            self.source.add(out.total, out.owned)

        result = record(value, lambda: self.source.tangent, pull, self.source)
        result.slot.excerpt = self
        return result


def _may_have_ties(values: Array, is_singular: bool) -> bool:
    """Whether any values are close. It errs towards yes, as the native rules decide."""
    if not values.size:
        return False
    reach = np.finfo(values.dtype).eps ** 0.5 * abs(values).max(initial=1)
    if values.dtype.kind != "c":
        gaps = abs(values[..., 1:] - values[..., :-1])
        return bool(gaps.min(initial=values[..., -1].min() if is_singular else np.inf) <= reach)
    shadows = (values * (0.8 + 0.6j)).real  # on a slanted line, no farther apart than the values
    shadows.sort()
    if (shadows[..., 1:] - shadows[..., :-1]).min(initial=np.inf) > 2 * reach:
        return False
    gaps = abs(values[..., None] - values[..., None, :])[..., ~np.eye(values.shape[-1], dtype=bool)]
    return bool(gaps.min(initial=np.inf) <= reach)


def decompose(runner: ArrayRunner, *operands: Any, wanted: Sequence[str]) -> list[Any]:
    """`apply` for an operation that returns eigenvalues or singular values, and vectors."""
    inputs, slots = zip(*map(split, operands), strict=True)
    outputs = runner.primal(*inputs)
    of_values = "s" if "s" in outputs else "w"
    values = outputs[of_values]
    tape = tape_of(slots)
    if tape is None or not _may_have_ties(values, of_values == "s"):
        return record_outputs(runner, inputs, slots, outputs, wanted)

    tape.recording = True  # jvp then ends with a reverse sweep, which judges the result
    reads = np.zeros(max(max(port.shape) for port in runner.operation.outputs.values()), np.uint8)
    key = values.tobytes()
    tape.close_spectra[key] = tape.close_spectra.get(key, 0) + 1

    def pull_with(mode: Any, saved: Any, seeds: dict[str, Array], *others: Any) -> Any:
        if tape.close_spectra[key] > 1:  # the vectors of this call may meet the values of its twin
            reads[:] |= native.READS_VALUE
            seeds.setdefault(of_values, np.zeros_like(values))
        try:
            with native.reading(reads):
                return runner.linear(mode, saved, seeds, *others)
        finally:
            reads[:] = 0

    found = record_outputs(runner, inputs, slots, outputs, wanted, pull_with)
    return [_watched(reads, x, name) for x, name in zip(found, wanted, strict=True)]


def factor_qr(runner: ArrayRunner, a: Any) -> list[Any]:
    """`apply` for both outputs of a QR. A tiny pivot is to Q what a tie is to eigenvectors."""
    value, slot = split(a)
    outputs = runner.primal(value)
    if slot and slot.tape.forward:
        r = abs(np.triu(outputs["r" if "r" in outputs else "a_out"]))
        pivots, sizes = r.diagonal(0, -2, -1), r.max(-2, initial=0)[..., : r.shape[-2]]
        slot.tape.recording |= bool((pivots <= np.finfo(r.dtype).eps ** 0.5 * sizes).any())
    return record_outputs(runner, [value], [slot], outputs, list(outputs))


def _watched(reads: Array, output: Tracer, name: str) -> Any:
    axis, part = _PARTS.get(name, _COLUMNS)
    numbers = np.arange(output.shape[axis]).reshape(-1, *[1] * (-1 - axis))
    excerpt = Excerpt(reads, part, np.broadcast_to(numbers, output.shape), output.slot)
    return excerpt.traced(output.value)
