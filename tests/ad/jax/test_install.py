"""`install()`: JAX's own functions, beside what they gave without it."""

import functools
import itertools
import sys

import numpy as np
import pytest

from tests.support.ad import frameworks as shared
from tests.support.ad.frameworks import assert_close, hermitian
from tests.support.shell import run

jax = pytest.importorskip("jax")

import jax.numpy as jnp  # noqa: E402
import jax.scipy.linalg as sla  # noqa: E402
from jax import export  # noqa: E402
from jax.lax import linalg as lax  # noqa: E402

from blasprobe.ad.jax import choice, install, scipy_linalg  # noqa: E402

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_disable_most_optimizations", True)  # nearly all the time goes to compiling

la = jnp.linalg
A, B = shared.arrays("pd 3x3", "float64")
RIGHT_VECTORS = {"compute_left_eigenvectors": False, "enable_eigvec_derivs": True}
CALLS = {
    "cholesky": lambda a, b: la.cholesky(a, upper=True),
    "scipy cholesky": lambda a, b: sla.cholesky(hermitian(a)),
    "cho_solve": lambda a, b: (sla.cho_solve((a, False), b), sla.cho_solve((a, True), b[0])),
    "solve": lambda a, b: la.solve(a, b=b[0]),
    "inv": lambda a, b: sla.inv(a),
    "det": lambda a, b: la.det(jnp.kron(a, b[:2, :2])),
    "slogdet": lambda a, b: tuple(la.slogdet(a)),
    "expm": lambda a, b: sla.expm(a),
    "lstsq": lambda a, b: la.lstsq(a[:, :2], b),
    "eigh": lambda a, b: shared.of_eigh(la.eigh(a)),
    "svd": lambda a, b: shared.of_svd(la.svd(a[:2], full_matrices=False)),
    "svdvals": lambda a, b: la.svdvals(a),
    "eig": lambda a, b: abs(lax.eig(a, **RIGHT_VECTORS)[1]),
    "eigvals": lambda a, b: shared.of_eigvals(la.eigvals(a)),
}


@pytest.fixture(autouse=True)
def at_every_order():
    with choice.everywhere():
        yield


def gradient(function):
    def total(*args):
        parts = jax.tree.leaves(function(*args))
        return sum((jnp.sin(x.real + 0.3) + jnp.sin(x.imag + 0.5)).sum() for x in parts)

    return jax.value_and_grad(total, (0, 1))


def is_ours(function, *args):
    return "blasprobe_ad" in jax.jit(function).lower(*args).as_text()


def assert_same(found, expected):
    jax.tree.map(lambda x, y: assert_close(x, y, "float64"), found, expected)


def assert_unchanged(function, *args):
    expected = jax.jit(function)(*args)
    with install():
        lowered = jax.jit(function).lower(*args)
        assert "blasprobe_ad" in lowered.as_text()
        assert_same(lowered.compile()(*args), expected)


def test_each_function_keeps_its_gradient_here_and_when_exported():
    args = shared.arrays("pd 3x3", "complex128")

    def everything(a, b):
        return {name: gradient(call)(a, b) for name, call in CALLS.items()}

    expected = jax.jit(everything)(*args)
    with install():
        steps = {name: str(jax.make_jaxpr(gradient(call))(*args)) for name, call in CALLS.items()}
        assert [name for name in CALLS if "blasprobe_linear" not in steps[name]] == []
        assert_same(jax.jit(everything)(*args), expected)
        exported = export.export(jax.jit(everything))(*args)
    assert "blasprobe_ad" not in exported.mlir_module()
    assert_same(exported.call(*args), expected)


def test_every_kind_of_triangular_solve():
    names = ("left_side", "lower", "transpose_a", "conjugate_a")
    kinds = [dict(zip(names, x, strict=True)) for x in itertools.product((False, True), repeat=4)]

    def solves(a, b):
        unit = (kind | {"unit_diagonal": at % 3 == 0} for at, kind in enumerate(kinds))
        return [lax.triangular_solve(a, b, **kind) for kind in unit]

    assert_unchanged(gradient(solves), *shared.arrays("pd 3x3", "complex128"))


def likelihood(a, b):
    factor = la.cholesky(a)
    return jnp.log(factor[1, 1]) + (sla.solve_triangular(factor, b) * la.solve(a, b)).sum()


def test_transformations_compose():
    def everything(stack, b):
        def step(total, a):
            return total + jax.checkpoint(likelihood)(a, b), ()

        def tangent(b):
            return jax.jvp(lambda a: la.solve(a, b), (stack[0],), (stack[1],))[1]

        return (
            jax.hessian(likelihood)(stack[0], b),
            jax.grad(lambda stack: jax.vmap(likelihood, (0, None))(stack, b).sum())(stack),
            jax.vmap(jax.grad(likelihood), (None, 0))(stack[0], stack),
            jax.grad(lambda stack: jax.lax.scan(step, 0.0, stack)[0])(stack),
            jax.linear_transpose(lambda b: la.solve(stack[0], b), b)(b),
            jax.linear_transpose(tangent, b)(b),
        )

    assert_unchanged(everything, *shared.arrays("pd", "float64", (2,)), B)


@pytest.mark.parametrize("length", [1, 3])
def test_a_gradient_of_vmap_over_right_hand_sides(length):
    def solves(a, b):
        return sla.cho_solve((a, True), b), la.lstsq(a[:, :2], b)

    def mapped(a, stack):
        found, pull = jax.vjp(jax.vmap(solves, (None, 0)), a, stack)
        return found, pull(found)

    assert_unchanged(mapped, A, np.stack([B, B @ B, B + 1])[:length])


