"""Checks every Enzyme adapter against central differences of a real BLAS and LAPACK.

One C file calls each routine. Compiled under Enzyme with the header, it gives the derivatives.
Compiled plainly against Netlib, it gives the values to take differences of.

    python -m tests.support.enzyme_rules DERIVATIVES.so REFERENCE.so VERDICTS.json
"""

import ctypes
import itertools
import json
import sys
import zlib
from pathlib import Path

import numpy as np

from blasprobe.ad_runtime.enzyme.routines import ROUTINES, Workspace
from blasprobe.ad_runtime.signature import evaluate

NAMES = {name: routine for routine in ROUTINES for name in routine.names}

# The int array `n` holds each slot's flag, size or stride, then these.
LAYOUT, INFO, PIVOTS, IWORK, WORK_LENGTH = 12, 13, 16, 32, 400
CBLAS_LETTERS = {
    "tran": (111, "NTC"),
    "uplo": (121, "UL"),
    "diag": (131, "NU"),
    "side": (141, "LR"),
}
MODES = {"forward": "__enzyme_fwddiff", "reverse": "__enzyme_autodiff"}
FACTORS = ("alpha", "beta")
DOUBLED = {"s": "d", "d": "d", "c": "z", "z": "z"}

PRELUDE = """#include <cblas.h>
void __enzyme_autodiff(void*, ...), __enzyme_fwddiff(void*, ...);
extern int enzyme_const, enzyme_dup;
#ifdef BLASPROBE_ENZYME_H
#define FACTOR(i) enzyme_dup, p[i], d[i]
#else /* Enzyme alone gets its best chance: constant alpha and beta, capitals, no gaps */
#define FACTOR(i) enzyme_const, p[i]
int simple_calls;
#endif
"""


def _c_type(argument, routine):
    element = argument.element(routine.precision)
    return ("float" if element in "sc" else "double") + (" _Complex" if element in "cz" else "")


def _call(name, routine):
    """The prototype, if cblas.h has none, and the statement that calls the routine."""
    cblas = name != routine.name
    number = "n[{}]" if cblas else "n + {}"
    has_matrix = any(a.kind == "matrix" for a in routine.rule.arguments)
    words = [f"n[{LAYOUT}]"] if cblas and has_matrix else []
    for index, slot in enumerate(routine.slots):
        if isinstance(slot, Workspace):
            place = {"work": "work", "rwork": "work + 1000", "iwork": f"n + {IWORK}"}[slot.name]
            words += [place, number.format(index)] if slot.sized else [place]
        elif slot.kind in ("flag", "size"):
            words.append(number.format(index))
        elif not slot.numeric:
            words.append(f"n + {INFO if slot.kind == 'info' else PIVOTS}")
        elif slot is not routine.result or name.endswith("_sub"):
            by_value = cblas and slot.kind == "scalar" and "Complex" not in _c_type(slot, routine)
            words.append(f"*{slot.name}" if by_value else slot.name)
            words += [number.format(index)] * bool(slot.stride_of(slot.name))
    returns = routine.result and not name.endswith("_sub")
    assignment = "*result = " if returns else ""
    if cblas:
        return "", f"{assignment}{name}({', '.join(words)})"
    lengths = sum(a.kind == "flag" for a in routine.rule.arguments)
    types = ", ".join(["void*"] * len(words) + ["unsigned long"] * lengths)
    prototype = f"{_c_type(routine.result, routine) if returns else 'void'} {name}_({types});"
    return prototype, f"{assignment}{name}_({', '.join(words + ['1'] * lengths)})"


def source(names=tuple(NAMES), modes=tuple(MODES)):
    parts = [PRELUDE]
    for name in names:
        routine = NAMES[name]
        numeric = [a for a in routine.rule.arguments if a.numeric]
        parameters = ", ".join(f"{_c_type(a, routine)}* {a.name}" for a in numeric)
        values = ", ".join(f"p[{i}]" for i in range(len(numeric)))
        pairs = ", ".join(
            f"FACTOR({i})" if a.name in FACTORS else f"enzyme_dup, p[{i}], d[{i}]"
            for i, a in enumerate(numeric)
        )
        prototype, statement = _call(name, routine)
        entry = "(int* n, double* work, void** p, void** d)"
        arguments = f"(call_{name}, enzyme_const, n, enzyme_const, work, {pairs})"
        parts.append(f"""{prototype}
static void call_{name}(int* n, double* work, {parameters}) {{ {statement}; }}
void primal_{name}{entry} {{ call_{name}(n, work, {values}); }}""")
        parts += [f"void {mode}_{name}{entry} {{ {MODES[mode]}{arguments}; }}" for mode in modes]
    return "\n".join(parts)


