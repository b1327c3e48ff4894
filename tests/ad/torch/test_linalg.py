"""The stand-ins for PyTorch, by its own checkers and beside its own functions."""

import types

import pytest

from tests.support.ad import frameworks as shared
from tests.support.ad.frameworks import DTYPES, assert_close, hermitian

torch = pytest.importorskip("torch")

from torch.autograd import gradcheck, gradgradcheck  # noqa: E402
from torch.func import grad, hessian, jacfwd, jacrev, jvp, vmap  # noqa: E402

from blasprobe.ad.torch import choice, linalg, seam  # noqa: E402

HOST = types.SimpleNamespace(
    **vars(torch.linalg),
    cholesky_solve=torch.cholesky_solve,
    hermitian_function=lambda a, f: shared.through_eigh(torch, torch.linalg.eigh, a, f),
)


def cases(la):
    def triangular(**flags):
        return lambda a, b: la.solve_triangular(a, b, **flags)

    found = shared.common_cases(la) | {
        "cholesky_solve": ("pd 3x2", lambda c, b: la.cholesky_solve(b, c.tril())),
        "cholesky_solve upper": ("pd 3x2", lambda c, b: la.cholesky_solve(b, c.triu(), True)),
        "solve_triangular": ("pd 3x2", triangular(upper=False)),
        "solve_triangular right": (
            "pd 2x3",
            triangular(upper=True, left=False, unitriangular=True),
        ),
        "solve right": ("3x3 2x3", lambda a, b: la.solve(a, b, left=False)),
        "lstsq": ("4x2 4x3", lambda a, b: la.lstsq(a, b).solution),
        "lstsq wide": ("2x3 2x1", lambda a, b: la.lstsq(a, b, driver="gelsd").solution),
        "matrix_exp": ("3x3", la.matrix_exp),
    }
    for f in ("exp", "log", "sqrt", -2, 1.5):
        found[f"hermitian {f}"] = ("pd", lambda a, f=f: la.hermitian_function(hermitian(a), f))
    return found


OURS, THEIRS = cases(linalg), cases(HOST)
each_case = pytest.mark.parametrize("name", OURS)
LAYOUTS = {
    "rows": lambda x: x,
    "columns": lambda x: (
        x.transpose(-1, -min(x.ndim, 2)).contiguous().transpose(-1, -min(x.ndim, 2))
    ),
    "spaced": lambda x: x.repeat_interleave(2, -1)[..., ::2],
    "conjugated": lambda x: x.conj().resolve_conj().conj(),
}


@pytest.fixture(autouse=True)
def native_calls(on_openblas):
    """How many calls have reached the runtime. Small matrices do too."""
    with seam.everywhere():
        before = seam.native_calls()
        yield lambda: seam.native_calls() - before


def use_thresholds(monkeypatch):
    monkeypatch.setattr(choice, "is_everywhere", False)
    seam.kernels().blasprobe_forget_verdicts()


def tensors(kinds, dtype="float64", stack=(), layout="rows"):
    made = map(torch.from_numpy, shared.arrays(kinds, dtype, stack))
    return [LAYOUTS[layout](x).detach().requires_grad_() for x in made]


def as_tuple(found):
    return found if isinstance(found, tuple) else (found,)


def loss(function):
    def total(*args):
        parts = (torch.view_as_real(x + 0j) for x in as_tuple(function(*args)))
        return sum((x + 0.3).sin().sum() for x in parts)

    return total


def assert_same(found, expected, dtype="float64"):
    for x, y in zip(as_tuple(found), as_tuple(expected), strict=True):
        assert_close(x.detach().resolve_conj().resolve_neg(), y.detach().resolve_conj(), dtype)


@each_case
@pytest.mark.parametrize("dtype", DTYPES)
def test_values_and_gradients_are_the_hosts(name, dtype, native_calls):
    kinds, ours = OURS[name]
    for stack, layout in [((), layout) for layout in LAYOUTS] + [((2, 3), "columns")]:
        args = tensors(kinds, dtype, stack, layout)
        before = [x.clone() for x in args]
        assert_same(ours(*args), THEIRS[name][1](*args), dtype)
        with torch.no_grad():
            assert_same(ours(*args), THEIRS[name][1](*args), dtype)
        both = (torch.autograd.grad(loss(f)(*args), args) for f in (ours, THEIRS[name][1]))
        assert_same(*both, dtype)
        assert all(map(torch.equal, args, before))
    assert native_calls()


