"""`install()`, under code that knows only PyTorch."""

import functools
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.shell import run

torch = pytest.importorskip("torch")

from torch.autograd import forward_ad, gradcheck, gradgradcheck  # noqa: E402
from torch.func import functionalize, grad, jacfwd, jacrev, vmap  # noqa: E402
from torch.testing import assert_close  # noqa: E402
from torch.testing._internal.two_tensor import TwoTensor  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

from blasprobe.ad import UndefinedDerivative  # noqa: E402
from blasprobe.ad.torch import autograd, install, seam  # noqa: E402

la = torch.linalg
pytestmark = pytest.mark.filterwarnings("ignore:torch.cholesky is deprecated")


def normal(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(len(shape)))


def definite(*shape):
    a = normal(*shape, shape[-1])
    return a @ a.mT / shape[-1] + torch.eye(shape[-1])


def gradient(function, a):
    a = a.detach().requires_grad_()
    return torch.autograd.grad(function(a).sin().sum(), a)[0]


def counted(function, *args):
    before = seam.native_calls()
    return function(*args), seam.native_calls() - before


SINGULAR = torch.diag(torch.tensor([1.0, 2, 0], dtype=torch.float64))
COFACTORS = torch.diag(torch.tensor([0.0, 0, 2], dtype=torch.float64))
SPELLINGS = {
    "cholesky": la.cholesky,
    "cholesky_ex": lambda a: la.cholesky_ex(a, upper=True).L,
    "Tensor.cholesky": lambda a: a.cholesky(),
    "Tensor.cholesky_solve": lambda a: a.cholesky_solve(a.tril()),
    "cholesky_inverse": lambda a: torch.cholesky_inverse(a.tril()),
    "Tensor.cholesky_inverse": lambda a: a.triu().cholesky_inverse(True),
    "solve_ex": lambda a: la.solve_ex(a, a[0] + 1).result,
    "inv_ex": lambda a: la.inv_ex(a).inverse,
    "Tensor.inverse": lambda a: a.inverse(),
    "Tensor.det": lambda a: a.det(),
    "logdet": torch.logdet,
    "Tensor.slogdet": lambda a: a.mT.slogdet()[1],
    "svd": lambda a: torch.svd(a).U ** 2,
    "nuclear norm": lambda a: la.matrix_norm(a, "nuc"),
    "Tensor.matrix_exp": lambda a: a.matrix_exp(),
    "pinv": lambda a: la.pinv(a, rtol=1e-6),
    "distribution": lambda a: torch.distributions.MultivariateNormal(a[0], a).log_prob(a[1]),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_is_served_until_it_is_undone(name):
    function, a = SPELLINGS[name], definite(3)
    with install():
        found, calls = counted(gradient, function, a)
    expected, later_calls = counted(gradient, function, a)
    assert_close(found, expected)
    assert (calls > 0, later_calls) == (True, 0)


WRONG_IN_FORWARD_MODE = {x: SPELLINGS[x] for x in ("cholesky_inverse", "solve_ex", "logdet")}
WRONG_IN_FORWARD_MODE["solve right"] = lambda a: la.solve(a, a[:2] + 1, left=False)


@pytest.mark.parametrize("name", WRONG_IN_FORWARD_MODE)
def test_second_derivatives_that_the_host_gets_wrong_in_forward_mode(name):
    def f(a):
        return vmap(WRONG_IN_FORWARD_MODE[name])(a).sin().sum()

    a = definite(2, 3)
    expected = jacrev(jacrev(f))(a)
    with install():
        assert_close(jacfwd(jacfwd(f))(a), expected)
        assert_close(jacrev(jacfwd(f))(a), expected)
        assert gradcheck(f, a.requires_grad_(), check_forward_ad=True)
        assert gradgradcheck(f, a, check_fwd_over_rev=True, fast_mode=True)


def test_only_the_first_of_two_calls_undoes_anything():
    def is_installed():
        return torch.allclose(grad(la.det)(SINGULAR), COFACTORS) and "Blasprobe" in (
            la.det(SINGULAR.clone().requires_grad_()).grad_fn.name()
        )

    tag = torch.compiler.config.cache_key_tag
    with install():
        with install():
            assert torch.compiler.config.cache_key_tag != tag
        assert is_installed()
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(is_installed).result()
        value = la.det(a := SINGULAR.clone().requires_grad_())
    assert not is_installed()
    assert torch.compiler.config.cache_key_tag == tag
    assert_close(torch.autograd.grad(value, a)[0], COFACTORS)


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128])
@pytest.mark.parametrize("stack", [(), (2,), (0,)])
def test_values_have_the_hosts_types_and_strides(dtype, stack):
    def results():
        for a in (rows := definite(*stack, 40).to(dtype), rows.mT):
            b = a[..., :33].contiguous()
            yield from (*la.cholesky_ex(a), *la.inv_ex(a), la.matrix_exp(a))
            yield from (torch.cholesky_solve(b, a.tril()), la.svdvals(b), la.eigvalsh(a))
            yield from (x.abs() * 0 for x in (*la.svd(b), *la.eigh(a), *la.qr(b)))
            for x, left in ((b, True), (b.mT, False), (a, True), (a, False)):
                yield la.solve_triangular(a, x, upper=True, left=left)

    with install(), seam.everywhere():
        found = list(results())
    for x, y in zip(found, results(), strict=True):
        assert_close(x, y, check_stride=0 not in stack, atol=1e-3, rtol=1e-3)


