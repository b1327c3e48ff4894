"""How grad, jvp and vjp are called, and what they refuse."""

import collections
import copy
import gc
import math
import re
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy import linalg as la
from numpy.testing import assert_allclose, assert_equal

from blasprobe import ad
from tests.support.ad_numpy import on_openblas  # noqa: F401
from tests.support.shell import run

X = np.array([1.0, 2.0, 3.0])
Pair = collections.namedtuple("Pair", "left right")


def test_argnums_keywords_and_auxiliary_results():
    def f(a, b, c, *, scale):
        return scale * (a * b).sum() + c, {"product": a * b, "note": "kept"}

    (value, aux), (db, da) = ad.value_and_grad(f, (1, -3), has_aux=True)(X, 2 * X, 5, scale=2)
    assert value == 61
    assert_equal([da, db, aux["product"]], [4 * X, 2 * X, 2 * X**2])
    assert ad.grad(f, 2, has_aux=True)(X, X, 5.0, scale=1)[0] == 1


def test_arguments_and_results_may_be_nested():
    tree = {"w": X, "rest": [2.0, Pair(1j, None)], "unused": X.astype("f")}

    def f(tree):
        return tree["w"].sum() * tree["rest"][0] + abs(tree["rest"][1].left) ** 2

    gradient = ad.grad(f)(tree)
    assert_equal(gradient, {"w": [2, 2, 2], "rest": [6, Pair(2j, None)], "unused": [0, 0, 0]})
    assert gradient["unused"].dtype == np.float32
    assert_equal(ad.jvp(lambda x: (x * x, {"c": 1.0}), (X,), (X,))[1], (2 * X**2, {"c": 0}))
    assert_equal(ad.vjp(lambda x: [x, 2 * x], X)[1]([X, X]), (3 * X,))


def test_a_constant_result_has_a_zero_gradient():
    assert_equal(ad.value_and_grad(lambda x: 2.0)(X), (2, [0, 0, 0]))
    assert_equal(ad.grad(lambda x: (ad.stop_gradient(x) * x).sum())(X), X)


def test_control_flow_sees_the_values():
    def f(x):
        while la.norm(x) > 1:
            x = x / 2
        return x[np.argmax(x)] if x[0] else x.sum()

    assert_equal(ad.grad(f)(X), [0, 0, 0.25])


def test_results_share_no_memory_with_each_other_or_the_callers_arrays():
    seed = np.ones(3)
    da, db = ad.vjp(lambda a, b: a + b, X, X)[1](seed)
    assert not any(np.shares_memory(*pair) for pair in [(da, db), (da, seed), (db, seed)])
    value, pullback = ad.vjp(np.exp, X)
    value[:] = 0
    assert_allclose(pullback(seed)[0], np.exp(X))
    assert ad.grad(np.sum)(X).flags.writeable
    assert_equal(ad.grad(lambda x: copy.deepcopy(x).sum())(X), [1, 1, 1])


def test_an_update_in_place_leaves_the_callers_array_alone():
    def f(x):
        x *= x
        return x.sum()

    x = X.copy()
    assert_equal([ad.grad(f)(x), x], [2 * X, X])


def test_a_constant_that_changes_after_its_use_cannot_spoil_the_gradient():
    def f(x, buffer):
        total = 0
        for step in (1, 2):
            buffer[:] = step
            total = total + x @ buffer
        return total

    assert_equal(ad.grad(f)(X, np.zeros(3)), [3, 3, 3])
    large = np.zeros(10000)
    with pytest.raises(ValueError, match="still needs this array"):
        ad.grad(f)(large + 1, large)
    assert large.flags.writeable


def stale_view(x):
    x = 2 * x
    head = x[:2]
    x += 1
    return head.sum()


def through_view(x):
    column = x.reshape(3, 1)
    column += 1
    return x.sum()


def into_constant(x):
    total = np.zeros(3)
    total += x
    return total.sum()


