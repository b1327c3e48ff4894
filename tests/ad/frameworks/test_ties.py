"""Derivatives at and near ties, in JAX and PyTorch: right, or loud."""

import itertools
import types

import numpy as np
import pytest

from blasprobe import ad
from tests.support.ad import spectra
from tests.support.ad.frameworks import DTYPES

jax = pytest.importorskip("jax")
torch = pytest.importorskip("torch")

from blasprobe.ad.jax import linalg as for_jax  # noqa: E402
from blasprobe.ad.torch import linalg as for_torch  # noqa: E402

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_disable_most_optimizations", True)  # nearly all the time goes to compiling

JAX = types.SimpleNamespace(xp=jax.numpy, la=for_jax, grad=jax.grad, jvp=jax.jvp, run=jax.jit)
TORCH = types.SimpleNamespace(
    xp=torch, la=for_torch, grad=torch.func.grad, jvp=torch.func.jvp, run=lambda f: f
)
each_host = pytest.mark.parametrize("host", [JAX, TORCH], ids=["jax", "torch"])


def unless_refused(function, *args):
    try:
        return np.asarray(function(*args))
    except ad.UndefinedDerivative:
        return np.nan


@pytest.mark.parametrize("name", spectra.LOSSES)
def test_a_derivative_is_right_or_nan_in_jax(name):
    loss, faults = spectra.LOSSES[name], []

    def both(a, direction):
        def f(a):
            return loss.function(spectra.namespace(jax.numpy, for_jax), a)

        return jax.grad(f)(a).conj(), jax.jvp(f, (a,), (direction,))[1]

    draws = [spectra.draws(loss, dtype) for dtype in DTYPES]
    stacks = [np.swapaxes([(d.matrix, d.direction) for d in each], 0, 1) for each in draws]
    found = jax.jit(lambda stacks: [jax.vmap(both)(*stack) for stack in stacks])(stacks)
    for each, derivatives in zip(draws, found, strict=True):
        for draw, gradient, tangent in zip(each, *map(np.asarray, derivatives), strict=True):
            faults += spectra.faults(loss, draw, gradient, tangent, "outputs")
    assert not faults


@pytest.mark.parametrize("name", spectra.LOSSES)
def test_a_derivative_is_right_or_loud_in_pytorch(name):
    loss, faults = spectra.LOSSES[name], []

    def f(a):
        return loss.function(spectra.namespace(torch, for_torch), a)

    for draw in (draw for dtype in DTYPES for draw in spectra.draws(loss, dtype)):
        a, direction = torch.tensor(draw.matrix), torch.tensor(draw.direction)
        gradient = unless_refused(lambda a: torch.func.grad(f)(a).resolve_conj(), a)
        tangent = torch.func.jvp(f, (a,), (direction,))[1].item()
        faults += spectra.faults(loss, draw, gradient, tangent, "outputs")
    assert not faults


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def with_singular_values(rows, *values):
    left, right = (np.linalg.qr(normal(m, len(values), seed=m))[0] for m in (rows + 1, len(values)))
    return (np.linalg.qr(left[:rows])[0] * values) @ right


def weighed(xp, m):
    return xp.real((m * xp.asarray(spectra.weights(m.shape))).sum())


def determinant(xp, la, a):
    return la.det(a)


def squared_norm(xp, la, a):
    return la.svdvals(a)[0] ** 2


def sum_of_squares(xp, la, a):
    return (la.svdvals(a) ** 2).sum()


def projector(xp, la, a, **ties):
    v = la.eigh((a + a.T) / 2, **ties)[1][:, :2]
    return weighed(xp, v @ v.T)


def log_determinant(xp, la, a, **ties):
    return xp.log(la.eigh((a + a.T) / 2, **ties)[0]).sum()


def product_of_qr(xp, la, a):
    return weighed(xp, xp.matmul(*la.qr(a)))


def exponential(xp, la, a):
    w, v = la.eig(a)
    return weighed(xp, (v * xp.exp(w)) @ la.inv(v))


def second_derivatives(host, loss, a, direction, **keywords):
    """Along one direction twice, in each pair of modes."""
    a, direction = host.xp.asarray(a), host.xp.asarray(direction)

    def forward(f):
        return lambda a: host.jvp(f, (a,), (direction,))[1]

    def reverse(f):
        return lambda a: (host.grad(f)(a) * direction).sum()

    def f(a):
        return loss(host.xp, host.la, a, **keywords)

    pairs = itertools.product((forward, reverse), repeat=2)
    return np.array([unless_refused(host.run(outer(inner(f))), a) for outer, inner in pairs])


