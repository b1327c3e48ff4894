"""The pieces of C++ with which templates tie each exported function to its rule."""

from __future__ import annotations

from collections.abc import Iterator

from blasprobe.ad_runtime.table import MODES, PRECISIONS, RULES, Mode, Operand, Rule, in_c

ELEMENT_TYPES = {"s": "float", "d": "double", "c": "ComplexFloat", "z": "ComplexDouble"}

# Families that differ only in a kernel, or in how a matrix is stored, are one C++ class.
_SHARED_CLASSES = {
    "Dot": ("dotc", "dotu"),
    "Scal": ("scal", "rscal"),
    "Ger": ("gerc", "geru"),
    "Symm": ("symm", "hemm"),
    "RankUpdate": ("syrk", "herk", "syr2k", "her2k"),
    "BandProduct": ("gbmv", "hbmv", "hpmv"),
    "BandTriangle": ("tbmv", "tpmv", "tbsv", "tpsv"),
    "Her": ("her", "hpr", "her2", "hpr2"),
    "Sysv": ("sysv", "hesv"),
    "Norm": ("lange", "lansy", "lanhe", "langb"),
    "Heev": ("heev", "heevd"),
    "Hegv": ("hegv", "hegvd"),
    "Geev": ("geev", "cgeev"),
}
_PLAIN_FIELDS = {"flag": "char", "function": "const blasprobe_ad_function*"}


def class_of(rule: Rule) -> str:
    sharing = (name for name, families in _SHARED_CLASSES.items() if rule.family in families)
    return next(sharing, rule.family.capitalize())


def has_variants(rule: Rule) -> bool:
    return class_of(rule) in _SHARED_CLASSES


def classes() -> dict[str, dict[str, str]]:
    """For each class, the name and type of each field: every operand of its three functions."""
    found: dict[str, dict[str, str]] = {}
    for rule in RULES:
        fields = found.setdefault(
            class_of(rule), {"kernel": "Kernel"} if has_variants(rule) else {}
        )
        for mode in MODES:
            fields.update({operand.name: _field_type(operand) for operand in rule.operands(mode)})
    return found


def _field_type(operand: Operand) -> str:
    argument = operand.argument
    if not argument.numeric:
        return _PLAIN_FIELDS.get(argument.kind, "Int" if operand.by_value else "Int*")
    held = "Real<T>" if argument.real and argument.kind != "scalar" else "T"
    held = "double" if argument.double else "Complex<T>" if argument.complex else held
    return f"{argument.kind.capitalize()}<{held}>"


def entry(rule: Rule, mode: Mode) -> str:
    return f"{rule.family}_{'primal' if mode == 'primal' else 'derivative'}"


def method(rule: Rule, mode: Mode) -> str:
    """The rule's method in the call's precision. Threads would race to fill a static table."""
    options = {p: f"(Method)&{class_of(rule)}<{ELEMENT_TYPES[p]}>::{mode}" for p in rule.routines}
    *others, last = options
    tests = (f"precision == {PRECISIONS.index(p)} ? {options[p]} : " for p in others)
    return "".join(tests) + options[last]


def element(operand: Operand) -> str:
    """The position in "sdcz" of the type of an operand's elements."""
    argument = operand.argument
    if argument.complex:
        return "precision | 2"
    return "1" if argument.double else "precision % 2" if argument.real else "precision"


def view(rule: Rule, operand: Operand) -> str:
    """The value of an operand's field in the single-precision class, from the parameters."""
    argument, name, stride = operand.argument, operand.name, operand.stride
    held = ELEMENT_TYPES[argument.element("s")]
    if argument.kind == "scalar":
        is_complex = f"({element(operand)}) >= 2"
        return f"scalar<{'double' if argument.double else 'float'}>({name}, {is_complex})"
    if argument.kind == "vector":
        length = in_c(argument.shape[0])
        if argument.strides == "positive" and operand.role != "saved":
            length = f"{stride} > 0 ? {length} : 0"
        return f"vector<{held}>({name}, {length}, {stride or 1}, {element(operand)})"
    if argument.kind == "matrix":
        rows, columns = map(in_c, argument.shape)
        return f"matrix<{held}>({name}, {rows}, {columns}, {stride}, {_part(rule, operand)})"
    return f"const_cast<Int*>({name})" if argument.kind == "pivots" else name