@each_case
@pytest.mark.parametrize(("dtype", "stack", "layout"), [
    ("float64", (), "rows"), ("complex128", (2,), "columns"), ("float64", (2,), "spaced"),
])  # fmt: skip
def test_the_hosts_checkers_pass_to_second_order(name, dtype, stack, layout):
    kinds, ours = OURS[name]
    args = tensors(kinds, dtype, stack, layout)
    options = {"check_batched_grad": True, "fast_mode": bool(stack)}
    batched = dtype == "float64" and name != "eig"  # PyTorch cannot batch conj() in that check
    assert gradcheck(
        ours, args, check_forward_ad=True, check_batched_forward_grad=batched, **options
    )
    assert gradgradcheck(ours, args, check_fwd_over_rev=True, **options)


@each_case
def test_empty_arguments(name):
    kinds, ours = OURS[name]
    args = tensors(kinds, stack=(0,))
    assert_same(ours(*args), THEIRS[name][1](*args))
    assert torch.autograd.grad(loss(ours)(*args), args)[0].shape == args[0].shape


@each_case
def test_transformations_compose(name):
    kinds, ours = OURS[name]
    a, *rest = (x.detach() for x in tensors(kinds))
    f, reference = (lambda a, f=f: loss(f)(a, *rest) for f in (ours, THEIRS[name][1]))
    expected = torch.autograd.functional.hessian(reference, a)
    for second in (hessian(f), jacrev(jacrev(f)), jacrev(jacfwd(f)), jacfwd(jacfwd(f))):
        assert_same(second(a), expected)
    stack = tensors(kinds, stack=(2,))[0].detach()
    each = torch.stack([grad(reference)(x) for x in stack])
    assert_same(vmap(grad(f), 1)(stack.movedim(0, 1)), each)
    assert_same(grad(lambda s: vmap(f)(s).sum())(stack), each)


@pytest.mark.parametrize("name", ["solve", "solve_triangular", "cholesky_solve", "lstsq"])
def test_one_matrix_for_many_systems(name):
    kinds, ours = OURS[name]
    a, b = tensors(kinds)[0], tensors(kinds, stack=(5,))[1]
    found = torch.autograd.grad(loss(vmap(ours, (None, 0)))(a, b), (a, b))
    theirs = loss(THEIRS[name][1])
    assert_same(found, torch.autograd.grad(sum(theirs(a, x) for x in b), (a, b)))


