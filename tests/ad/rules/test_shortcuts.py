"""The paths that only long vectors, small matrices or many columns take."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from blasprobe import ad
from blasprobe.ad.runtime.array_runner import runner_of
from tests.support.ad.numpy import check_against_numpy, random_array

LONG = 1 << 16


@pytest.fixture
def generator():
    return np.random.default_rng(0)


@pytest.mark.parametrize("dtype", "dD")
@pytest.mark.parametrize("weight", [0, 1e-200, 0.4, -2 + 1j])
def test_the_overlap_of_long_vectors(generator, dtype, weight):
    g, e = random_array(generator, (2, LONG), dtype)

    def overlaps(p, q):
        psi = p * g + e * q + q * g
        unit = psi / np.linalg.norm(psi)
        return np.vdot(unit, g) + np.vdot(e, psi * 1e-3) + np.dot(unit * 2, e)

    check_against_numpy(overlaps, [np.array(weight + 0.0)[()], np.float64(0.3)], generator)


@pytest.mark.parametrize("uses", [1, 2])
def test_a_long_constant_outlasts_every_step_that_reads_it(generator, uses):
    x, constant = random_array(generator, (2, LONG), "d")
    original = constant.copy()

    def loss(x):
        return sum(3 * np.vdot(x * (1 + use), constant) for use in range(uses))

    expected = (3, 9)[uses - 1] * original
    assert_allclose(ad.grad(loss)(x), expected)
    _, pullback = ad.vjp(loss, x)
    for _ in range(2):
        assert_allclose(pullback(1.0)[0], expected)
    assert (constant == original).all()


def test_a_long_constant_may_change_after_it_is_scaled():
    constant = np.ones(LONG)

    def loss(p):
        first = p * constant
        constant[:] = 3
        total = (first + p * constant).sum()
        first[:], constant[:] = 0, 9
        return total

    assert ad.grad(loss)(0.5) == 4 * LONG


@pytest.mark.parametrize(
    ("dtype", "size"), [("d", 1e200), ("d", 1e-200), ("f", 1e-25), ("F", 1e25)]
)
def test_a_long_vector_whose_squares_are_out_of_range(dtype, size):
    value, gradient = ad.value_and_grad(np.linalg.norm)(np.full(LONG, size, dtype))
    assert_allclose(value, 256 * size, rtol=1e-3)
    assert_allclose(gradient, 1 / 256, rtol=1e-3)


@pytest.mark.parametrize("dtype", "dD")
@pytest.mark.parametrize("n", range(1, 10))
def test_either_side_of_each_small_order(generator, dtype, n):
    def several(a, b):
        sizes = np.sort(abs(np.linalg.eigvals(a)) ** 2).cumsum(-1)[..., -1]
        found = np.linalg.det(a) + np.linalg.slogdet(a)[1] + np.linalg.slogdet(a)[0] + sizes
        return found + (np.linalg.solve(a, b) + np.linalg.qr(a)[0] @ b).sum((-1, -2))

    arrays = [random_array(generator, (2, n, columns), dtype) for columns in (n, 2)]
    check_against_numpy(several, arrays, generator)


@pytest.mark.parametrize("dtype", "dD")
@pytest.mark.parametrize("uplo", "LU")
@pytest.mark.parametrize(("n", "columns"), [(3, 2), (20, 3), (20, 20)])
def test_the_adjoint_of_a_whole_cholesky_factor(generator, dtype, uplo, n, columns):
    lower = np.tril(random_array(generator, (n, n), dtype), -1) + n * np.eye(n)
    b, seed = random_array(generator, (2, n, columns), dtype)
    x, pulled = (np.linalg.solve(lower @ lower.conj().T, y) for y in (b, seed))
    expected = -(pulled @ x.conj().T + x @ pulled.conj().T) @ lower
    stored = (lambda a: a) if uplo == "L" else (lambda a: a.conj().T)
    runner = runner_of("potrs", b.dtype, whole=True, uplo=uplo, n=n, nrhs=columns)
    found = runner.linear("vjp", [stored(lower), x], {"b_out": seed}, ("a", "b_in"))
    assert_allclose(stored(found["a"]), expected, atol=1e-14)
    assert_allclose(found["b_in"], pulled, atol=1e-14)
