"""The stand-in for an active array, which NumPy's dispatch protocols bring to the rules."""

from __future__ import annotations

import functools
import inspect
import operator
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np

from blasprobe.ad.errors import bad_shape, unsupported
from blasprobe.ad.tape import Array, Slot, SlotGroup, Tape, escaped, nested

Function = Callable[..., Any]
Handler = TypeVar("Handler", bound=Function)

# NumPy's function -> the one that does the same for tracers.
HANDLERS: dict[Any, Function] = {}

_GONE = Tape(forward=False)
_GONE.close()


def handles(*functions: Any) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(functions, handler))
        return handler

    return register


def _unary(function: Any) -> Function:
    return lambda self: HANDLERS[function](self)


def _operator(function: Any) -> Function:
    return lambda self, other: HANDLERS[function](self, other)


def _reflected(function: Any) -> Function:
    return lambda self, other: HANDLERS[function](other, self)


def _in_place(function: Any) -> Function:
    def update(self: Tracer, other: Any) -> Any:
        result = HANDLERS[function](self, other)
        return self.become(result) if self.shape else result

    return update


def _method(function: Any) -> Function:
    return lambda self, *args, **kwargs: _dispatch(function, (self, *args), kwargs)


def _refuse_conversion(*_: Any, **__: Any) -> NoReturn:
    raise unsupported(
        "a conversion to a plain array or number, which would lose the derivative",
        "use NumPy's or ad's functions, not SciPy's or math's; gather values with np.stack",
    )


class Tracer:
    """An active array. Its value never changes in place: an update gives it another."""

    is_view = False
    views: list[Tracer] | None = None
    part_of: tuple[weakref.ref[Tracer], Any] | None = None  # a view's source, and its index there
    origin: tuple[Slot, bool, bool] | None = None  # of what it is a transpose, and a conjugate
    factored: tuple[Slot, bool] | None = None  # of what it is the Cholesky factor, and if lower

    def __init__(self, value: Array, slot: Slot) -> None:
        self.value = value
        self.slot = slot

    def become(self, new: Tracer) -> Tracer:
        """An update in place. Views of the old value would not see it, so they become unusable."""
        if new.shape != self.shape or not np.can_cast(new.dtype, self.dtype, "same_kind"):
            shown = f"{self.dtype}{self.shape} in place to {new.dtype}{new.shape}"
            raise bad_shape(f"cannot update {shown}", "write x = x + y, not x += y")
        new = self._write_through(new) if self.is_view else new.astype(self.dtype)
        self._invalidate_views()
        self.value = new.value
        self.slot = new.slot
        self.origin = None
        self.factored = None
        return self

    def _write_through(self, new: Tracer) -> Any:
        """Updates the array that this is a slice of, and returns the same slice of the result."""
        source = self.part_of[0]() if self.part_of else None
        if source is None or self.part_of is None:
            raise unsupported("an update through this view", "update the array or a slice of it")
        source[self.part_of[1]] = new
        part = source[self.part_of[1]]
        source.views = [self]
        return part

    def _invalidate_views(self) -> None:
        for view in self.views or ():
            view.slot = Slot(_GONE, view.value)
            view._invalidate_views()
        self.views = None

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method != "__call__":
            raise unsupported(f"{_name_of(ufunc)}.{method}")
        if "out" in kwargs:
            raise unsupported(f"{_name_of(ufunc)} into an existing array", "write x = x + y")
        return _dispatch(ufunc, inputs, kwargs)

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return _dispatch(function, args, kwargs)

    __array__ = _refuse_conversion
    __float__ = _refuse_conversion
    __complex__ = _refuse_conversion
    __int__ = _refuse_conversion
    item = _refuse_conversion
    tolist = _refuse_conversion

    shape = property(operator.attrgetter("value.shape"))
    dtype = property(operator.attrgetter("value.dtype"))
    ndim = property(operator.attrgetter("value.ndim"))
    size = property(operator.attrgetter("value.size"))
    T = property(lambda self: HANDLERS[np.transpose](self))
    mT = property(lambda self: HANDLERS[np.swapaxes](self, -1, -2))
    real = property(lambda self: HANDLERS[np.real](self))
    imag = property(lambda self: HANDLERS[np.imag](self))

    __add__ = _operator(np.add)
    __radd__ = _reflected(np.add)
    __iadd__ = _in_place(np.add)
    __sub__ = _operator(np.subtract)
    __rsub__ = _reflected(np.subtract)
    __isub__ = _in_place(np.subtract)
    __mul__ = _operator(np.multiply)
    __rmul__ = _reflected(np.multiply)
    __imul__ = _in_place(np.multiply)
    __pow__ = _operator(np.power)
    __rpow__ = _reflected(np.power)
    __ipow__ = _in_place(np.power)
    __matmul__ = _operator(np.matmul)
    __rmatmul__ = _reflected(np.matmul)
    __imatmul__ = _in_place(np.matmul)
    __truediv__ = _operator(np.divide)
    __rtruediv__ = _reflected(np.divide)
    __itruediv__ = _in_place(np.divide)
    __lt__ = _operator(np.less)
    __le__ = _operator(np.less_equal)
    __gt__ = _operator(np.greater)
    __ge__ = _operator(np.greater_equal)
    __eq__ = _operator(np.equal)
    __ne__ = _operator(np.not_equal)
    __neg__ = _unary(np.negative)
    __pos__ = _unary(np.positive)
    __abs__ = _unary(np.absolute)
    __getitem__ = _operator(operator.getitem)

    conj = _method(np.conjugate)
    conjugate = _method(np.conjugate)
    sum = _method(np.sum)
    mean = _method(np.mean)
    prod = _method(np.prod)
    max = _method(np.max)
    min = _method(np.min)
    var = _method(np.var)
    std = _method(np.std)
    cumsum = _method(np.cumsum)
    clip = _method(np.clip)
    dot = _method(np.dot)
    ravel = _method(np.ravel)
    squeeze = _method(np.squeeze)
    swapaxes = _method(np.swapaxes)
    trace = _method(np.trace)
    diagonal = _method(np.diagonal)
    copy = _method(np.copy)
    argmax = _method(np.argmax)
    argmin = _method(np.argmin)
    argsort = _method(np.argsort)
    astype = _method(np.ndarray.astype)

    def reshape(self, *shape: Any, order: str = "C") -> Any:
        return HANDLERS[np.reshape](self, shape[0] if len(shape) == 1 else shape, order)

    def transpose(self, *axes: Any) -> Any:
        return HANDLERS[np.transpose](self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self, order: str = "C") -> Any:
        return self.ravel(order).copy()

    def __setitem__(self, index: Any, new: Any) -> None:
        self.become(HANDLERS[operator.setitem](self, index, new))

    def __deepcopy__(self, _: object) -> Any:
        return self.copy()

    def __len__(self) -> int:
        return len(self.value)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.value)

    def __repr__(self) -> str:
        return f"traced {self.value!r}"

    def __format__(self, specification: str) -> str:
        return format(self.value, specification)


