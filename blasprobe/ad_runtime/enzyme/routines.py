"""The rules that stand for a routine, with the arguments that the routine itself takes."""

from __future__ import annotations

from dataclasses import dataclass

from blasprobe.ad_runtime.signature import Argument, Rule
from blasprobe.ad_runtime.table import RULES


@dataclass(frozen=True)
class Workspace:
    """Scratch memory that LAPACK takes and a rule does not. If `sized`, its length follows it."""

    name: str
    sized: bool = True


_WORK, _RWORK, _IWORK = (Workspace(name) for name in ("work", "rwork", "iwork"))
_BARE_RWORK, _BARE_IWORK = (Workspace(name, sized=False) for name in ("rwork", "iwork"))

# family -> what the real routine and the complex one take, just before `info`.
_WORKSPACES = {
    "getri": ((_WORK,), (_WORK,)),
    "heev": ((_WORK,), (_WORK, _BARE_RWORK)),
    "heevd": ((_WORK, _IWORK), (_WORK, _RWORK, _IWORK)),
    "gesdd": ((_WORK, _BARE_IWORK), (_WORK, _BARE_RWORK, _BARE_IWORK)),
}


@dataclass(frozen=True)
class Routine:
    """One rule in one precision."""

    rule: Rule
    precision: str

    @property
    def name(self) -> str:
        return self.rule.routines[self.precision]

    @property
    def is_complex(self) -> bool:
        return self.precision in "cz"

    @property
    def code(self) -> str:
        """How compiled code names it: its letters as one number, the same in every release."""
        return hex(int.from_bytes(self.name.encode()))

    @property
    def result(self) -> Argument | None:
        """What it returns, if Fortran calls it a function."""
        last = self.rule.arguments[-1]
        return last if last.name == "result" else None

    @property
    def returns_complex(self) -> bool:
        return self.result is not None and self.result.element(self.precision) in "cz"

    @property
    def cblas_name(self) -> str | None:
        if self.rule.stands_for != "blas":
            return None
        return f"cblas_{self.name}{'_sub' if self.returns_complex else ''}"

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, self.cblas_name) if self.cblas_name else (self.name,)

    @property
    def slots(self) -> tuple[Argument | Workspace, ...]:
        """Its arguments, each with the stride or length that follows it."""
        if self.rule.family not in _WORKSPACES:
            return self.rule.arguments
        *arguments, info = self.rule.arguments
        return (*arguments, *_WORKSPACES[self.rule.family][self.is_complex], info)


ROUTINES = tuple(
    Routine(rule, precision) for rule in RULES if rule.stands_for for precision in rule.routines
)
