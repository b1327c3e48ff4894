"""The C functions that take each routine's place and pack its arguments into one record."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from blasprobe import catalog
from blasprobe.ad_runtime.enzyme.routines import ROUTINES, Routine, Workspace
from blasprobe.ad_runtime.signature import Argument, Extent, Min, When
from blasprobe.model import Backend

_INT = "blasprobe_enzyme_int"
_CBLAS_VALUES = {"N": 111, "L": 141}  # CblasNoTrans and CblasLeft, on which extents depend


@dataclass
class Adapter:
    """One C function. A call to any of `symbols` becomes a call to it."""

    name: str
    routine: Routine
    symbols: tuple[str, ...]
    cblas: bool = False
    # Names that reach it only in calls with one more argument than the standard routine takes.
    longer_calls: tuple[str, ...] = ()
    returns: str = "void"
    layout: str = "BLASPROBE_ENZYME_FORTRAN"
    parameters: list[str] = field(default_factory=list)
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)

    def take(self, c_type: str, name: str) -> str:
        """Add a parameter that Fortran passes by address and CBLAS by value; give its value."""
        self.parameters.append(f"{c_type} {name}" if self.cblas else f"const {c_type}* {name}")
        return name if self.cblas else f"*{name}"


def adapters(backend: Backend) -> list[Adapter]:
    return [adapter for routine in ROUTINES for adapter in _adapters_of(routine, backend)]


def _adapters_of(routine: Routine, backend: Backend) -> Iterator[Adapter]:
    def symbols(name: str) -> tuple[str, ...]:
        manglings = (catalog.STANDARD, backend.spelling)
        return tuple(dict.fromkeys(catalog.mangle(name, mangling) for mangling in manglings))

    name, fortran = routine.name, symbols(routine.name)
    if backend.float_return == "double" and catalog.return_fact(name) == "float_return":
        yield _packed(Adapter(f"{name}_f2c", routine, fortran[-1:]), widened=True)
        fortran = fortran[:-1]
    yield _packed(Adapter(name, routine, fortran))
    if backend.complex_return == "argument" and routine.returns_complex:
        yield _packed(Adapter(f"{name}_argument", routine, (), longer_calls=fortran))
    if routine.cblas_name:
        yield _packed(Adapter(routine.cblas_name, routine, symbols(routine.cblas_name), cblas=True))


def _packed(adapter: Adapter, widened: bool = False) -> Adapter:
    routine = adapter.routine
    if adapter.cblas:
        has_matrix = any(argument.kind == "matrix" for argument in routine.rule.arguments)
        adapter.layout = adapter.take("int", "layout") if has_matrix else "BLASPROBE_ENZYME_COLUMNS"
    scalars = 0
    for index, slot in enumerate(routine.slots):
        if isinstance(slot, Workspace):
            adapter.parameters.append(f"void* {slot.name}")
            length = adapter.take(_INT, f"l{slot.name}") if slot.sized else "0"
            adapter.before.append(f"blasprobe_enzyme_put(call, {index}, {length}, {slot.name})")
        elif slot is routine.result:
            _return(adapter, slot, widened)
        elif slot.kind == "scalar":
            _put_scalar(adapter, slot, scalars)
            scalars += 1
        elif slot.kind in ("flag", "size"):
            c_type = _INT if slot.kind == "size" else "int" if adapter.cblas else "char"
            value = adapter.take(c_type, slot.name)
            if slot.kind == "size" and not adapter.cblas:
                value = f"blasprobe_enzyme_size({slot.name})"
            adapter.before.append(f"blasprobe_enzyme_put_number(call, {index}, {value})")
        else:
            _put_array(adapter, slot, index)
    return adapter


def _real_type(adapter: Adapter) -> str:
    return "float" if adapter.routine.precision in "sc" else "double"


def _put_scalar(adapter: Adapter, scalar: Argument, index: int) -> None:
    real, name = _real_type(adapter), scalar.name
    is_complex = scalar.element(adapter.routine.precision) in "cz"
    if adapter.cblas and not is_complex:
        parts = [adapter.take(real, name), "0"]
    else:
        adapter.parameters.append(f"const {real}* {name}")
        imaginary = f"BLASPROBE_ENZYME_READ({real}, {name} + 1)" if is_complex else "0"
        parts = [f"BLASPROBE_ENZYME_READ({real}, {name})", imaginary]
    adapter.before.append(f"blasprobe_enzyme_put_scalar(call, {index}, {', '.join(parts)})")


def _put_array(adapter: Adapter, array: Argument, index: int) -> None:
    adapter.parameters.append(f"{'const ' if array.intent == 'in' else ''}void* {array.name}")
    if not array.numeric:
        adapter.before.append(f"blasprobe_enzyme_put_integers(call, {index}, {array.name})")
        return
    stride_name = array.stride_of(array.name)
    stride = adapter.take(_INT, stride_name) if stride_name else "1"
    shape = ", ".join(_extent(adapter, extent) for extent in array.shape)
    # A vector is a matrix of one row.
    matrix = (
        f"{adapter.layout}, {shape}"
        if array.kind == "matrix"
        else f"BLASPROBE_ENZYME_COLUMNS, 1, {shape}"
    )
    element = array.element(adapter.routine.precision)
    adapter.before.append(
        f"blasprobe_enzyme_put_{element}_array(call, {index}, {stride}, {array.name},\n"
        f"      blasprobe_enzyme_adjacent({matrix}, {stride}))"
    )


def _extent(adapter: Adapter, extent: Extent) -> str:
    """A C expression in the adapter's own parameters."""
    if isinstance(extent, When):
        flag, letter = extent.condition.flag, extent.condition.letter
        holds = (
            f"{flag} == {_CBLAS_VALUES[letter]}"
            if adapter.cblas
            else f"(*{flag} & 95) == '{letter}'"
        )
        return f"({holds} ? {_extent(adapter, extent.then)} : {_extent(adapter, extent.otherwise)})"
    if isinstance(extent, Min):
        return str(Min(_extent(adapter, extent.first), _extent(adapter, extent.second)))
    return str(extent) if adapter.cblas or isinstance(extent, int) else f"*{extent}"


def _return(adapter: Adapter, result: Argument, widened: bool) -> None:
    real = "double" if widened else _real_type(adapter)
    first, second = (f"({real})call->scalars[0].{part}" for part in ("real", "imaginary"))
    if not adapter.routine.returns_complex:
        adapter.returns = real
        adapter.after.append(f"{real} result = {first}")
    elif adapter.cblas or adapter.longer_calls:
        position = len(adapter.parameters) if adapter.cblas else 0
        adapter.parameters.insert(position, f"{real}* {result.name}")
        adapter.after += [f"result[0] = {first}", f"result[1] = {second}"]
    else:
        adapter.returns = f"{real} _Complex"
        adapter.after.append(f"{adapter.returns} result = {{{first}, {second}}}")