class Case:
    """One call. Its state is every number of every buffer, the gaps between entries included."""

    def __init__(self, name, values, row_major, some_constant, simple, random):
        self.simple = simple
        self.name, self.routine, self.values = name, NAMES[name], values
        self.numbers = np.zeros(IWORK + WORK_LENGTH, np.int32)
        self.numbers[LAYOUT] = 101 if row_major else 102
        self.arguments, self.start, self.strides = [], [], {}
        for index, slot in enumerate(self.routine.slots):
            if isinstance(slot, Workspace):
                self.numbers[index] = WORK_LENGTH
            elif slot.kind == "size":
                self.numbers[index] = values[slot.name]
            elif slot.kind == "flag":
                self.numbers[index] = self._flag(slot.name, random)
            elif slot.numeric:
                self.numbers[index] = self.strides[slot.name] = self._add(slot, row_major, random)
        order = values["n"]
        self.numbers[PIVOTS : PIVOTS + order] = [
            random.integers(i, order) + 1 for i in range(order)
        ]
        # Enzyme's own code moves what CBLAS takes by value and what a function returns.
        self.constant = [
            some_constant
            and a.intent == "in"
            and (a.kind != "scalar" or name == self.routine.name)
            and random.random() < 0.5
            for a in self.arguments
        ]
        if simple:
            self.constant = [a.name in FACTORS for a in self.arguments]

    def _flag(self, flag, random):
        letter = self.values[flag]
        if self.name == self.routine.name:
            return ord(letter.lower() if random.random() < 0.5 and not self.simple else letter)
        first, letters = CBLAS_LETTERS[flag[:4]]
        return first + letters.index(letter)

    def _add(self, argument, row_major, random):
        shape = [evaluate(extent, self.values) for extent in argument.shape]
        if argument.name in ("u", "vt") and self.values["jobz"] == "A":
            shape = [self.values["m" if argument.name == "u" else "n"]] * 2
        stride, size = 1, 1
        if argument.kind == "matrix":
            run, runs = shape[::-1] if row_major else shape
            stride = run + int(random.integers(1, 3) if run == 0 else random.integers(3))
            stride = max(run, 1) if self.simple else stride
            size = max(stride * runs, 1)
        elif argument.kind == "vector":
            choices = {"unit": [1], "positive": [1, 2], "nonzero": [1, 2, -1, -2]}
            # Libraries disagree about nrm2 with a stride that is not positive.
            any_stride = [1, 2] if self.routine.rule.family == "nrm2" else [1, 2, -2, 0]
            stride = (
                1 if self.simple else int(random.choice(choices.get(argument.strides, any_stride)))
            )
            size = shape[0] * max(abs(stride), 1)
        is_complex = argument.element(self.routine.precision) in "cz"
        start = random.normal(size=(size, 1 + is_complex)).astype(np.float32).astype(float)
        if argument.name == "a" and self.routine.rule.family.startswith(
            ("tr", "po", "getrs", "getri")
        ):
            start[:: stride + 1, 0] += 6
        self.arguments.append(argument)
        self.start.append(start.ravel())
        return stride

    def split(self, state):
        return np.split(state, np.cumsum([len(part) for part in self.start])[:-1])

    def run(self, library, mode, state, shadow=None, name=None):
        """The state and its shadow after the call."""
        name = name or self.name
        real = np.float32 if NAMES[name].precision in "sc" else np.float64
        buffers = [part.astype(real) for part in self.split(state)]
        shadows = [part.astype(real) for part in self.split(state if shadow is None else shadow)]
        given = [b if c else s for b, s, c in zip(buffers, shadows, self.constant, strict=True)]
        numbers, work = self.numbers.copy(), np.zeros(2000)
        pointers = (np.array([b.ctypes.data for b in group]) for group in (buffers, given))
        getattr(library, f"{mode}_{name}")(*(a.ctypes for a in (numbers, work, *list(pointers))))
        assert numbers[INFO] == 0, f"info is {numbers[INFO]}"
        return np.concatenate(buffers).astype(float), np.concatenate(shadows).astype(float)

    def invariants(self, state):
        """The state, less what LAPACK leaves undefined: a destroyed input, a vector's phase."""
        job = self.values.get("jobz")
        if not job:
            return state
        parts = {a.name: part for a, part in zip(self.arguments, self.split(state), strict=True)}
        spectrum = parts.get("w", parts.get("s"))
        if job == "N":
            return spectrum

        def matrix(name):
            numbers = parts[name].view(complex) if self.routine.is_complex else parts[name]
            return numbers.reshape(-1, self.strides[name]).T

        n, k = self.values["n"], len(spectrum)
        if job == "V":
            left = matrix("a")[:n]
            right = left.conj().T
        else:
            m = self.values["m"]
            left = matrix("a" if job == "O" and m >= n else "u")[:m, :k]
            right = matrix("a" if job == "O" and m < n else "vt")[:k, :n]
        terms = np.einsum("ik,kj->ijk", left, right).ravel()
        return np.concatenate([spectrum, terms.real, terms.imag])


