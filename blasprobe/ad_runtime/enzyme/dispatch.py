"""The table of rules as C++, for the library's side of the adapters (native/frame.h)."""

from __future__ import annotations

from dataclasses import dataclass

from blasprobe.ad_runtime.enzyme.routines import ROUTINES, Routine, Workspace
from blasprobe.ad_runtime.signature import MODES, Argument, Mode, Need, Parameter, Rule


@dataclass(frozen=True)
class RuleText:
    """What the real, or the complex, routines of one rule have in common."""

    name: str
    family: str
    arguments: list[str]
    measuring: list[str]
    calls: dict[Mode, tuple[str, str]]  # parameter types, and the arguments for them


@dataclass(frozen=True)
class RoutineText:
    routine: Routine
    rule: str
    functions: list[str]  # in the order of MODES


def _rule_name(routine: Routine) -> str:
    return f"{'complex' if routine.is_complex else 'real'}_{routine.rule.family}"


def rules() -> list[RuleText]:
    examples = {_rule_name(routine): routine for routine in ROUTINES}
    return [
        RuleText(
            name,
            routine.rule.family,
            [_argument(slot, routine) for slot in routine.slots],
            _measuring(routine.rule),
            {mode: _call(routine, mode) for mode in _modes(routine)},
        )
        for name, routine in examples.items()
    ]


def routines() -> list[RoutineText]:
    return [
        RoutineText(
            routine,
            _rule_name(routine),
            [routine.rule.symbol(routine.precision, mode) for mode in MODES],
        )
        for routine in ROUTINES
    ]


def _modes(routine: Routine) -> tuple[Mode, ...]:
    """LAPACK itself is called for the primal, so that workspace and `info` behave as ever."""
    return MODES if routine.rule.stands_for == "blas" else ("jvp", "vjp")


def _argument(slot: Argument | Workspace, routine: Routine) -> str:
    """An initializer for struct Argument."""
    if isinstance(slot, Workspace):
        return f'"{slot.name}", Kind::{"sized_workspace" if slot.sized else "workspace"}'
    fields = (
        f'"{slot.name}"',
        f"Kind::{slot.kind}",
        f"Intent::{slot.intent}",
        f"Strides::{slot.strides}",
        str(slot.numeric and slot.element(routine.precision) in "cz").lower(),
        str(slot.part != "full").lower(),
        f'"{slot.letters_in(routine.precision)}"',
        f'"{slot.stride_of(slot.name) or ""}"',
        slot.shared_bit if slot.differentiable else "0",
    )
    return ", ".join(fields)


def _operand(rule: Rule, name: str) -> str:
    return f"f[{rule.arguments.index(rule.argument(name))}]"


def _measuring(rule: Rule) -> list[str]:
    """Statements that set each array's extent and say which values the derivatives read."""
    statements = []
    for argument in rule.arguments:
        operand = _operand(rule, argument.name)
        if argument.kind in ("flag", "size"):
            statements.append(f"[[maybe_unused]] int64_t {argument.name} = {operand}.number")
        for side, extent in zip(("rows", "columns"), argument.shape, strict=False):
            statements.append(f"{operand}.{side} = {extent}")
        for need in argument.needs:
            statements.append(f"{operand}.needed[{need.moment}] = {_condition(rule, need)}")
    return statements


def _condition(rule: Rule, need: Need) -> str:
    active = " || ".join(f"{_operand(rule, name)}.active()" for name in need.active) or "true"
    return f"({active}) && {need.condition}" if need.condition else active


def _call(routine: Routine, mode: Mode) -> tuple[str, str]:
    parameters = routine.rule.parameters(routine.precision, mode)
    types = ("void*" if p.c_type.endswith("*") else p.c_type for p in parameters)
    return ", ".join(types), ", ".join(_value(routine.rule, p) for p in parameters)


def _value(rule: Rule, parameter: Parameter) -> str:
    operand = parameter.operand
    if operand is None:
        return "f.shared"
    if operand.argument.kind in ("flag", "size"):
        return f"{_operand(rule, operand.name)}.number"
    view = f"saved[{operand.need.moment}]" if operand.need else operand.role
    member = "stride" if parameter.is_stride else "data"
    return f"{_operand(rule, operand.argument.name)}.{view}.{member}"