def _part(rule: Rule, operand: Operand) -> str:
    if operand.argument.part == "full":
        return "0, Diagonal::kAll"
    if operand.argument.part == "hermitian":
        return "uplo, Diagonal::kReal"
    if any(argument.name == "diag" for argument in rule.arguments):
        return "uplo, diag == 'U' ? Diagonal::kNone : Diagonal::kAll"
    return "uplo, Diagonal::kAll"


def kernel_list(rule: Rule) -> str:
    return ", ".join(f"k{kernel.capitalize()}" for kernel in rule.kernels)


def preamble(rule: Rule, mode: Mode) -> Iterator[str]:
    """The statements that normalise a function's parameters before it checks them."""
    for argument in rule.arguments:
        name = argument.name
        if argument.kind == "flag":
            yield f"{name} = upper_case({name})"
        if argument.other_letter:
            yield f"if (!({_one_of(name, argument.letters)})) {name} = '{argument.other_letter}'"
        if argument.kind == "info" and mode == "primal":
            yield from ("Int unwanted", "if (!info) info = &unwanted", "*info = 0")
        if argument.kind == "count" and mode == "primal":  # its most, until the routine has run
            yield f"[[maybe_unused]] const Int {name} = {in_c(argument.shape[0])}"


def packing(rule: Rule, precision: str, mode: Mode) -> str:
    """A C function's parameters as words."""
    return ", ".join(f"(Word){parameter.name}" for parameter in rule.parameters(precision, mode))


def unpacking(rule: Rule, mode: Mode) -> Iterator[str]:
    """The declarations that take those words apart again, in any precision."""
    for at, p in enumerate(rule.parameters("d", mode)):
        if p.operand:
            kind = "const void*" if p.operand.argument.numeric and not p.is_stride else p.c_type
            yield f"auto {p.name} = ({kind})words[{at}]"


def position_of_shared(rule: Rule) -> int:
    return len(rule.parameters("d", "vjp")) - 1


def checks(rule: Rule, mode: Mode) -> Iterator[str]:
    """The calls on a `Check` that validate every parameter."""
    operands = rule.operands(mode)
    for operand in (operand for operand in operands if operand.by_value):
        argument, name = operand.argument, operand.name
        if argument.kind == "flag":
            valid = _one_of(name, argument.letters)
            if argument.complex_letters:
                valid = f"precision < 2 ? {valid} : {_one_of(name, argument.complex_letters)}"
            yield f'flag("{name}", {valid})'
        else:
            yield f'{"integer" if argument.kind == "integer" else "size"}("{name}", {name})'
        if argument.kind == "count":
            yield f'flag("{name}", {name} <= {in_c(argument.shape[0])})'
    for operand in operands:
        if operand.by_value and operand.argument.valid:
            yield f'flag("{operand.name}", {in_c(operand.argument.valid)})'
    for operand in (operand for operand in operands if not operand.by_value):
        kind, name = operand.argument.kind, operand.name
        if kind == "function":
            yield f'function("{name}", {name})'
        elif kind == "count":
            yield f'pointer("{name}", {name}, true)'
        elif kind != "info":
            yield from _array_checks(operand)


def _one_of(flag: str, letters: str) -> str:
    return " || ".join(f"{flag} == '{letter}'" for letter in letters)


def _array_checks(operand: Operand) -> Iterator[str]:
    argument, name, stride = operand.argument, operand.name, operand.stride
    if operand.role != "shadow":
        yield f'pointer("{name}", {name}, {_needed(operand)})'
    length = in_c(argument.shape[0]) if argument.shape else ""
    if argument.kind == "matrix":
        yield f'leading("{stride}", {name}, {length}, {stride})'
    elif stride:
        may_be_zero = str(argument.strides != "nonzero").lower()
        yield f'stride("{stride}", {name}, {length}, {stride}, {may_be_zero})'
    elif argument.kind == "pivots" and not operand.writable:
        is_valid = f"[=](Int pivot, Int position) {{ return {in_c(argument.valid)}; }}"
        yield f'pivots("{name}", {name}, {length}, {is_valid})'


def _needed(operand: Operand) -> str:
    terms = [f"{in_c(extent)} > 0" for extent in operand.argument.shape]
    if operand.need and operand.need.active:
        terms.append("(" + " || ".join(f"d{name}" for name in operand.need.active) + ")")
    if operand.need and operand.need.condition:
        terms.append(in_c(operand.need.condition))
    return " && ".join(terms) or "true"