@pytest.mark.parametrize("name", ["solve", "solve_triangular", "cholesky_solve"])
def test_stacks_broadcast(name):
    kinds, ours = OURS[name]
    args = tensors(kinds, stack=(2, 1, 1))[0], tensors(kinds, stack=(4, 3))[1]
    assert_same(ours(*args), THEIRS[name][1](*args))
    args = tensors(kinds, stack=(2, 2))[0], tensors(kinds, stack=(1,))[1]
    assert gradcheck(ours, args, check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(ours, args, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_one_triangle_is_read_and_the_gradient_is_hermitian(dtype, upper, layout):
    (a,) = tensors("150x150", dtype, layout=layout)
    a = (a + torch.diag(torch.arange(150.0) + 5)).detach().requires_grad_()
    a.data.diagonal().copy_(a.data.diagonal().real)
    for call in (
        lambda la: la.cholesky(a, upper=upper),
        lambda la: shared.of_eigh(la.eigh(a, "LU"[upper])),
    ):
        assert_same(call(linalg), call(HOST))
        ours, theirs = (torch.autograd.grad(loss(call)(la), a)[0] for la in (linalg, HOST))
        # PyTorch's complex Cholesky adds a skew part, which no Hermitian change of A can feel.
        assert_same(ours, hermitian(theirs) if a.is_complex() else theirs)


def test_a_tensor_that_blas_can_take_is_not_copied():
    c, b = tensors("pd 3x2")
    factor = c.mT.contiguous().mT
    with torch.profiler.profile(record_shapes=True) as profile:
        linalg.cholesky_solve(b, factor)
    copied = [e.input_shapes[0] for e in profile.events() if e.name == "aten::copy_"]
    assert copied == [[3, 2]]  # into the result
    assert factor.untyped_storage().resizable()


@pytest.mark.parametrize("driver", [None, "gelsy", "gelsd", "gelss", "gels"])
@pytest.mark.parametrize("kinds", ["4x2 4x3", "4x2 4", "2x4 2x3", "3x3 3"])
def test_all_that_lstsq_returns(driver, kinds):
    a, b = tensors(kinds)
    found, expected = (la.lstsq(a, b, driver=driver) for la in (linalg, HOST))
    assert type(found) is type(expected)
    assert_same(tuple(found), tuple(expected))


def test_cut_offs():
    (a,) = tensors("4x3", stack=(2,))
    for options in (
        {"rtol": 0.6},
        {"rcond": 0.8},
        {"rtol": torch.tensor([0.6, 0.1])},
        {"atol": 1.2},
    ):
        assert_same(linalg.pinv(a, **options), HOST.pinv(a, **options))
        assert gradcheck(lambda a, options=options: linalg.pinv(a, **options), a, fast_mode=True)
    b = hermitian(*tensors("pd")).detach()
    assert_same(
        *(grad(loss(lambda b, la=la: la.pinv(b, hermitian=True)))(b) for la in (linalg, HOST))
    )
    assert hessian(lambda a: linalg.pinv(a, rtol=0.6).sum())(a[0].detach()).isnan().all()


def test_second_derivatives_of_a_pseudo_inverse_without_full_rank():
    left, right = tensors("4x2 2x3", "complex128")
    a = (left @ right).detach().requires_grad_()
    assert gradgradcheck(lambda a: linalg.pinv(a, rtol=1e-3), a, fast_mode=True)


def test_ties_and_zero_singular_values():
    eye = torch.eye(3, dtype=torch.float64)

    def polar(la, a):
        u, _, vh = la.svd(a)
        return (u @ vh * torch.arange(9).reshape(3, 3)).sum()

    assert grad(lambda a: polar(HOST, a))(eye).isnan().any()
    assert gradcheck(lambda a: polar(linalg, a), eye.clone().requires_grad_())
    assert hessian(lambda a: polar(linalg, a))(eye).isnan().all()
    assert gradcheck(linalg.det, torch.diag(eye[0] + eye[1]).requires_grad_())
    for f in ("exp", "log", "sqrt", 3, -0.5):
        tied = (2 * eye).requires_grad_()
        assert gradgradcheck(lambda a, f=f: linalg.hermitian_function(hermitian(a), f), tied)


FAILURES = {
    "indefinite": lambda la, eye: la.cholesky(torch.stack([eye, -eye])),
    "NaN": lambda la, eye: la.cholesky(eye * torch.nan),
    "singular": lambda la, eye: la.solve(0 * eye, eye),
    "no inverse": lambda la, eye: la.inv(0 * eye),
    "not finite": lambda la, eye: la.svd(eye * torch.nan),
    "not square": lambda la, eye: la.cholesky(eye[:2]),
    "no fit": lambda la, eye: la.solve(eye, eye[:2]),
    "two types": lambda la, eye: la.solve(eye, eye.double()),
    "integers": lambda la, eye: la.inv(eye.long()),
    "no such triangle": lambda la, eye: la.eigh(eye, "X"),
    "no such argument": lambda la, eye: la.det(eye, fast=True),
    "no tensor": lambda la, eye: la.svd([[1.0]]),
}


@pytest.mark.parametrize("name", FAILURES)
def test_errors_are_the_hosts(name):
    with pytest.raises((RuntimeError, TypeError)) as theirs:
        FAILURES[name](HOST, torch.eye(3))
    with pytest.raises(theirs.type) as ours:
        FAILURES[name](linalg, torch.eye(3))
    assert str(ours.value) == str(theirs.value)


def test_what_the_host_lets_through():
    eye = torch.eye(3)
    assert linalg.solve(eye * torch.nan, eye).isnan().all()
    assert not linalg.solve_triangular(0 * eye, eye, upper=True).isfinite().any()
    assert_same(tuple(linalg.slogdet(0 * eye).logabsdet.exp()[None]), (torch.tensor(0.0),))


@pytest.mark.parametrize("name", ["eigh", "svd"])
def test_a_loss_that_depends_on_a_phase(name):
    (a,) = tensors("pd", "complex128")
    with pytest.raises(RuntimeError, match="ill-defined"):
        getattr(linalg, name)(a)[name == "eigh"].imag.sum().backward()
    with pytest.raises(RuntimeError, match="ill-defined"):
        vmap(grad(lambda a: getattr(linalg, name)(a)[name == "eigh"].imag.sum()))(a[None].detach())


def test_the_extra_vectors_of_a_full_svd_are_refused():
    with pytest.raises(RuntimeError, match="thin"):
        linalg.svd(*tensors("3x2")).U[0, 2].backward()


@each_case
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_a_small_matrix_gets_the_answer_of_a_large_one(name, dtype, monkeypatch):
    kinds, ours = OURS[name]
    args, moves = tensors(kinds, dtype), tuple(x.detach() + 1 for x in tensors(kinds, dtype))

    def answers():
        def slope(*args):
            return jvp(loss(ours), args, moves)[1]

        return *torch.autograd.grad(loss(ours)(*args), args), jvp(slope, tuple(args), moves)[1]

    large = answers()
    use_thresholds(monkeypatch)
    assert_same(answers(), large)


@pytest.mark.parametrize("columns", [2, 128])
@pytest.mark.parametrize("upper", [False, True])
def test_the_zeros_beside_a_cholesky_factor_get_the_hosts_derivatives(columns, upper):
    c, b = tensors(f"pd 3x{columns}", "complex128")
    factor = (c.triu() if upper else c.tril()).detach()

    def derivatives(la):
        f = loss(lambda factor: la.cholesky_solve(b.detach(), factor, upper))
        return grad(f)(factor), *jvp(grad(f), (factor,), (c.detach(),))

    assert_same(derivatives(linalg), derivatives(HOST))


def test_other_calls_go_to_the_host(native_calls, monkeypatch):
    eye = torch.eye(3)
    assert linalg.svd(eye.to("meta")).U.is_meta
    assert linalg.hermitian_function(eye.to("meta"), "exp").is_meta
    assert linalg.matrix_exp(eye.bfloat16()).dtype == torch.bfloat16
    assert linalg.inv(eye, out=(out := torch.empty(3, 3))) is out
    use_thresholds(monkeypatch)
    assert_same(linalg.solve(eye, eye), eye)
    assert_same(linalg.cholesky(eye), eye)
    assert native_calls() == 0
    linalg.cholesky(torch.eye(100))
    torch.linalg.cholesky(torch.eye(100))
    assert native_calls() == 1
    assert {n for n in dir(torch.linalg) if not n.startswith("_")} <= set(dir(linalg))
    assert linalg.norm is torch.linalg.norm


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiled_in_one_graph(backend, native_calls):
    def likelihood(la, a, b):
        factor = la.cholesky(hermitian(a))
        u, s, _ = la.svd(la.solve(a, b))
        total = la.cholesky_solve(b, factor).sum() + la.slogdet(a).logabsdet.sum() + s.sum()
        return total + (u[..., 0] ** 4).sum() + la.eigh(a).eigenvalues.prod() + la.norm(b)

    torch.compiler.reset()
    compiled = torch.compile(lambda *x: likelihood(linalg, *x), fullgraph=True, backend=backend)
    for kinds in ("pd 3x2", "pd 3x4")[: 1 if backend == "inductor" else 2]:
        args = tensors(kinds, stack=(2,))
        found, expected = compiled(*args), likelihood(HOST, *args)
        assert_same(found, expected)
        before = native_calls()
        assert_same(*(torch.autograd.grad(x, args) for x in (found, expected)))
        assert native_calls() - before == 6
    with pytest.raises(torch.linalg.LinAlgError, match="not positive-definite"):
        compiled(-args[0], args[1])


@each_case
def test_each_function_compiles(name):
    kinds, ours = OURS[name]
    args = tensors(kinds)
    torch.compiler.reset()
    found = torch.compile(loss(ours), fullgraph=True, backend="aot_eager")(*args)
    assert_same(*(torch.autograd.grad(x, args) for x in (found, loss(THEIRS[name][1])(*args))))


def test_a_transformation_compiles():
    (a,) = (x.detach() for x in tensors("pd", stack=(2,)))
    ours, theirs = (vmap(grad(loss(table["cholesky"][1]))) for table in (OURS, THEIRS))
    assert_same(torch.compile(ours, fullgraph=True, backend="aot_eager")(a), theirs(a))
