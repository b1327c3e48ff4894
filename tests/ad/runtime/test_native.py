"""The binding walks any layout and stack, and refuses an array that the runtime would misread."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from blasprobe import ad
from blasprobe.ad.runtime.array_runner import runner_of
from blasprobe.ad.runtime.native import FILL_NAN, GO_ON, TRANSPOSED, bind
from tests.support.ad.numpy import LAYOUTS, random_array

DOUBLE = np.dtype(float)


def unaligned(a):
    return np.frombuffer(b"." + a.tobytes(), a.dtype, offset=1).reshape(a.shape)


@pytest.mark.parametrize("dtype", "fdFD")
@pytest.mark.parametrize("layout", [*LAYOUTS.values(), unaligned])
@pytest.mark.parametrize("shape", [(3, 2), (2, 3, 1, 4), (2, 70, 256), (0, 2, 2)])
def test_any_layout_and_stack(dtype, layout, shape):
    a = layout(random_array(np.random.default_rng(0), shape, dtype))
    references = sys.getrefcount(a)
    for options, sizes in ((0, shape[-2:]), (TRANSPOSED, shape[:-3:-1])):
        b = np.zeros(a.swapaxes(-1, -2).shape, dtype)
        bind("transpose", a.dtype, "primal", options)(*sizes, a, b)
        assert_equal(b, a.swapaxes(-1, -2))
    assert sys.getrefcount(a) == references


def test_a_broadcast_adjoint_gets_the_sum_and_a_seed_is_left_alone():
    seeds = np.arange(24.0).reshape(4, 2, 3)
    da = np.ones((3, 2))
    bind("transpose", DOUBLE, "vjp")(3, 2, da, seeds)
    assert_equal(da, 1 + np.arange(24.0).reshape(4, 2, 3).sum(0).T)
    assert_equal(seeds.ravel(), range(24))


@pytest.mark.parametrize("dtype", "fdFD")
@pytest.mark.parametrize("n", [2, 3, 4, 8])
def test_a_stack_of_tiny_matrices_gets_the_drivers_vectors(dtype, n):
    a = random_array(np.random.default_rng(n), (6, n, n), dtype)
    a[1] *= np.finfo(dtype).max ** 0.9
    a[2] *= np.finfo(dtype).tiny ** 0.9
    a[3] = np.eye(n)
    for decomposition in (
        runner_of("gesdd", a.dtype, jobz="S", m=n, n=n),
        runner_of("qr", a.dtype, m=n, n=n),
        *(runner_of("heevd", a.dtype, jobz="V", uplo=uplo, n=n) for uplo in "LU"),
    ):
        stacked = decomposition.primal(a)
        for at, matrix in enumerate(a):
            for name, alone in decomposition.primal(matrix).items():
                tolerance = 500 * np.finfo(dtype).eps * abs(alone).max()
                assert_allclose(stacked[name][at], alone, atol=tolerance)
        if decomposition.operation.family != "qr":
            with pytest.raises(ad.LinAlgError, match="matrix 1 of"):
                decomposition.primal(np.stack([a[0], a[0] * np.nan]))


@pytest.mark.parametrize("dtype", "fd")
def test_tiny_matrices_with_zeros_and_graded_entries(dtype):
    generator = np.random.default_rng(0)
    a = random_array(generator, (2000, 3, 3), dtype)
    a *= generator.choice([0, 1, 1, 1e-8, 1e-16, 1e-22, np.finfo(dtype).tiny ** 0.52], a.shape)
    found = runner_of("gesdd", a.dtype, jobz="S", m=3, n=3).primal(a)
    u, s, vt, tolerance = found["u"], found["s"], found["vt"], 200 * np.finfo(dtype).eps
    assert (abs(u * s[:, None] @ vt - a) <= tolerance * s[:, :1, None]).all()
    q, r = runner_of("qr", a.dtype, m=3, n=3).primal(a).values()
    assert (abs(q @ r - a) <= tolerance * abs(a).max(1, keepdims=True)).all()
    for basis in (u, vt, q):
        assert abs(basis @ basis.swapaxes(1, 2) - np.eye(3)).max() < tolerance


def test_a_failure_may_give_nan_and_go_on():
    a = np.array([4.0, -1, 9]).reshape(3, 1, 1)
    bind("chol", DOUBLE, "primal", GO_ON | FILL_NAN)("L", 1, a)
    assert_allclose(a.ravel(), [2, np.nan, 3])


@pytest.mark.parametrize(
    ("a", "b", "error", "complaint"),
    [
        (np.ones((2, 2), np.complex64), np.ones((2, 2)), TypeError, "a has the wrong type"),
        (np.ones((2, 2), ">f8"), np.ones((2, 2)), TypeError, "a has the wrong type"),
        (np.ones((2, 2)), np.broadcast_to(1.0, (2, 2)), TypeError, "b is read-only"),
        ([[1.0, 1.0], [1.0, 1.0]], np.ones((2, 2)), TypeError, "bytes-like"),
        (np.ones(4), np.ones((2, 2)), ad.ShapeError, r"\(a\)"),
        (np.ones((3, 2, 2)), np.ones((2, 2)), ad.ShapeError, r"\(b\)"),
        (np.ones((3, 2, 2)), np.ones((2, 2, 2)), ad.ShapeError, r"\(b\)"),
    ],
)
def test_any_other_is_refused(a, b, error, complaint):
    with pytest.raises(error, match=complaint):
        bind("transpose", DOUBLE, "primal")(2, 2, a, b)


def test_a_size_is_an_integer():
    with pytest.raises(TypeError):
        bind("transpose", DOUBLE, "primal")(2.0, 2, np.ones((2, 2)), np.ones((2, 2)))