def cases(name, simple, random):
    routine = NAMES[name]
    flags = {a.name: a.letters_in(routine.precision) for a in routine.rule.arguments if a.letters}
    if routine.rule.family == "gesdd":
        flags["jobz"] += "O"
    layouts = (False, True) if name != routine.name else (False,)
    for letters, row_major in itertools.product(itertools.product(*flags.values()), layouts):
        for m, n, some_constant in ((3, 2, False), (2, 3, True), (3, 3, True)):
            values = {"m": m, "n": n, "k": 4, "nrhs": 2, **dict(zip(flags, letters, strict=True))}
            yield Case(name, values, row_major, some_constant, simple, random)


def check(case, derivatives, reference, random):
    routine = case.routine
    variant = next(
        other.names[routine.names.index(case.name)]
        for other in ROUTINES
        if other.rule is routine.rule and other.precision == DOUBLED[routine.precision]
    )
    tolerance = 2e-3 if routine.precision in "sc" else 1e-6

    def agree(what, got, wanted):
        error = np.max(np.abs(got - wanted)) / (1 + np.max(np.abs(wanted)))
        assert error <= tolerance, f"{what}: relative error {error:.2g}"

    def value(state):
        return case.invariants(case.run(reference, "primal", state, name=variant)[0])

    def slope(function, state, direction, step):
        return (function(state + step * direction) - function(state - step * direction)) / (
            2 * step
        )

    start = np.concatenate(case.start)
    active = np.concatenate(
        [np.full(len(s), not c) for s, c in zip(case.start, case.constant, strict=True)]
    )
    direction = random.normal(size=len(start)) * active
    wanted = slope(value, start, direction, 1e-6)
    end = case.run(derivatives, "primal", start)[0]
    agree("value", case.invariants(end), value(start))

    if hasattr(derivatives, f"forward_{case.name}"):
        end, tangent = case.run(derivatives, "forward", start, direction)
        agree("value in forward mode", case.invariants(end), value(start))
        # The invariants are quadratic, so a whole step is exact.
        agree("forward", slope(case.invariants, end, tangent, 1), wanted)

    if hasattr(derivatives, f"reverse_{case.name}"):
        seed = weights = random.normal(size=len(wanted))
        if "jobz" in case.values:
            seed = np.array([weights @ slope(case.invariants, end, e, 1) for e in np.eye(len(end))])
        end, adjoint = case.run(derivatives, "reverse", start, seed)
        agree("value in reverse mode", case.invariants(end), value(start))
        scale = np.linalg.norm(wanted) + 1
        agree("reverse", adjoint @ direction / scale, weights @ wanted / scale)


def verdict(name, derivatives, reference):
    random = np.random.default_rng(zlib.crc32(name.encode()))
    passed, problems = 0, []
    for case in cases(name, hasattr(derivatives, "simple_calls"), random):
        try:
            check(case, derivatives, reference, random)
            passed += 1
        except AssertionError as error:
            where = (case.values, case.strides, int(case.numbers[LAYOUT]), case.constant)
            problems.append(f"{error}, with {where}")
    return {"passed": passed, "problems": problems}


if __name__ == "__main__":
    tested, plain = map(ctypes.CDLL, sys.argv[1:3])
    verdicts = {n: verdict(n, tested, plain) for n in NAMES if hasattr(tested, f"primal_{n}")}
    Path(sys.argv[3]).write_text(json.dumps(verdicts))
