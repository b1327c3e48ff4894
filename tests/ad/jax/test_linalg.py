"""The stand-ins for JAX, by its own checker and beside its own functions."""

import functools
import inspect
import types

import numpy as np
import pytest

from tests.support.ad import frameworks as shared
from tests.support.ad.frameworks import DTYPES, assert_close, hermitian

jax = pytest.importorskip("jax")

import jax.numpy as jnp  # noqa: E402
from jax import export  # noqa: E402
from jax.test_util import check_grads  # noqa: E402

from blasprobe.ad.jax import choice, linalg, scipy_linalg  # noqa: E402

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_disable_most_optimizations", True)  # nearly all the time goes to compiling

HOST = types.SimpleNamespace(
    **vars(jnp.linalg),
    hermitian_function=lambda a, f: shared.through_eigh(jnp, jnp.linalg.eigh, a, f),
)
HOST.eig = lambda a: jax.lax.linalg.eig(
    a, compute_left_eigenvectors=False, enable_eigvec_derivs=True
)


def cases(la, sla):
    def triangular(**flags):
        return lambda a, b: sla.solve_triangular(a, b, **flags)

    def least_squares(a, b):
        x, residuals, _, s = la.lstsq(a, b)
        return x, residuals, s

    found = shared.common_cases(la) | {
        "cho_solve": ("pd 3x2", lambda c, b: sla.cho_solve((c, True), b)),
        "cho_factor": ("pd 3", lambda a, b: sla.cho_solve(sla.cho_factor(hermitian(a)), b)),
        "solve_triangular": ("pd 3x2", triangular(lower=True)),
        "solve_triangular C": ("pd 3", triangular(trans="C", unit_diagonal=True)),
        "lstsq": ("4x2 4x3", jnp.vectorize(least_squares, signature="(m,n),(m,k)->(n,k),(k),(n)")),
        "expm": ("3x3", sla.expm),
    }
    for f in ("log", -2):
        found[f"hermitian {f}"] = ("pd", lambda a, f=f: la.hermitian_function(hermitian(a), f))
    return found


OURS, THEIRS = cases(linalg, scipy_linalg), cases(HOST, jax.scipy.linalg)
THEIRS["svd full"] = THEIRS["svd 3x2"]  # JAX does not differentiate it
each_case = pytest.mark.parametrize("name", OURS)


@pytest.fixture(autouse=True)
def at_every_order():
    with choice.everywhere():
        yield


def loss(function):
    def total(*args):
        parts = jax.tree.leaves(function(*args))
        return sum((jnp.sin(x.real + 0.3) + jnp.sin(x.imag + 0.5)).sum() for x in parts)

    return total


def assert_same(found, expected, dtype="float64"):
    jax.tree.map(lambda x, y: assert_close(x, y, dtype), found, expected)


@each_case
def test_values_and_gradients_are_the_hosts(name):
    def everything(f, args):
        return f(*args), jax.grad(loss(f), range(len(args)))(*args)

    kinds, ours = OURS[name]
    stacks = ((), (2,), (2, 1), ())
    calls = [shared.arrays(kinds, *pair) for pair in zip(DTYPES, stacks, strict=True)]
    lowered = jax.jit(lambda calls: [everything(ours, args) for args in calls]).lower(calls)
    text = lowered.as_text()
    assert "blasprobe_ad" in text and "lapack" not in text and "callback" not in text
    expected = jax.jit(lambda calls: [everything(THEIRS[name][1], args) for args in calls])(calls)
    for comparison in zip(lowered.compile()(calls), expected, DTYPES, strict=True):
        assert_same(*comparison)


def real_and_complex():
    """Each function gets both. Where it has several cases they take turns, as compiling is slow."""
    kinds = [("float64", ()), ("complex128", (2,))]
    for function in dict.fromkeys(name.split()[0] for name in OURS):
        names = [name for name in OURS if name.split()[0] == function]
        for turn in range(max(2, len(names))):
            yield names[turn % len(names)], *kinds[turn % 2]


@pytest.mark.parametrize(("name", "dtype", "stack"), list(real_and_complex()))
def test_the_hosts_checker_passes_to_second_order(name, dtype, stack):
    kinds, ours = OURS[name]
    spaced = [np.repeat(x, 2, -1)[..., ::2] for x in shared.arrays(kinds, dtype, stack)]
    check_grads(jax.jit(ours), spaced, order=2, eps=1e-5)


@each_case
def test_empty_arguments(name):
    kinds, ours = OURS[name]
    args = shared.arrays(kinds, "float64", (0,))
    assert_same(jax.jit(ours)(*args), jax.jit(THEIRS[name][1])(*args))
    assert jax.eval_shape(jax.grad(loss(ours)), *args).shape == args[0].shape


