"""In place of `scipy.linalg`."""

from blasprobe.ad import stand_ins as _stand_ins
from blasprobe.ad.scipy import _equations, _factorizations, _original, _solves  # noqa: F401

_stand_ins.stand_in_for(_original.linalg, globals())