def repeated_index(x):
    x[[0, 0]] = x[1:]
    return x.sum()


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: np.fft.fft(x).real.sum(), "numpy.fft.fft"),
        (lambda x: la.pinv(x[None]).sum(), "numpy.linalg.pinv"),
        (lambda x: np.heaviside(x, 0).sum(), "heaviside"),
        (lambda x: np.add.accumulate(x)[0], "add.accumulate"),
        (lambda x: np.sum(x, where=X > 1), "numpy.sum.*where"),
        (lambda x: np.maximum(x, 1j).real.sum(), "maximum of complex"),
        (lambda x: la.svd(x[None])[1].sum(), "full_matrices=False"),
        (lambda x: la.norm(x.astype(np.float16)), "float16"),
        (lambda x: np.array([x[0], x[1]]).sum(), "np.stack"),
        (lambda x: math.sin(x[0]), "lose the derivative"),
        (stale_view, "has changed"),
        (through_view, "through this view"),
        (into_constant, "into an existing array"),
        (repeated_index, "repeats an index"),
    ],
)
def test_what_has_no_rule_raises_and_names_itself(function, words):
    with pytest.raises(ad.Unsupported, match=words):
        ad.grad(function)(X)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x,
        lambda x: x.sum() * 1j,
        lambda x: None,
        lambda x: (x @ np.ones((2, 2))).sum(),
        lambda x: np.vdot(x, X[:2]),
        lambda x: la.det(x),
        lambda x: la.cholesky(np.outer(x, X[:2])).sum(),
        lambda x: la.solve(np.eye(2), x).sum(),
        lambda x: ad.cho_solve((np.eye(2), True), x).sum(),
        lambda x: la.qr(x)[0].sum(),
        lambda x: (np.ones((2, 3, 3)) @ (np.ones((4, 3, 3)) * x)).sum(),
    ],
)
def test_bad_shapes(function):
    with pytest.raises(ad.ShapeError):
        ad.grad(function)(X)


def test_bad_arguments_to_the_transformations():
    with pytest.raises(ad.Unsupported, match="int64"):
        ad.grad(np.sum)(np.arange(3))
    for call in (
        lambda: ad.grad(np.sum, 1)(X),
        lambda: ad.grad(np.sum, (0, -1))(X),
        lambda: ad.grad(np.sum, has_aux=True)(X),
        lambda: ad.jvp(np.sin, X, X),
        lambda: ad.jvp(np.sin, (X,), (X, X)),
        lambda: ad.jvp(np.sin, (X,), (X[:2],)),
        lambda: ad.jvp(np.sin, (X,), (1j * X,)),
        lambda: ad.vjp(np.sin, X)[1](1.0),
    ):
        with pytest.raises(ad.ShapeError):
            call()


@pytest.mark.parametrize(
    "function",
    [
        ad.grad(np.sin),
        lambda x: ad.grad(lambda y: x * y)(1.0),
        lambda x: ad.jvp(np.sin, (x,), (1.0,))[1],
    ],
)
def test_nesting_is_refused(function):
    with pytest.raises(ad.Unsupported, match="nested"):
        ad.grad(function)(1.0)
    assert ad.grad(np.sin)(0.0) == 1


def test_a_value_from_a_finished_call_is_refused():
    kept = []
    ad.grad(lambda x: kept.append(x) or x.sum())(X)
    for function in (lambda x: (x * kept[0]).sum(), lambda x: kept[0]):
        with pytest.raises(ad.Unsupported, match="has returned"):
            ad.grad(function)(X)


def test_a_size_beyond_the_backends_integers():
    with pytest.raises(ad.ShapeError, match="ilp64"):
        ad.grad(la.norm)(np.broadcast_to(1.0, 2**31))


def test_a_failed_allocation_is_a_memory_error():
    script = """if True:
        import re, resource, numpy as np
        from blasprobe import ad
        a = np.eye(1500)
        pullback = ad.vjp(np.linalg.inv, a)[1]
        used = 1024 * int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1])
        resource.setrlimit(resource.RLIMIT_AS, (used + a.nbytes * 3 // 2, resource.RLIM_INFINITY))
        try:
            pullback(a)
        except MemoryError as error:
            print(type(error).__name__, error)
    """
    env = {"MALLOC_MMAP_THRESHOLD_": "100000", "OPENBLAS_NUM_THREADS": "1"}
    assert run(sys.executable, "-c", script, env=env).stdout.startswith("OutOfMemory dinv")


def test_threads_differentiate_at_once():
    gradient = ad.grad(lambda a: la.slogdet(a @ a.T + np.eye(20))[1])
    matrices = np.random.default_rng(0).standard_normal((40, 20, 20))
    with ThreadPoolExecutor(4) as pool:
        assert_allclose(list(pool.map(gradient, matrices)), list(map(gradient, matrices)))


@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_neither_memory_order_is_copied_and_nothing_waits_for_the_collector(orders):
    a, b = (np.ones((300, 300), order=order) for order in orders)
    gradient = ad.grad(lambda a, b: la.norm(a @ b), (0, 1))
    gradient(a, b)
    gc.disable()
    tracemalloc.start()
    try:
        gradient(a, b)
        left, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert peak < 4.2 * a.nbytes  # the product, its adjoint and the two gradients
    assert left < 0.1 * a.nbytes


def test_the_examples_in_the_docs_run(request):
    page = (request.config.rootpath / "docs/ad-python.md").read_text()
    scope = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), scope)
    assert scope["da"].shape == (4, 4)
    assert ad.grad(scope["sqrt"])(4.0) == 0.25