@pytest.mark.parametrize("name", ["cholesky", "solve", "cho_solve", "eigh", "svdvals", "expm"])
def test_transformations_compose(name):
    def everything(f, a, stack, *rest):
        def one(a):
            return loss(f)(a, *rest)

        def scanned(stack):
            return jax.lax.scan(lambda total, a: (total + jax.checkpoint(one)(a), ()), 0.0, stack)[
                0
            ]

        mapped = jax.vmap(jax.grad(one), 1)(jnp.moveaxis(stack, 0, 1))
        summed = jax.grad(lambda stack: jax.vmap(one)(stack).sum())(stack)
        return jax.hessian(one)(a), mapped, summed, jax.grad(scanned)(stack)

    kinds = OURS[name][0]
    a, *rest = shared.arrays(kinds, "float64")
    args = a, shared.arrays(kinds, "float64", (2,))[0], *rest
    assert_same(
        *(jax.jit(functools.partial(everything, t[name][1]))(*args) for t in (OURS, THEIRS))
    )


def test_vmap_is_one_native_call():
    text = jax.jit(jax.vmap(jax.vmap(linalg.eigh))).lower(np.ones((4, 5, 3, 3))).as_text()
    assert text.count("custom_call") == 1 and "while" not in text


@pytest.mark.parametrize("name", ["solve", "cho_solve"])
def test_one_matrix_is_factored_once_for_many_systems(name):
    kinds = OURS[name][0]
    args = shared.arrays(kinds, "float64")[0], shared.arrays(kinds, "float64", (5,))[1]
    ours, theirs = (
        jax.jit(jax.grad(loss(jax.vmap(table[name][1], (None, 0))), (0, 1)))
        for table in (OURS, THEIRS)
    )
    assert_same(ours(*args), theirs(*args))
    assert "5x3x3" not in ours.lower(*args).as_text()


def test_stacks_broadcast():
    a, b = shared.arrays("3x3", "float64", (2, 1, 2))[0], shared.arrays("3x2", "float64", (4, 1))[0]
    assert_same(linalg.solve(a, b), HOST.solve(a, b))
    check_grads(linalg.solve, (a, b), order=2)


def test_without_jit_and_without_64_bits():
    a, b = shared.arrays("3x3 3", "float32")
    with jax.enable_x64(False), jax.disable_jit(), jax.numpy_rank_promotion("raise"):
        assert_same(*(jax.grad(loss(la.solve))(a, b) for la in (linalg, HOST)), "float32")


CALLS = [
    ("linalg", "cholesky", "pd", {"symmetrize_input": False, "upper": True}),
    ("linalg", "cholesky", "pd", {}),
    ("linalg", "eigvalsh", "pd", {"symmetrize_input": False, "UPLO": "U"}),
    ("linalg", "svd", "3x2", {"compute_uv": False}),
    ("linalg", "svd", "pd", {"compute_uv": False, "hermitian": True}),
    ("linalg", "pinv", "4x3", {"rtol": 0.6}),
    ("linalg", "pinv", "pd", {"hermitian": True}),
    ("linalg", "lstsq", "4x3 4", {"rcond": 0.6}),
    ("linalg", "lstsq", "2x3 2", {"numpy_resid": True}),
    ("linalg", "slogdet", "3x3", {}),
    ("linalg", "qr", "3x2", {"mode": "complete"}),
    ("linalg", "qr", "3x2", {"mode": "r"}),
    ("scipy", "cholesky", "pd", {}),
    ("scipy", "eigh", "pd", {"eigvals_only": True, "lower": False}),
    ("scipy", "svd", "3x2", {"compute_uv": False}),
    ("scipy", "qr", "2x3", {"mode": "r"}),
    ("scipy", "solve", "pd 3", {}),
    ("scipy", "solve", "pd 3", {"assume_a": "pos"}),
    ("scipy", "solve_triangular", "pd 3", {"trans": 1}),
    ("scipy", "inv", "3x3", {}),
    ("scipy", "det", "4x4", {}),
]
MODULES = {"linalg": (linalg, jnp.linalg), "scipy": (scipy_linalg, jax.scipy.linalg)}


@pytest.mark.parametrize(("module", "name", "kinds", "options"), CALLS)
def test_options_mean_what_they_do_in_the_host(module, name, kinds, options):
    args = shared.arrays(kinds, "complex128")
    assert_same(*(getattr(la, name)(*args, **options) for la in MODULES[module]))


@pytest.mark.parametrize("module", MODULES)
def test_every_name_and_signature_is_the_hosts(module):
    def parameters(function):
        found = inspect.signature(function).parameters.values()
        return [(p.name, p.kind, p.default) for p in found if p.name != "ties"]

    ours, theirs = MODULES[module]
    for name in (name for name in dir(theirs) if not name.startswith("_")):
        assert parameters(getattr(ours, name)) == parameters(getattr(theirs, name)), name


