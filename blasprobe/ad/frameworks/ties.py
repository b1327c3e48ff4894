"""Second derivatives near tied eigenvalues or singular values.

The native rules judge each first derivative, those inside a second one included. What they cannot
see is that a formula for the vectors divides by a gap once more.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from blasprobe.ad.frameworks.host import Array, Framework, is_complex
from blasprobe.ad.runtime.operation import NativeCall, Operation

Named = Mapping[str, Array]

# Of each decomposition: its values, then its vectors.
_OUTPUTS = {"heevd": ("w", "a_out"), "gesdd": ("s", "u", "vt"), "eig": ("w", "vr")}


def _columns(name: str, x: Array, count: int) -> Array:
    return (x.mT if name == "vt" else x)[..., :count]


def _per_vector(host: Framework, name: str, flags: Array, like: Array) -> Array:
    """A flag for each value, laid along its vectors. The extra ones of a full SVD get False."""
    extra = like.shape[-2 if name == "vt" else -1] - flags.shape[-1]
    none = host.xp.broadcast_to(flags[..., :1] & False, (*flags.shape[:-1], extra))
    flags = host.xp.concatenate([flags, none], axis=-1)
    return flags[..., None] if name == "vt" else flags[..., None, :]


class _Spectrum:
    """Constants that say how close each value is to another."""

    def __init__(self, host: Framework, operation: Operation, saved: Named) -> None:
        xp = self.xp = host.xp
        of_values, *self.vectors = _OUTPUTS[operation.family]
        w = host.constant(saved[of_values])
        self.count, self.sizes = w.shape[-1], abs(w)
        self.epsilon = float(xp.finfo(w.dtype).eps)
        self.tolerance = 1e-2 if self.epsilon > 1e-10 else 3e-5  # as in ties.cpp
        gaps = abs(w[..., None] - w[..., None, :])
        self.gaps = xp.amin(xp.where(xp.eye(self.count) > 0, math.inf, gaps), axis=-1)
        if of_values == "s" and (operation["m"] != operation["n"] or is_complex(saved["u"])):
            self.gaps = xp.minimum(self.gaps, w)
        self.radius = xp.amax(self.sizes, axis=-1, keepdims=True)
        self._sides = [_columns(x, host.constant(saved[x]), self.count) for x in self.vectors]

    def scales(self) -> Array:
        """The size of the entries that each value comes from: see find_scales in spectrum.h."""
        xp, found = self.xp, self.sizes
        for v in map(abs, self._sides):
            diagonal = (v**2 * self.sizes[..., None, :]).sum(-1)[..., None]
            found = xp.maximum(found, xp.minimum((diagonal**0.5 * v).sum(-2) ** 2, self.radius))
        return found


def spoil_near_ties(
    host: Framework, operation: Operation, saved: Named, tangents: Named, cotangents: Named | None
) -> dict[str, Array]:
    """The tangents, with NaN in those whose own derivatives rounding would spoil."""
    if operation.family not in _OUTPUTS:
        return dict(tangents)
    xp, spectrum = host.xp, _Spectrum(host, operation, saved)
    gaps, scales, ones = spectrum.gaps, spectrum.scales(), xp.ones_like(spectrum.gaps)
    ratio = spectrum.epsilon / spectrum.tolerance
    # Even a tie that the loss drops turns the other vectors, by terms that cancel.
    sizes = xp.maximum(spectrum.sizes, xp.minimum(scales, ones))
    least = xp.maximum(ratio * sizes / spectrum.count, 8 * spectrum.epsilon * scales)
    has_tie = (gaps <= least).any(-1)[..., None]
    is_near = gaps <= math.sqrt(ratio / spectrum.count) * sizes
    if cotangents is not None:
        used = (
            _columns(x, cotangents[x], spectrum.count) for x in spectrum.vectors if x in cotangents
        )
        is_near = is_near & (sum(abs(host.constant(x)).sum(-2) for x in used) != 0)
    found = dict(tangents)
    for name in spectrum.vectors:
        spoiled = _per_vector(host, name, has_tie | is_near, found[name])
        found[name] = found[name] * xp.where(spoiled, math.nan, ones[..., :1, None])
    if operation.is_invariant:  # that word does not hold for the loss's own derivative
        name = _OUTPUTS[operation.family][0]
        is_close = gaps <= xp.maximum(2 * ratio * sizes, 32 * spectrum.epsilon * scales)
        found[name] = found[name] * xp.where(is_close.any(-1)[..., None], math.nan, ones)
    return found


def without_unread(
    host: Framework, call: NativeCall, arrays: Sequence[Array], moving: Named, seeds_move: bool
) -> tuple[dict[str, Array], dict[str, Array]]:
    """A call's saved arrays, and their tangents less the NaN of tied vectors that it does not use.

    The gradient of a function of the values uses a vector only if that value has a cotangent. But
    at an exact tie, a cotangent of zero that moves may be the slope of a square.
    """
    operation = call.operation
    saved, moving = dict(zip(operation.saved, arrays, strict=False)), dict(moving)
    if operation.family not in _OUTPUTS or not call.reads_values_only:
        return saved, moving
    spectrum = _Spectrum(host, operation, saved)
    is_close = spectrum.gaps <= 2 * spectrum.epsilon / spectrum.tolerance * spectrum.radius
    unread = is_close & (arrays[-1] == 0)
    if seeds_move:
        unread = unread & (spectrum.gaps > 0)
    for name in spectrum.vectors:
        if name in moving:
            is_unread = _per_vector(host, name, unread, saved[name])
            moving[name] = host.xp.where(is_unread, 0, moving[name])
            # Each cotangent of a stack now has its own tangent, and so needs its own vectors.
            saved[name] = host.xp.broadcast_to(saved[name], moving[name].shape)
    return saved, moving
