"""The frozen records that flow from detection to every generator."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from blasprobe.core.finding import RARE, UNSAVED, Finding
from blasprobe.core.link_line import LinkLine

Api = Literal["blas", "cblas", "lapack", "lapacke"]
Basis = Literal["proven", "read", "guessed", "given"]
Interface = Literal["lp64", "ilp64"]
Linkage = Literal["shared", "static"]
Progress = Callable[[float, float], None]  # told how much is done, and of how much
Status = Literal["proven", "linked", "read", "foreign", "failed", "undetermined"]
Threading = Literal["sequential", "pthreads", "openmp", "tbb"]

APIS: tuple[Api, ...] = ("blas", "cblas", "lapack", "lapacke")


@dataclass(frozen=True)
class Evidence:
    """How one fact came to be known. A fact without evidence is unknown."""

    basis: Basis
    detail: str
    # An archive's fact, guessed from the shared library beside it.
    from_shared: bool = field(default=False, compare=False, repr=False, metadata=UNSAVED)


@dataclass(frozen=True)
class Mangling:
    """The prefix and suffix of a library's symbols. `blasprobe.catalog.mangle` applies them."""

    prefix: str = ""
    fortran_suffix: str = "_"
    c_suffix: str = ""
    upper_case: bool = field(default=False, metadata=RARE)  # of the Fortran names


@dataclass(frozen=True)
class Variable:
    """An environment variable on which some of a backend's facts depend."""

    name: str
    value: str | None  # when the facts were established; None if unset
    default: str | None  # the value that behaves like leaving it unset
    affects: tuple[str, ...]


@dataclass(frozen=True)
class Backend:
    """One linkable configuration of BLAS, and perhaps LAPACK. None means unknown."""

    id: str
    vendor: str
    machine: str
    linkage: Linkage
    libraries: tuple[Path, ...]  # its own files, absolute, in link order
    format: str = "elf"
    c_library: str | None = field(default=None, metadata=RARE)  # "musl", on Linux
    status: Status = "read"
    version: str | None = None
    interface: Interface | None = None
    complex_return: Literal["value", "argument"] | None = None
    float_return: Literal["float", "double"] | None = None
    threading: Threading | None = None
    kernel: str | None = None  # the processor-specific code that it chose when it ran
    position_independent: bool | None = None
    spelling: Mangling = Mangling()
    apis: tuple[Api, ...] = ()
    routines: frozenset[str] = field(default=frozenset(), repr=False)  # dgemm, cblas_dgemm, ...
    link_flags: tuple[str, ...] = ()  # `link_line` as text, for users and for JSON
    support_libraries: tuple[Path, ...] = ()  # what `libraries` use without naming it
    run_paths: tuple[Path, ...] = ()
    include_dirs: tuple[Path, ...] = ()
    headers: Mapping[str, Path] = field(default_factory=dict)  # "cblas.h" -> the vendor's file
    definitions: tuple[str, ...] = ()  # macros that the vendor's headers need
    environment: tuple[Variable, ...] = ()
    cmake_vendors: tuple[str, ...] = ()  # the values of BLA_VENDOR that mean this backend
    pytorch_name: str | None = None  # the value of BLAS in PyTorch's build
    evidence: Mapping[str, Evidence] = field(default_factory=dict, repr=False)  # by field name
    findings: tuple[Finding, ...] = ()
    blas_id: str | None = None  # of its BLAS alone, if that is paired with another's LAPACK
    cblas_interface: Interface | None = None  # if not `interface`; `apis` then leave CBLAS out
    forwards_to: str | None = None  # what stood behind it when it ran, in its own words
    # Read from a file of 0.1.0, which knew fewer vendors and shorter versions.
    from_first_release: bool = field(default=False, compare=False, repr=False, metadata=UNSAVED)
    # For the backend's own names. It has no inputs until it is derived.
    link_line: LinkLine = field(default=LinkLine(()), compare=False, repr=False, metadata=UNSAVED)
    # The routines that gave right results when it ran.
    tested: tuple[str, ...] = field(default=(), compare=False, repr=False, metadata=UNSAVED)

    @property
    def usable(self) -> bool:
        """Whether it can be chosen: it is for this target, and nothing has cast doubt on it."""
        return self.status not in ("foreign", "failed", "undetermined")

    @property
    def needs_adapters(self) -> bool:
        """Whether its names or its returns differ from those that unchanged code expects."""
        unusual = self.complex_return == "argument" or self.float_return == "double"
        return unusual or self.spelling != Mangling()

    def basis(self, fact: str) -> Basis | None:
        known = self.evidence.get(fact)
        return known.basis if known else None

    def knowing(self, basis: Basis, detail: str, **facts: Any) -> Backend:
        """A copy with these facts, all resting on the same evidence."""
        evidence = {**self.evidence, **dict.fromkeys(facts, Evidence(basis, detail))}
        return replace(self, evidence=evidence, **facts)

    def noting(self, finding: Finding) -> Backend:
        """A copy with one more finding. An error makes the backend unusable."""
        status = "failed" if finding.severity == "error" else self.status
        return replace(self, status=status, findings=(*self.findings, finding))

    def undetermined(self, cause: Finding) -> Backend:
        """A copy that the machine kept from being proven or disproved."""
        return replace(self.noting(cause), status="undetermined")


@dataclass(frozen=True)
class Rival:
    """A BLAS or LAPACK that a build could find by its name."""

    name: str  # as after -l
    path: Path
    vendor: str
    apis: tuple[Api, ...]