def test_ties_and_zero_singular_values():
    def polar(la, a):
        u, _, vh = la.svd(a, full_matrices=False)
        return (u @ vh * np.arange(9.0).reshape(3, 3)).sum()

    ours, theirs = (jax.jit(functools.partial(polar, la)) for la in (linalg, HOST))
    assert np.isnan(jax.grad(theirs)(np.eye(3))).any()
    check_grads(ours, (np.eye(3),), order=1, modes=["rev"])
    assert np.isnan(jax.hessian(ours)(np.eye(3))).all()
    check_grads(linalg.det, (np.diag([1.0, 2, 3, 0]),), order=2)
    check_grads(jax.jit(lambda a: linalg.hermitian_function(a, "sqrt")), (np.eye(3),), order=2)


def test_a_matrix_that_fails_gives_nan_and_spares_the_others():
    stack = np.stack([4 * np.eye(3), -np.eye(3), np.full((3, 3), np.nan), np.eye(3)])
    for call in (
        lambda la: la.cholesky(stack),
        lambda la: jax.jit(lambda a: la.cholesky(a, upper=True))(stack),
        lambda la: jax.jit(jax.grad(lambda a: la.cholesky(a).sum()))(stack),
        lambda la: jax.jit(jax.grad(lambda a: la.solve(a, np.ones(3)).sum()))(stack),
        lambda la: la.svdvals(stack),
    ):
        np.testing.assert_allclose(call(linalg), call(HOST), equal_nan=True)
    assert not np.isfinite(linalg.solve(np.zeros((3, 3)), np.ones(3))).any()


@pytest.mark.parametrize("call", [
    lambda la: la.cholesky(np.ones((2, 3))),
    lambda la: la.solve(np.eye(3), np.ones((2, 3))),
    lambda la: la.eigh(np.eye(3), "X"),
    lambda la: la.inv([[1.0]]),
    lambda la: la.inv(jnp.eye(2, dtype="bfloat16")),
])  # fmt: skip
def test_errors_are_the_hosts(call):
    with pytest.raises((ValueError, TypeError, NotImplementedError)) as theirs:
        call(HOST)
    with pytest.raises(theirs.type) as ours:
        call(linalg)
    assert str(ours.value) == str(theirs.value)


@pytest.mark.parametrize("dtype", ["bool", "int32", "int64"])
def test_integers_are_promoted_as_in_the_host(dtype):
    assert_same(*(la.inv(np.eye(2, dtype=dtype)) for la in (linalg, HOST)))


def test_another_device_gets_the_hosts_function(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    (a,) = shared.arrays("5x5", "float32")
    gradient = jax.jit(jax.grad(loss(linalg.inv)))
    assert "blasprobe_ad" not in gradient.trace(a).lower(lowering_platforms=("tpu",)).as_text()
    assert "blasprobe_ad" in gradient.lower(a).as_text()
    assert_same(gradient(a), jax.grad(loss(HOST.inv))(a), "float32")


def test_an_exported_function_needs_no_runtime():
    def values(a):
        return linalg.qr(a), linalg.pinv(a), linalg.svdvals(a), linalg.eigvals(a[:2]).sum()

    (a,) = shared.arrays("3x2", "float64")
    both = jax.jit(lambda a: (values(a), jax.grad(loss(values))(a)))
    assert_same(export.export(both)(a).call(a), both(a))


def test_a_sharded_function_gets_the_hosts():
    mesh, spec = jax.make_mesh((1,), ("x",)), jax.P("x")
    (a,) = shared.arrays("3x3", "float64", (2,))
    a = jax.device_put(a, jax.NamedSharding(mesh, spec))
    sharded = jax.shard_map(linalg.svdvals, mesh=mesh, in_specs=spec, out_specs=spec)
    assert_same(sharded(a), np.linalg.svd(a)[1])
    assert_same(linalg.svdvals(a), np.linalg.svd(a)[1])


@pytest.mark.parametrize("length", [1, 2])
def test_singular_values_are_not_mapped_with_a_right_hand_side(length):
    def values(a, b):
        return linalg.lstsq(a, b)[3]

    custom = jax.custom_jvp(values)
    custom.defjvp(functools.partial(jax.jvp, values))
    a, b = shared.arrays("3x2 3", "float64")
    stack = np.stack([b, b + 1])[:length]

    def pulled(a):
        mapped = jax.vmap(jax.jit(custom), (None, 0), None)
        found, pull = jax.vjp(lambda a: mapped(a, stack), a)
        return found, *pull(found)

    found, gradient = jax.jit(pulled)(a)
    assert_close(found, np.linalg.svd(a, compute_uv=False), "float64")
    assert_close(gradient, a, "float64")
