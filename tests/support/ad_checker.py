"""The one checker of every rule, driven by the table of signatures.

The routine is compared with ad_reference.py, the forward rule with finite differences of
that, and the reverse rule with the forward one: <seed, J tangent> = <J^H seed, tangent>.
Every array has its own random stride, with NaN between its entries, and every value that the table
does not promise to need is null.
"""

import itertools
import random
import struct
from dataclasses import dataclass

import numpy as np

from blasprobe.ad.native import DTYPES
from blasprobe.ad_runtime.signature import Rule, evaluate
from blasprobe.ad_runtime.table import SHAREABLE
from tests.support import ad_reference

_STRIDES = {
    "unit": [1],
    "positive": [1, 3],
    "nonzero": [1, 1, 2, -1, -3],
    "any": [1, 1, 2, -1, -3],  # and 0, which all of an argument's arrays take together
}
_STEP = 1e-6
_PIVOTED = {"getrf", "gesv", "inv", "det", "slogdet"}
_SPECTRAL = {"potrf", "chol", "posolve", "heev", "heevd", "hefun"}


@dataclass(frozen=True)
class Case:
    rule: Rule
    precision: str
    settings: dict  # flags and sizes
    constants: frozenset  # the arguments whose shadows are null
    seed: int

    def __str__(self):
        name = self.rule.routines[self.precision]
        return f"{name} {self.settings}, constant: {sorted(self.constants)}, seed {self.seed}"


