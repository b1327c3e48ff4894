"""What frameworks.py times. Each case takes an array module, a linalg module and its arrays."""

import numpy as np


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def system(shape, columns=2):
    a = normal(*shape) / shape[-1] ** 0.5
    matrix = 0.2 * a @ a.swapaxes(-1, -2) + 0.02 * a + np.eye(shape[-1])
    return matrix, normal(*shape[:-1], columns)


def observations(n):
    return np.log([1.0, 0.3]), normal(n, 1), normal(n, 1)


def gaussian_process(xp, la, logs, x, y):
    length, noise = xp.exp(logs)
    factor = la.cholesky(xp.exp(-(((x - x.T) / length) ** 2)) + noise * xp.eye(len(x)))
    return (y * la.cho_solve(factor, y)).sum() / 2 + xp.log(factor.diagonal()).sum()


def many_solves(xp, la, a, b):
    return la.cho_solve(la.cholesky(a @ a.T + xp.eye(len(a))), b).sum()


def strain_energy(xp, la, deformations):
    u, _, vh = la.svd(deformations)
    return ((deformations - u @ vh) ** 2).sum() + xp.log(la.det(deformations) ** 2).sum()


def pulses(xp, la, strengths, drift, control):
    state = xp.eye(len(drift)) + 0j
    for strength in strengths:
        h = drift + strength * control
        state = la.expm(-0.1j * (h + h.T)) @ state
    return abs(state[0, 1]) ** 2


# By the name that selects it: a title, the function and the maker of its arrays.
PROGRAMS = {
    "gp200": ("Gaussian process, n = 200", gaussian_process, lambda: observations(200)),
    "gp2000": ("Gaussian process, n = 2000", gaussian_process, lambda: observations(2000)),
    "solves": (
        "Cholesky solve of A Aᵀ + I, n = 1024, as many columns",
        many_solves,
        lambda: (normal(1024, 1024) / 32, normal(1024, 1024)),
    ),
    "polar": (
        "Polar factors and determinants, 10,000 of order 3",
        strain_energy,
        lambda: (np.eye(3) + 0.1 * normal(10000, 3, 3),),
    ),
    "pulses": (
        "20 complex exponentials of order 8",
        pulses,
        lambda: (normal(20), *normal(2, 8, 8)),
    ),
}


def _squares(call):
    def loss(xp, la, a, b):
        found = call(la, a, b)
        return sum((x.real**2).sum() for x in (found if isinstance(found, tuple) else [found]))

    return loss


CALLS = {
    "cholesky": lambda la, a, b: la.cholesky(a),
    "cho_solve": lambda la, a, b: la.cho_solve(a, b),
    "cholesky_inverse": lambda la, a, b: la.cholesky_inverse(a),
    "solve_triangular": lambda la, a, b: la.solve_lower(a, b),
    "solve": lambda la, a, b: la.solve(a, b),
    "inv": lambda la, a, b: la.inv(a),
    "det": lambda la, a, b: la.det(a),
    "slogdet": lambda la, a, b: la.slogdet(a)[1],
    "eigh": lambda la, a, b: tuple(la.eigh(a)),
    "eigvalsh": lambda la, a, b: la.eigvalsh(a),
    "svd": lambda la, a, b: tuple(la.svd(a, full_matrices=False)),
    "svdvals": lambda la, a, b: la.svdvals(a),
    "qr": lambda la, a, b: tuple(la.qr(a)),
    "lstsq": lambda la, a, b: la.lstsq(a, b)[0],
    "pinv": lambda la, a, b: la.pinv(a),
    "eigvals": lambda la, a, b: la.eigvals(a),
    "expm": lambda la, a, b: la.expm(a),
}
FUNCTIONS = {name: _squares(call) for name, call in CALLS.items()}


def value_of(name):
    return lambda xp, la, a, b: CALLS[name](la, a, b)
