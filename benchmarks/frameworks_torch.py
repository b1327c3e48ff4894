"""How frameworks.py runs a case in PyTorch."""

import types

import torch

from blasprobe.ad import torch as front_end

LINALG = types.SimpleNamespace(
    **vars(torch.linalg),
    cho_solve=lambda factor, b: torch.cholesky_solve(b, factor),
    cholesky_inverse=torch.cholesky_inverse,
    solve_lower=lambda a, b: torch.linalg.solve_triangular(a, b, upper=False),
    expm=torch.linalg.matrix_exp,
)
LACKS = ()


def everywhere():
    return front_end.seam.everywhere()


def installed():
    return front_end.install()


timed_as_installed = installed


def prepare(function, arrays, gradient):
    """The call to time, and whether it reaches the runtime."""
    leaf, *rest = map(torch.tensor, arrays)
    leaf.requires_grad_(gradient)
    torch.set_default_dtype(leaf.dtype.to_real())

    def call():
        value = function(torch, LINALG, leaf, *rest)
        return torch.autograd.grad(value, leaf) if gradient else value

    before = front_end.seam.native_calls()
    call()
    return call, front_end.seam.native_calls() > before
