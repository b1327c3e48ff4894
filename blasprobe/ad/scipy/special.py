"""In place of `scipy.special`."""

from blasprobe.ad import stand_ins as _stand_ins
from blasprobe.ad.scipy import _original, _special_functions  # noqa: F401

_stand_ins.stand_in_for(_original.special, globals())