def _name_of(function: Any) -> str:
    module = getattr(function, "__module__", None)
    return f"{module}.{function.__name__}" if module else str(function.__name__)


_signature = functools.cache(inspect.signature)


def _dispatch(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    handler = HANDLERS.get(function)
    if handler is None:
        raise unsupported(_name_of(function))
    try:
        return handler(*args, **kwargs)
    except TypeError:
        try:
            _signature(handler).bind(*args, **kwargs)
        except TypeError as mismatch:
            raise unsupported(f"this call of {_name_of(function)}: {mismatch}") from None
        raise


def split(x: Any) -> tuple[Array, Slot | None]:
    """An operand's value, and its slot if it is active."""
    if type(x) is Tracer:
        return x.value, x.slot
    # Python's own numbers stay as they are, so that they do not promote single precision.
    return x if isinstance(x, _AS_THEY_ARE) else np.asarray(x), None


_AS_THEY_ARE = (float, int, complex, np.generic)


def split_factors(a: Any, b: Any) -> tuple[Array, Slot | None, Array, Slot | None]:
    """The same for two operands, where the derivative by each reads the other."""
    if type(a) is not Tracer:
        x, _ = split(a)
        y, dy = split(b)
        return dy.tape.hold(x) if dy else x, None, y, dy
    if type(b) is Tracer:
        return a.value, a.slot, b.value, b.slot
    return a.value, a.slot, a.slot.tape.hold(b if type(b) is np.ndarray else split(b)[0]), None


def value_of(x: Any) -> Any:
    return x.value if type(x) is Tracer else x


def tape_of(slots: Sequence[Slot | None]) -> Tape | None:
    """The tape that these operands are on, if any is active."""
    tape = None
    for slot in slots:
        if slot is not None and slot.tape is not tape:
            if not slot.tape.open:
                raise escaped()
            if tape is not None:
                raise nested()
            tape = slot.tape
    return tape


def record(
    value: Array,
    push: Callable[[], Array],
    pull: Callable[[Slot], None],
    first: Slot | None,
    second: Slot | None = None,
    *others: Slot | None,
) -> Any:
    """The result of one step, traced if any input is.

    `push` returns its tangent from those of the inputs. `pull` adds its adjoint to theirs.
    """
    source = first or second
    tape = source.tape if source else None
    if not (tape and tape.open) or others or (second and second.tape is not tape):
        tape = tape_of((first, second, *others))
        if tape is None:
            return value
    if type(value) is complex:  # as Python's complex times NumPy's double is
        value = np.complex128(value)
    slot = Slot(tape, value)
    if tape.recording:
        tape.steps.append((slot, pull))
    if tape.forward:
        slot.set_tangent(push())
    return Tracer(value, slot)


def record_several(
    values: Sequence[Array],
    push: Callable[[], Sequence[Array]],
    pull: Callable[..., None],
    *inputs: Slot | None,
) -> list[Any]:
    """The same for several results. `pull` takes the slot of each, and some may have no adjoint."""
    tape = tape_of(inputs)
    if tape is None:
        return list(values)
    slots = [Slot(tape, value) for value in values]
    if tape.recording:
        tape.steps.append((SlotGroup(slots), lambda group: pull(*group.slots)))
    if tape.forward:
        for slot, tangent in zip(slots, push(), strict=True):
            slot.set_tangent(tangent)
    return list(map(Tracer, values, slots))