def second_difference(loss, a, direction, step=1e-4):
    below, at, above = (loss(np, np.linalg, a + x * step * direction) for x in (-1, 0, 1))
    return (below - 2 * at + above) / step**2


@each_host
@pytest.mark.parametrize(
    ("loss", "a"),
    [
        (determinant, with_singular_values(4, 3, 2, 1, 1e-8)),
        (determinant, np.diag([1.0, 2, 0, 0])),
        (determinant, np.zeros((1, 1))),
        (squared_norm, with_singular_values(5, 3, 2, 1e-18, 1e-18)),
        (projector, np.diag([1, 1.01, 3])),
    ],
)
def test_second_derivatives_that_are_right(host, loss, a):
    direction = normal(*a.shape, seed=1)
    expected = second_difference(loss, a, direction)
    np.testing.assert_allclose(second_derivatives(host, loss, a, direction), expected, 1e-5, 1e-6)


@each_host
@pytest.mark.parametrize(
    ("loss", "values", "keywords"),
    [
        (sum_of_squares, [0.0, 0, 3], {}),
        (log_determinant, [1.0, 1, 3], {}),
        (log_determinant, [1.0, 1, 3], {"ties": "invariant"}),
        (projector, [1.0, 1, 3], {"ties": "invariant"}),
        (projector, [1, 1 + 1e-9, 3], {}),
    ],
)
def test_second_derivatives_that_cannot_be_known(host, loss, values, keywords):
    direction = np.array([[0.0, 1, 1], [1, 0, 2], [1, 2, 0]])  # no value moves, to first order
    assert np.isnan(second_derivatives(host, loss, np.diag(values), direction, **keywords)).all()


@each_host
def test_qr_without_full_rank(host):
    a = host.xp.asarray(with_singular_values(5, 3, 2, 0))
    expected = spectra.weights(a.shape)
    np.testing.assert_allclose(host.grad(lambda a: product_of_qr(host.xp, host.la, a))(a), expected)
    _, tangent = host.jvp(lambda a: product_of_qr(host.xp, host.la, a), (a,), (a + 1,))
    assert float(tangent) == pytest.approx(float(weighed(host.xp, a + 1)))


@each_host
def test_the_exponential_by_eig_at_the_identity(host):
    eye = host.xp.asarray(np.eye(3))
    gradient = unless_refused(host.grad(lambda a: exponential(host.xp, host.la, a)), eye)
    assert np.isnan(gradient).all()


@each_host
def test_the_callers_word(host):
    def truncated(xp, la, a, **ties):
        u, s, vh = la.svd(a, **ties)
        return weighed(xp, (u[:, :2] * s[:2]) @ vh[:2]) + projector(xp, la, a, **ties)

    def f(a):
        return truncated(host.xp, host.la, a, ties="invariant")

    a, direction = np.diag([0.0, 0, 2, 3]), normal(4, 4)
    below, above = (truncated(np, np.linalg, a + x * direction) for x in (-1e-6, 1e-6))
    a, direction = host.xp.asarray(a), host.xp.asarray(direction)
    found = (host.run(host.grad(f))(a) * direction).sum(), host.jvp(f, (a,), (direction,))[1]
    np.testing.assert_allclose(found, (above - below) / 2e-6, 1e-6)
    with pytest.raises(ValueError, match="ties is 'mean'"):
        host.la.eigh(a, ties="mean")


def test_pytorchs_error_names_the_remedies():
    eye = torch.eye(3, requires_grad=True)
    w, v = for_torch.eigh(eye)
    with pytest.raises(RuntimeError, match=r'hermitian_function.*ties="invariant"'):
        ((v * w.sqrt()) @ v.T).sum().backward()
    assert for_torch.svd(eye.to("meta"), ties="invariant").U.is_meta


def test_a_loss_that_depends_on_a_phase_is_nan_in_jax():
    a = normal(3, 3) + 1j * normal(3, 3, seed=1)
    assert np.isnan(jax.grad(lambda a: for_jax.svd(a)[0][1, 0].imag)(a)).all()


@each_host
def test_the_tangent_of_a_jacobian_of_values(host):
    jacrev = jax.jacrev if host is JAX else torch.func.jacrev
    jacobian = jacrev(host.la.svdvals)
    a, direction = (host.xp.asarray(normal(3, 2, seed=seed)) for seed in (0, 1))
    found = host.run(lambda a: host.jvp(jacobian, (a,), (direction,))[1])(a)

    def exact(step):
        u, _, vt = np.linalg.svd(np.asarray(a + step * direction), full_matrices=False)
        return np.einsum("ik,kj->kij", u, vt)

    np.testing.assert_allclose(found, (exact(1e-6) - exact(-1e-6)) / 2e-6, atol=1e-7)