def test_a_users_custom_derivative_under_vmap():
    solve = jax.custom_vjp(lambda a, b: sla.solve_triangular(a, b))
    solve.defvjp(lambda a, b: jax.vjp(sla.solve_triangular, a, b), lambda pull, c: pull(c))
    mapped = jax.vmap(jax.jit(solve), (None, 0))
    assert_unchanged(lambda *args: jax.vjp(mapped, *args)[0], A, np.stack([B, B @ B, B + 1]))


def test_an_unused_result_need_not_be_linear():
    def solution(b):
        return jax.jvp(lambda a: la.lstsq(a, b), (A,), (B,))[0][0]

    assert_unchanged(lambda b: jax.linear_transpose(solution, b)(b), B)


def test_it_reaches_what_was_jitted_before_and_can_be_undone():
    def polar(a):
        u, _, vh = la.svd(a)
        return (u @ vh * B).sum()

    jitted, functions = jax.jit(jax.grad(polar)), dict(vars(la))
    assert np.isnan(jitted(np.eye(3))).any()
    with install():
        with install():
            pass
        assert_same(jitted(np.eye(3)), (B - B.T) / 2)
        assert vars(la) == functions
    assert np.isnan(jitted(np.eye(3))).any()
    assert not is_ours(jax.grad(likelihood), A, B) and not is_ours(la.eigh, np.ones((64, 3, 3)))


def test_values_and_their_signs_are_kept():
    def values(a):
        tiny = a[:3, :3] + np.random.default_rng(1).standard_normal((64, 3, 3))
        found = la.eigh(a), la.svd(a), la.eigh(tiny), la.svd(tiny)
        return found, la.cholesky(-a @ a.T), la.slogdet(0 * a)

    def both(a):
        return values(a), jax.jvp(values, (a,), (a,))[0]

    a = np.random.default_rng(0).standard_normal((9, 9))
    expected = jax.jit(both)(a)
    with install():
        assert is_ours(values, a) and not is_ours(la.svd, a)
        jax.tree.map(
            functools.partial(np.testing.assert_allclose, atol=1e-9), jax.jit(both)(a), expected
        )


def test_only_jaxs_own_function_is_taken_for_it():
    @jax.jit
    def solve(a, b):
        return a @ b

    def of_columns(a, b):
        return jax.vmap(la.solve, (None, 0))(a, b)

    def others(a, b):
        return (
            solve(a, b),
            of_columns(a, b),
            la.slogdet(a, method="qr")[1],
            sla.expm(jnp.stack([a, b])),
        )

    assert_unchanged(gradient(others), A, B)


def test_a_stand_in_still_serves():
    with install():
        assert is_ours(scipy_linalg.inv, A) and not is_ours(sla.inv, A)
        assert_same(scipy_linalg.inv(A), np.linalg.inv(A))


def test_symbolic_shapes_and_meshes_get_the_same_gradient():
    def summed(stack):
        return sla.cholesky(stack).sum() + la.slogdet(stack)[1].sum() + la.eigvalsh(stack).max()

    (stack,) = shared.arrays("pd", "float64", (2,))
    shape = jax.ShapeDtypeStruct(export.symbolic_shape("n, 3, 3"), stack.dtype)
    mesh, spec = jax.make_mesh((1,), ("x",)), jax.P("x")
    sharded = jax.shard_map(jax.grad(summed), mesh=mesh, in_specs=spec, out_specs=spec)
    with install():
        expected = jax.jit(jax.grad(summed))(stack)
        nudge = np.zeros_like(stack)
        nudge[0, 0, 1] = 1e-6  # JAX's own gradient is wrong for one entry of a triangle
        slope = (jax.jit(summed)(stack + nudge) - jax.jit(summed)(stack - nudge)) / 2e-6
        assert expected[0, 0, 1] == pytest.approx(slope)
        assert_same(export.export(jax.jit(jax.grad(summed)))(shape).call(stack), expected)
        assert_same(
            jax.jit(sharded)(jax.device_put(stack, jax.NamedSharding(mesh, spec))), expected
        )


def test_other_devices_and_types_are_untouched(monkeypatch):
    def traced():
        half = jax.make_jaxpr(jax.grad(likelihood))(A.astype("float16"), B.astype("float16"))
        with monkeypatch.context() as patch:
            patch.setattr(jax, "default_backend", lambda: "tpu")
            return str(half), str(jax.make_jaxpr(jax.grad(likelihood))(A, B))

    expected = traced()
    with install():
        assert traced() == expected
    with install():
        for_tpu = jax.jit(jax.grad(likelihood)).trace(A, B).lower(lowering_platforms=("tpu",))
        assert "blasprobe_ad" not in for_tpu.as_text()


def test_the_host_keeps_what_it_does_faster(monkeypatch):
    monkeypatch.setitem(choice.ORDERS, "cholesky", range(4, 6))
    with install():
        taken = [is_ours(jax.grad(lambda a: la.cholesky(a).sum()), np.eye(n)) for n in (3, 4, 6)]
    assert taken == [False, True, False]


WITHOUT_A_COMPILER = """
import jax, blasprobe.ad.jax
rules = dict(jax.interpreters.ad.primitive_jvps)
with blasprobe.ad.jax.install():
    assert jax.interpreters.ad.primitive_jvps == rules
"""


def test_without_a_compiler_jax_is_left_alone(tmp_path):
    env = {"CC": tmp_path / "cc", "XDG_CACHE_HOME": tmp_path}
    said = run(sys.executable, "-c", WITHOUT_A_COMPILER, env=env).stderr
    assert "RuntimeWarning: blasprobe leaves JAX as it is" in said and "CC" in said
