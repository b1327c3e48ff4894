"""The fidelity of a two-qubit state, and its gradient, through the backend's zdotc and dznrm2."""

import numpy as np

from blasprobe import ad

ee, _, _, gg = np.eye(4, dtype=complex)


def fidelity(p):
    psi = p[0] * gg + p[1] * ee
    psi = psi / np.linalg.norm(psi)
    return abs(np.vdot(psi, gg))


value, gradient = ad.value_and_grad(fidelity)(np.array([0.3, 0.4]))
print(f"fidelity {value:.4g}, gradient ({gradient[0]:.4g}, {gradient[1]:.4g})")
