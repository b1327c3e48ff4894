"""The stand-in for `torch.linalg`. The names that are not defined here are PyTorch's own."""

from __future__ import annotations

import torch

from blasprobe.ad.frameworks import functions
from blasprobe.ad.frameworks.host import Array
from blasprobe.ad.frameworks.stand_ins import complete
from blasprobe.ad.torch import hooks
from blasprobe.ad.torch.autograd import HOST
from blasprobe.ad.torch.stand_ins import stand_in_for

cholesky = stand_in_for(torch.linalg.cholesky)
cholesky_ex = stand_in_for(torch.linalg.cholesky_ex)
cholesky_solve = stand_in_for(torch.cholesky_solve)
solve_triangular = stand_in_for(torch.linalg.solve_triangular)
solve = stand_in_for(torch.linalg.solve)
solve_ex = stand_in_for(torch.linalg.solve_ex)
inv = stand_in_for(torch.linalg.inv)
inv_ex = stand_in_for(torch.linalg.inv_ex)
det = stand_in_for(torch.linalg.det)
slogdet = stand_in_for(torch.linalg.slogdet)
eigh = stand_in_for(torch.linalg.eigh, takes_ties=True)
eigvalsh = stand_in_for(torch.linalg.eigvalsh)
svd = stand_in_for(torch.linalg.svd, takes_ties=True)
svdvals = stand_in_for(torch.linalg.svdvals)
qr = stand_in_for(torch.linalg.qr)
eig = stand_in_for(torch.linalg.eig, takes_ties=True)
eigvals = stand_in_for(torch.linalg.eigvals)
matrix_exp = stand_in_for(torch.linalg.matrix_exp)
pinv = stand_in_for(torch.linalg.pinv)
lstsq = stand_in_for(torch.linalg.lstsq)


@stand_in_for
def hermitian_function(a: Array, function: str | float, UPLO: str = "L") -> Array:
    """V function(w) V^H, for a Hermitian matrix V diag(w) V^H. Its derivatives are exact at ties.

    `function` is "exp", "log", "sqrt" or an exponent. Only the triangle `UPLO` is read.
    """
    functions.check_hermitian_function(a, function, UPLO)
    if hooks.is_served(a) and hooks.is_ordinary(a) and a.shape[-1]:
        return functions.hermitian_function(HOST, a, function, UPLO == "L", symmetrizes=True)
    w, v = torch.linalg.eigh(a, UPLO)
    return functions.from_eigenvalues(HOST, w, v, function)


complete(globals(), torch.linalg)