def cases(rule, seed=0):
    """Each precision with each combination of flags, in several shapes and activities."""
    chance = random.Random(f"{rule.family} {seed}")
    sizes = [argument.name for argument in rule.arguments if argument.kind == "size"]
    shadows = [argument.name for argument in rule.arguments if argument.differentiable]
    for precision in rule.routines:
        options = {a.name: a.letters_in(precision) for a in rule.arguments if a.kind == "flag"}
        if rule.family == "hefun":
            options["function"] = list(ad_reference.FUNCTIONS)
        combinations = list(itertools.product(*options.values()))
        rounds = max(1, 8 // len(combinations))
        for flags, variant in itertools.product(combinations * rounds, range(3)):
            shape = chance.sample(range(2, 7), len(sizes))
            if variant == 2:  # empty, or a single row or column
                shape[chance.randrange(len(shape))] = chance.choice([0, 1, 1])
            constants = [name for name in shadows if variant and chance.random() < 0.35]
            yield _case(rule, precision, options, flags, sizes, shape, constants, chance)
        # Large enough for the rules to work in blocks.
        for flags in chance.sample(combinations, min(len(combinations), 2)):
            shape = chance.sample([67, 70, 83], len(sizes))
            yield _case(rule, precision, options, flags, sizes, shape, (), chance)


def _case(rule, precision, options, flags, sizes, shape, constants, chance):
    settings = dict(zip([*options, *sizes], [*flags, *shape], strict=True))
    if settings.get("jobz") == "A":
        settings["m"] = settings["n"]
    return Case(rule, precision, settings, frozenset(constants), chance.getrandbits(32))


class Stored:
    """An array in memory as BLAS has it, with NaN wherever it has no entry."""

    def __init__(self, values, argument, precision, chance, repeated):
        dtype = DTYPES[argument.element(precision)] if argument.numeric else np.int64
        shape = np.shape(values)
        if argument.kind == "matrix":
            self.stride = max(shape[0], 1) + chance.choice([0, 0, 1, 3])
            self._where = np.arange(shape[0])[:, None] + self.stride * np.arange(shape[1])
        else:
            self.stride = 0 if repeated else chance.choice(_STRIDES[argument.strides])
            where = np.arange(np.size(values)) * abs(self.stride)
            self._where = (where[::-1] if self.stride < 0 else where).reshape(shape)
        length = self._where.max(initial=-1) + 1
        self.memory = np.full(length, np.nan if argument.numeric else 0, dtype)
        self.memory[self._where] = values

    def read(self):
        values = self.memory[self._where]
        if self.memory.size > values.size:
            gaps = np.isnan(self.memory).sum() - np.isnan(values).sum()
            assert gaps == self.memory.size - values.size, "it wrote between the entries"
        return values if values.dtype == np.int64 else values.astype(np.result_type(values, float))


class Checker:
    def __init__(self, case, call):
        self.case, self.call, self.rule = case, call, case.rule
        self.chance, self.generator = random.Random(case.seed), np.random.default_rng(case.seed)
        self.arrays = [a for a in self.rule.arguments if a.numeric or a.kind == "pivots"]
        self.repeated = {
            a.name
            for a in self.arrays
            if a.strides == "any" and case.settings["n"] and self.chance.random() < 0.25
        }
        self.active = [a for a in self.arrays if a.differentiable and a.name not in case.constants]
        self.tolerance = 3e-4 if case.precision in "sc" else 2e-6

    def check(self):
        inputs = {a.name: self.input(a) for a in self.arrays if a.intent not in ("out", "kept")}
        outputs = self.run("primal", inputs, {}, {})
        expected = self.reference(inputs, outputs)
        for name, value in expected.items():
            destroyed = name == "a" and (self.case.settings.get("jobz", "V") != "V")
            if not destroyed:
                self.compare(f"primal {name}", outputs[name], value)

        tangents = {a.name: self.noise(a) for a in self.active if a.intent != "out"}
        pushed = self.run("jvp", inputs, outputs, tangents)
        ahead, behind = (
            self.reference(inputs | {n: inputs[n] + h * t for n, t in tangents.items()}, outputs)
            for h in (_STEP, -_STEP)
        )
        for name, tangent in pushed.items():
            self.compare(f"tangent of {name}", tangent, (ahead[name] - behind[name]) / (2 * _STEP))

        seeds = self.seeds(outputs)
        earlier = {a.name: self.noise(a) for a in self.active if a.intent == "in"}
        pulled = self.run("vjp", inputs, outputs, seeds | earlier)
        for name in seeds.keys() - tangents.keys():
            assert not pulled[name].any(), f"the adjoint of {name} was not used up"
        forward = [(seeds[name], pushed[name]) for name in seeds]
        reverse = [(pulled[n] - earlier.get(n, 0), tangents[n]) for n in tangents]
        difference = sum(np.vdot(*pair).real for pair in forward)
        difference -= sum(np.vdot(*pair).real for pair in reverse)
        size = 1 + sum(np.linalg.norm(np.ravel(x * y)) for x, y in forward + reverse)
        limit = 3e-4 if self.case.precision in "sc" else 1e-11
        assert abs(difference) <= limit * size, f"reverse differs from forward by {difference}"

    def compare(self, what, found, expected):
        error = abs(found - expected).max(initial=0)
        assert error <= self.tolerance * abs(np.asarray(expected)).max(initial=1), (
            f"{what}: {error}"
        )

    def reference(self, inputs, outputs):
        return getattr(ad_reference, self.rule.family)(
            **self.case.settings, **inputs, native=outputs
        )

    def shape(self, argument):
        shape = tuple(evaluate(extent, self.case.settings) for extent in argument.shape)
        return (1,) if argument.name in self.repeated else shape

    def rounded(self, argument, values):
        values = np.asarray(values).astype(DTYPES[argument.element(self.case.precision)])
        return values.astype(np.result_type(values, float))

    def noise(self, argument, shape=None):
        parts = self.generator.standard_normal((2, *(shape or self.shape(argument))))
        is_complex = argument.element(self.case.precision) in "cz"
        return self.rounded(argument, parts[0] + 1j * parts[1] if is_complex else parts[0])

    def input(self, argument):
        """Random, but well conditioned wherever that matters."""
        family, shape = self.rule.family, self.shape(argument)
        if argument.kind == "pivots":
            return self.generator.integers(np.arange(shape[0]), shape[0]) + 1
        values = self.noise(argument)
        if argument.kind == "scalar":
            return self.chance.choice([values, values, values, 0 * values, 0 * values + 1])
        if argument.name != "a" or not values.size or "gemm" in family:
            return values
        k = min(shape)
        if family in _SPECTRAL or family in ("gesdd", "qr"):
            left, right = (np.linalg.qr(self.noise(argument, (n, k)))[0] for n in shape)
            right = left if family in _SPECTRAL else right
            made = left * (np.linspace(0.5, 3, k) + 0.1) @ right.conj().T
            if family in _SPECTRAL:  # with noise in the triangle and imaginary parts never read
                made = ad_reference.into_triangle(made, values, self.case.settings["uplo"])
                made = made + np.diag(np.diag(values - values.real))
            return self.rounded(argument, made)
        made = values / (4 * np.sqrt(max(shape))) + np.eye(*shape)
        return self.rounded(
            argument, self.generator.permutation(made) if family in _PIVOTED else made
        )

    def seeds(self, outputs):
        """Random adjoints of the outputs, from a loss that no vector's phase changes."""
        seeds = {a.name: self.noise(a) for a in self.active if a.intent != "in"}
        if self.case.precision in "sd" or self.case.settings.get("jobz", "N") == "N":
            return seeds
        columns = {"a": np.asarray} if "w" in outputs else {"u": np.asarray, "vt": np.transpose}
        turns = 0
        for name in sorted(columns.keys() & seeds.keys()):
            vectors, seed = columns[name](outputs[name]), columns[name](seeds[name])
            sign = -1 if name == "vt" else 1
            turns = turns + sign * np.sum(vectors.conj() * seed, 0).imag
        if np.ndim(turns):
            seed -= sign * 1j * turns * vectors
        return seeds

    def run(self, mode, inputs, outputs, shadows):
        """One call. Returns what it may write, having checked that it wrote nothing else."""
        settings, given, stored = self.case.settings, {}, {}
        for operand in self.rule.operands(mode):
            argument, name = operand.argument, operand.name
            if argument.kind == "function":
                fields = struct.pack("id3P", *ad_reference.FUNCTIONS[settings[name]][0], 0, 0, 0)
                given[name] = np.frombuffer(fields, np.uint8).copy()
            elif argument.kind == "flag":
                given[name] = self.chance.choice([str.upper, str.lower])(settings[name])
            elif argument.kind == "size":
                given[name] = settings[name]
            elif argument.kind != "info" and self.is_passed(operand):
                after = operand.need and operand.need.moment == "after"
                source = shadows if operand.role == "shadow" else outputs if after else inputs
                unset = np.full(self.shape(argument), np.nan if argument.numeric else 0)
                values = source.get(argument.name, unset)
                repeated = argument.name in self.repeated
                array = Stored(values, argument, self.case.precision, self.chance, repeated)
                stored[operand], given[name] = (array, array.memory.tobytes()), array.memory
                if operand.stride:
                    given[operand.stride] = array.stride
        if mode == "vjp":
            given["shared"] = self.chance.choice([0, 0, self.chance.getrandbits(len(SHAREABLE))])
        status = self.call(self.rule, self.case.precision, mode, **given)
        assert status == "OK", f"{mode} returned {status}"
        for operand, (array, before) in stored.items():
            assert operand.writable or array.memory.tobytes() == before, f"it wrote {operand.name}"
        return {o.argument.name: array.read() for o, (array, _) in stored.items() if o.writable}

    def is_passed(self, operand):
        if operand.role == "shadow":
            return operand.argument.name not in self.case.constants
        need = operand.need
        if need and need.condition and not need.condition.holds(self.case.settings):
            return False
        return not (need and need.active and self.case.constants.issuperset(need.active))


def check(case, call):
    try:
        Checker(case, call).check()
    except AssertionError as error:
        raise AssertionError(f"{case}: {error}") from error