def test_failures_are_the_hosts():
    a = torch.stack([definite(64), torch.diag(5 - torch.arange(64.0))]).requires_grad_()
    expected = la.cholesky_ex(a), la.inv_ex(a)
    with install():
        assert_close((la.cholesky_ex(a), la.inv_ex(a)), expected, equal_nan=True)
        with pytest.raises(la.LinAlgError, match=r"Batch element 1.*minor of order 6"):
            la.cholesky(a)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            la.cholesky(a[0]).mul_(2).sum().backward()
        with pytest.raises(UndefinedDerivative, match="ties"):
            gradient(lambda a: (found := la.eigh(a))[1] * found[0], torch.eye(3))


def test_vectors_have_the_same_signs_in_every_mode():
    for a in (definite(100, 3), definite(5)):
        with install():
            found, calls = counted(la.eigh, a.clone().requires_grad_())
            with torch.inference_mode():
                assert torch.equal(la.eigh(a.clone())[1], found[1])
            assert torch.equal(la.eigh(TwoTensor(a, a))[1].a, found[1])
        assert calls == (a.ndim == 3)


def test_the_host_pulls_back_eigenvalues_alone_in_a_stack():
    def eigenvectors(a):
        return la.eigh(a)[1] ** 2

    for function, expected_calls in ((la.eigvalsh, 0), (eigenvectors, 1)):
        with install():
            found, calls = counted(gradient, function, definite(20, 8))
        assert_close(found, gradient(function, definite(20, 8)))
        assert calls == expected_calls


class Tagged(torch.Tensor):
    pass


def under_autocast(f, a):
    with torch.autocast("cpu"):
        return gradient(f, a.bfloat16()), gradient(f, a.float())


def dual_within_grad(f, a):
    def slope(a):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(f(forward_ad.make_dual(a, a * a))).tangent.sum()

    return grad(slope)(a)


def with_packed_tensors(f, a):
    with torch.autograd.graph.saved_tensors_hooks(lambda x: x.contiguous(), lambda x: x):
        return gradient(f, a)


def exported(f, a):
    module = type("Module", (torch.nn.Module,), {"forward": lambda self, a: f(a)})()
    program = torch.export.export(module, (a.requires_grad_(),)).run_decompositions()
    assert "ops.blasprobe" not in program.graph_module.code
    return program.module()(a)


def compiled(f, a, **options):
    torch.compiler.reset()
    return gradient(torch.compile(f, fullgraph=True, backend="aot_eager", **options), a)


