"""The functions that benchmarks/ad.py times, written as a user of each framework would."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np


@dataclass(frozen=True)
class Case:
    name: str
    loss: Callable  # (framework, constants, *arguments) -> a real number
    make: Callable  # random generator -> (constants, arguments)


def fidelity(f, constants, p):
    gg, ee = constants
    psi = p[0] * gg + p[1] * ee
    psi = psi / f.norm(psi)
    return abs(f.vdot(psi, gg))


def g2(f, constants, a, x):
    return f.cho_solve(f.cholesky(f.gram(a) + constants[0]), x).sum()


def eigh_loss(f, constants, a):
    w, v = f.eigh(a)
    return (w * constants[1]).sum() + (abs(v) ** 2 * constants[0]).sum()


def svd_loss(f, constants, a):
    u, s, vh = f.svd(a)
    return (s * constants[1]).sum() + ((abs(u) ** 2 + abs(vh) ** 2) * constants[0]).sum()


def _states(length):
    def make(_):
        gg, ee = np.zeros((2, length), complex)
        gg[-1] = ee[0] = 1
        return (gg.copy(), ee.copy()), (np.array([0.3, 0.4]),)

    return make


def _system(n):
    return lambda random: ((np.eye(n),), tuple(random.standard_normal((n, n)) for _ in "ax"))


def _spectral(n, dtype, hermitian):
    """Evenly spaced values, so that single precision can cross-check the vectors' gradient."""

    def make(random):
        real = np.finfo(dtype).dtype
        noise = random.standard_normal((4, n, n))
        left, right = np.linalg.qr(noise[:2] + 1j * noise[2:] if dtype != real else noise[:2])[0]
        a = left * np.linspace(0.1, 1, n) @ (left if hermitian else right).conj().T
        constants = random.standard_normal((n, n)), random.standard_normal(n)
        return tuple(c.astype(real) for c in constants), (a.astype(dtype),)

    return make


CASES = {
    case.name: case
    for case in (
        Case("fidelity, length 4", fidelity, _states(4)),
        Case("fidelity, length 2^20", fidelity, _states(2**20)),
        *(Case(f"g2, n = {n}", g2, _system(n)) for n in (8, 512, 1024)),
        *(
            Case(f"{name}, n = 512, {dtype}", loss, _spectral(512, np.dtype(dtype), name == "eigh"))
            for name, loss in (("eigh", eigh_loss), ("svd", svd_loss))
            for dtype in ("float64", "complex64")
        ),
    )
}
MEMORY_CASE = Case("g2, n = 2048", g2, _system(2048))


def _gram(a):
    return a @ a.T


def scipy_value(case, constants, arguments):
    """The value alone, on SciPy's own BLAS and LAPACK, without its checks."""
    from scipy import linalg

    f = SimpleNamespace(
        norm=linalg.blas.dznrm2,
        vdot=linalg.blas.zdotc,
        gram=lambda a: linalg.blas.dsyrk(1, a.T, trans=1, lower=True).T,  # one triangle is enough
        cholesky=lambda a: linalg.cho_factor(a.T, lower=True, overwrite_a=True, check_finite=False),
        cho_solve=lambda factor, b: linalg.cho_solve(factor, b, check_finite=False),
        eigh=lambda a: linalg.eigh(a, driver="evd", check_finite=False),
        svd=lambda a: linalg.svd(a, full_matrices=False, check_finite=False),
    )
    return lambda: (case.loss(f, constants, *arguments), ())


def blasprobe_gradient(case, constants, arguments):
    from blasprobe import ad

    f = SimpleNamespace(
        norm=np.linalg.norm,
        vdot=np.vdot,
        gram=_gram,
        cholesky=np.linalg.cholesky,
        cho_solve=lambda factor, b: ad.cho_solve((factor, True), b),
        eigh=np.linalg.eigh,
        svd=lambda a: np.linalg.svd(a, full_matrices=False),
    )
    both = ad.value_and_grad(lambda *x: case.loss(f, constants, *x), range(len(arguments)))
    return lambda: both(*arguments)


def torch_gradient(case, constants, arguments):
    import torch

    f = SimpleNamespace(
        norm=torch.linalg.norm,
        vdot=torch.vdot,
        gram=_gram,
        cholesky=torch.linalg.cholesky,
        cho_solve=lambda factor, b: torch.cholesky_solve(b, factor),
        eigh=torch.linalg.eigh,
        svd=lambda a: torch.linalg.svd(a, full_matrices=False),
    )
    constants = [torch.from_numpy(constant) for constant in constants]
    arguments = [torch.from_numpy(argument).requires_grad_() for argument in arguments]

    def both():
        value = case.loss(f, constants, *arguments)
        return value, torch.autograd.grad(value, arguments)

    return both


def jax_gradient(case, constants, arguments):
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    f = SimpleNamespace(
        norm=jnp.linalg.norm,
        vdot=jnp.vdot,
        gram=_gram,
        cholesky=lambda a: jnp.linalg.cholesky(a, symmetrize_input=False),
        cho_solve=lambda factor, b: jax.scipy.linalg.cho_solve((factor, True), b),
        eigh=lambda a: jnp.linalg.eigh(a, symmetrize_input=False),
        svd=lambda a: jnp.linalg.svd(a, full_matrices=False),
    )
    # Constants are arguments too, or the compiler would see through the unit vectors.
    both = jax.jit(jax.value_and_grad(lambda x, constants: case.loss(f, constants, *x)))
    constants, arguments = jax.device_put((constants, arguments))
    return lambda: jax.block_until_ready(both(arguments, constants))


CONTENDERS = {
    "scipy": scipy_value,
    "blasprobe": blasprobe_gradient,
    "torch": torch_gradient,
    "jax": jax_gradient,
}


def cross_check(case, results):
    """All four values agree, and all three gradients."""

    def comparable(name):
        value, gradients = results[name]
        arrays = [np.asarray(g.resolve_conj() if name == "torch" else g) for g in gradients]
        arrays = [g.conj() if name == "jax" else g for g in arrays]
        if case.loss is eigh_loss:  # each spreads the gradient over the triangles in its own way
            arrays = [g + g.conj().T for g in arrays]
        return [np.asarray(value.detach() if name == "torch" else value), *arrays]

    ours = comparable("blasprobe")
    tolerance = 1e-2 if ours[0].dtype == np.float32 else 1e-8
    for name in results:
        for mine, theirs in zip(ours, comparable(name), strict=False):
            error = np.linalg.norm(mine - theirs) / np.linalg.norm(mine)
            if not error < tolerance:
                raise SystemExit(f"{case.name}: blasprobe and {name} differ by {error:.1e}")
