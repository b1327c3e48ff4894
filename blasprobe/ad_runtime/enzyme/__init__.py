"""The Enzyme front end: a header that sends BLAS and LAPACK calls to the runtime's rules."""

from __future__ import annotations

from pathlib import Path

from blasprobe.ad_runtime.enzyme.routines import ROUTINES
from blasprobe.model import Backend

__all__ = ["enzyme_files", "has_rule"]

_HERE = Path(__file__).parent
_WITH_RULES = frozenset(name for routine in ROUTINES for name in routine.names)


def has_rule(routine: str) -> bool:
    """Whether blasprobe_enzyme.h sends `dgemm` or `cblas_dgemm` to a rule."""
    return routine in _WITH_RULES


def enzyme_files(backend: Backend) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """The sources to compile into the runtime and the files to install, by relative name."""
    from blasprobe.ad_runtime.enzyme import adapters, dispatch
    from blasprobe.templating import render

    def filled(template: str, **values: object) -> bytes:
        return render(f"ad_runtime/enzyme/{template}", **values).encode()

    sources = {f"enzyme/{path.name}": path.read_bytes() for path in (_HERE / "native").iterdir()}
    sources["enzyme/routines.inc"] = filled(
        "routines.inc", rules=dispatch.rules(), routines=dispatch.routines()
    )
    header = filled(
        "blasprobe_enzyme.h",
        interface=sources["enzyme/interface.h"].decode(),
        integer="blasprobe_enzyme_int64" if backend.interface == "ilp64" else "int",
        adapters=adapters.adapters(backend),
    )
    return dict(sorted(sources.items())), {
        "include/blasprobe_enzyme.h": header,
        "lib/cmake/BlasProbeAD/BlasProbeEnzyme.cmake": filled("BlasProbeEnzyme.cmake"),
    }