SETTINGS = {
    "autocast": under_autocast,
    "subclass": lambda f, a: gradient(f, a.as_subclass(Tagged)).as_subclass(torch.Tensor),
    "dispatching subclass": lambda f, a: gradient(f, TwoTensor(a, 2 * a)).b,
    "checkpoint": lambda f, a: gradient(functools.partial(checkpoint, f, use_reentrant=False), a),
    "saved hooks": with_packed_tensors,
    "functionalize": lambda f, a: functionalize(grad(lambda a: f(a).sum()))(a),
    "dual within grad": dual_within_grad,
    "batched": lambda f, a: torch.autograd.functional.jacobian(f, a, vectorize=True),
    "double backward": lambda f, a: torch.autograd.functional.hessian(lambda a: f(a).sum(), a),
    "meta": lambda f, a: gradient(f, a.to("meta")).shape,
    "export": exported,
    "compile": compiled,
    "compile for any size": functools.partial(compiled, dynamic=True),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_the_hosts_settings_keep_working(name):
    def f(a):
        b = la.inv(la.cholesky(a + a.mT))
        return (
            la.eigvalsh(a) + la.svdvals(b) + la.qr(a).Q[0] + la.det(a.to(b)) + la.pinv(b, 1e-5)[0]
        )

    with install():
        found = SETTINGS[name](f, definite(3))
    assert_close(found, SETTINGS[name](f, definite(3)), atol=0.1 * (name == "autocast"), rtol=1e-4)


def test_a_double_backward_under_saved_tensor_hooks_and_autocast():
    def second(a):
        return torch.autograd.functional.hessian(lambda a: la.det(a) + la.svdvals(a)[0], a)

    a, packed = definite(3).float(), []
    expected = second(a)
    hooks = torch.autograd.graph.saved_tensors_hooks(lambda x: packed.append(x) or x, lambda x: x)
    with install(), torch.autograd.graph.save_on_cpu(), hooks, torch.autocast("cpu"):
        assert_close(second(a), expected)
        packed.clear()
        a.requires_grad_().sin()
    assert len(packed) == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_results_have_pytorchs_types_under_autocast(dtype):
    def results(a):
        with torch.autocast("cpu"):
            return la.pinv(a, rtol=1e-3), a.pinverse(1e-3), *la.lstsq(a, a, 1e-3, driver="gelsd")

    a = definite(3)[:, :2].to(dtype).requires_grad_()
    with install():
        found = results(a)
    assert_close(found, results(a), atol=0.02, rtol=0)


def test_forward_mode_where_only_the_value_is_a_conjugate_view():
    def slope():
        return torch.func.jvp(lambda x: la.solve(x, a, left=False), (a.conj(),), (a * 2,))[1]

    a = definite(3) * (1 + 2j)
    with install():
        found = slope()
    assert_close(found, slope())


def test_the_formulas_solve_under_a_vmap_whose_length_is_the_order():
    a, b = definite(3), normal(3, 1, 3, 3)
    assert_close(vmap(autograd.HOST.solve, (None, 0))(a, b), la.inv(a) @ b)


def test_a_compiled_function_gets_our_derivatives():
    with install():
        assert_close(compiled(la.det, SINGULAR), COFACTORS)


def test_out_and_later_changes_of_an_argument():
    a = definite(64)
    with install():
        out = a.new_empty(0)
        assert la.cholesky(a, out=out) is out
        assert_close(out, la.cholesky(a))

        def changed(a):
            values = la.eigvals(b := 2 * a).real
            b.zero_()
            return values

        assert_close(gradient(changed, a), gradient(lambda a: la.eigvals(2 * a).real, a))


def test_a_result_can_be_detached_in_place():
    a = definite(3).requires_grad_()
    with install():
        assert_close(la.pinv(a, rtol=1e-6).detach_(), la.inv(a))
        assert_close(la.lstsq(a, a[0], rcond=1e-6).solution.detach_(), la.solve(a, a[0]))


def test_a_saved_tensor_of_another_shape_is_refused():
    cutting = torch.autograd.graph.saved_tensors_hooks(lambda x: x, lambda x: x[:2])
    with install(), cutting, pytest.raises(RuntimeError, match="must be"):
        la.eigvalsh(definite(3).requires_grad_()).sum().backward()


WITHOUT_A_COMPILER = """
import torch
from blasprobe.ad.torch import install
with install():
    print(torch.eye(2, requires_grad=True).det().grad_fn.name())
"""


def test_without_a_compiler_the_host_is_left_alone(tmp_path):
    env = {"PATH": tmp_path, "XDG_CACHE_HOME": tmp_path, "CC": None, "CXX": None}
    done = run(sys.executable, "-c", WITHOUT_A_COMPILER, env=env)
    assert done.stdout.startswith("LinalgDet")
    assert "leaves PyTorch as it is" in done.stderr
    assert "CC and CXX" in done.stderr
