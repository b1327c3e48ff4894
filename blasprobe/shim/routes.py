"""A route joins one routine as its caller expects it to the same routine in a backend."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from blasprobe import catalog
from blasprobe.model import Backend


class Route(NamedTuple):
    symbol: str  # the caller's
    routine: str
    backend: int  # which of the shim's backends
    target: str  # the backend's symbol
    expected: str = ""  # how the caller takes the result; see `return_style`
    offered: str = ""  # how the backend gives it

    @property
    def adapted(self) -> bool:
        return self.expected != self.offered


def return_style(routine: str, abi: Backend) -> str | None:
    """A value of complex_return or float_return, "" where neither matters, None if unknown."""
    fact = catalog.return_fact(routine)
    return getattr(abi, fact) if fact else ""


def as_standard(backend: Backend) -> Backend:
    """As unchanged code expects it: the standard names, and gfortran's returns."""
    return replace(backend, spelling=catalog.STANDARD, complex_return="value", float_return="float")


def routes_from(caller: Backend, backend: Backend) -> list[Route]:
    """Every routine of the backend, for code with `caller`'s ABI. An unknown return is let be."""
    routes = []
    for routine in sorted(backend.routines):
        symbol, target = (catalog.mangle(routine, abi.spelling) for abi in (caller, backend))
        expected, offered = (return_style(routine, abi) for abi in (caller, backend))
        styles = (expected, offered) if expected and offered else ()
        routes.append(Route(symbol, routine, 0, target, *styles))
    return routes
