"""The records in which `table` describes each rule, and the C parameters that follow from them."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["flag", "size", "scalar", "vector", "matrix", "pivots", "info", "function"]
Mode = Literal["primal", "jvp", "vjp"]
Moment = Literal["before", "after"]

# consumed: an input that the call leaves undefined. kept: an output that has no derivative.
Intent = Literal["in", "inout", "out", "consumed", "kept"]

# Which entries of a matrix count. `uplo` picks the triangle, and `diag`, where the rule has one,
# may leave out the diagonal. hermitian: a triangle whose diagonal has no imaginary part.
Part = Literal["full", "triangle", "hermitian"]

# nonzero: level 2. any: a zero stride repeats one element. positive: any other means no elements.
Strides = Literal["unit", "nonzero", "any", "positive"]

MODES: tuple[Mode, ...] = ("primal", "jvp", "vjp")
PRECISIONS = "sdcz"
REAL_OF = {"s": "s", "d": "d", "c": "s", "z": "d"}


@dataclass(frozen=True)
class Is:
    """The condition that a flag, in upper case, is a certain letter."""

    flag: str
    letter: str

    def __str__(self) -> str:
        return f"{self.flag} == '{self.letter}'"

    def holds(self, values: Mapping[str, Any]) -> bool:
        return bool(values[self.flag] == self.letter)


@dataclass(frozen=True)
class When:
    """An extent that depends on a flag."""

    condition: Is
    then: Extent
    otherwise: Extent

    def __str__(self) -> str:
        return f"({self.condition} ? {self.then} : {self.otherwise})"


@dataclass(frozen=True)
class Min:
    """The smaller of two sizes."""

    first: str
    second: str

    def __str__(self) -> str:
        return f"({self.first} < {self.second} ? {self.first} : {self.second})"


# A size's name, a number, or a choice between them. `str` of any extent is a C expression.
Extent = str | int | When | Min


def evaluate(extent: Extent, values: Mapping[str, Any]) -> int:
    """An extent, given the flags and sizes of a call."""
    if isinstance(extent, When):
        return evaluate(extent.then if extent.condition.holds(values) else extent.otherwise, values)
    if isinstance(extent, Min):
        return int(min(values[extent.first], values[extent.second]))
    return extent if isinstance(extent, int) else int(values[extent])


@dataclass(frozen=True)
class Need:
    """Both derivatives read an argument as it was `moment` the call; else it may be null."""

    moment: Moment
    active: tuple[str, ...] = ()  # only if one of these arguments is active; empty: always
    condition: Is | None = None  # and only if this holds


@dataclass(frozen=True)
class Argument:
    """One argument of a routine, with its stride or leading dimension."""

    name: str
    kind: Kind
    intent: Intent = "in"
    real: bool = False  # real even in a complex routine
    shape: tuple[Extent, ...] = ()
    part: Part = "full"  # chol, heev and heevd read this part, and may write the whole
    strides: Strides = "unit"
    letters: str = ""  # of a flag
    complex_letters: str = ""  # if a complex routine takes fewer
    needs: tuple[Need, ...] = ()

    @property
    def numeric(self) -> bool:
        return self.kind in ("scalar", "vector", "matrix")

    @property
    def differentiable(self) -> bool:
        """Whether it has a shadow."""
        return self.numeric and self.intent != "kept"

    @property
    def shared_bit(self) -> str:
        """The C name that marks its adjoint as shared. Only that of an `in` argument is a sum."""
        return f"BLASPROBE_AD_SHARED_{self.name.upper()}"

    def letters_in(self, precision: str) -> str:
        return (self.complex_letters if precision in "cz" else "") or self.letters

    def stride_of(self, pointer: str) -> str | None:
        """The name of the stride that follows one of this argument's pointers."""
        if self.kind == "matrix":
            return f"ld{pointer}"
        return f"inc{pointer}" if self.strides != "unit" else None

    def element(self, precision: str) -> str:
        """The precision letter of its elements."""
        return REAL_OF[precision] if self.real else precision


@dataclass(frozen=True, eq=False)
class Operand:
    """An argument in one role. In C: a value or a pointer, then perhaps a stride."""

    name: str
    argument: Argument
    role: Literal["value", "saved", "shadow"]
    writable: bool = False
    need: Need | None = None  # of a saved value

    @property
    def stride(self) -> str | None:
        return self.argument.stride_of(self.name)

    def c_type(self, precision: str) -> str:
        kind = self.argument.kind
        if kind in ("flag", "size"):
            return "char" if kind == "flag" else "int64_t"
        if self.argument.numeric:
            target = {"s": "float", "d": "double"}.get(self.argument.element(precision), "void")
        else:
            target = "blasprobe_ad_function" if kind == "function" else "int64_t"
        return f"{target}*" if self.writable else f"const {target}*"


@dataclass(frozen=True)
class Parameter:
    """One parameter of a C function. `operand` is None for the closing `shared` of a vjp."""

    name: str
    c_type: str
    operand: Operand | None
    is_stride: bool = False


@dataclass(frozen=True, eq=False)
class Rule:
    """One operation in up to four precisions."""

    family: str
    routines: Mapping[str, str]  # precision -> "zgemm"
    summary: str
    stands_for: Literal["blas", "lapack"] | None  # None: no one routine does this
    arguments: tuple[Argument, ...]  # in the routine's order, without workspace
    kernels: tuple[str, ...]  # keys of table.KERNELS: all that it may call

    def argument(self, name: str) -> Argument:
        return next(argument for argument in self.arguments if argument.name == name)

    def symbol(self, precision: str, mode: Mode = "primal") -> str:
        suffix = "" if mode == "primal" else f"_{mode}"
        return f"blasprobe_ad_{self.routines[precision]}{suffix}"

    def operands(self, mode: Mode) -> tuple[Operand, ...]:
        return _operands(self, mode)

    def parameters(self, precision: str, mode: Mode) -> tuple[Parameter, ...]:
        """The C function's parameters, in order."""
        return _parameters(self, precision, mode)


@functools.cache
def _operands(rule: Rule, mode: Mode) -> tuple[Operand, ...]:
    if mode == "primal":
        return tuple(Operand(a.name, a, "value", a.intent != "in") for a in rule.arguments)
    return tuple(o for a in rule.arguments for o in _derivative_operands(a, mode))


@functools.cache
def _parameters(rule: Rule, precision: str, mode: Mode) -> tuple[Parameter, ...]:
    found = []
    for operand in rule.operands(mode):
        found.append(Parameter(operand.name, operand.c_type(precision), operand))
        if operand.stride:
            found.append(Parameter(operand.stride, "int64_t", operand, is_stride=True))
    if mode == "vjp":
        found.append(Parameter("shared", "uint32_t", None))
    return tuple(found)


def _derivative_operands(argument: Argument, mode: Mode) -> Iterator[Operand]:
    if argument.kind in ("flag", "size", "function"):
        yield Operand(argument.name, argument, "value")
    overwritten = argument.intent in ("inout", "consumed")
    for need in argument.needs:
        suffix = {"before": "_in", "after": "_out"}[need.moment] if overwritten else ""
        yield Operand(argument.name + suffix, argument, "saved", need=need)
    if argument.differentiable:
        writable = mode == "vjp" or argument.intent != "in"
        yield Operand(f"d{argument.name}", argument, "shadow", writable)
