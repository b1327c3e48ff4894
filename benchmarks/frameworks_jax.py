"""How frameworks.py runs a case in JAX."""

import contextlib
import types

import jax

from blasprobe.ad import jax as front_end

jax.config.update("jax_enable_x64", True)

LINALG = types.SimpleNamespace(
    **vars(jax.numpy.linalg),
    cho_solve=lambda factor, b: jax.scipy.linalg.cho_solve((factor, True), b),
    solve_lower=lambda a, b: jax.scipy.linalg.solve_triangular(a, b, lower=True),
    expm=jax.scipy.linalg.expm,
)
LACKS = ("cholesky_inverse",)


def everywhere():
    return front_end.choice.everywhere()


def installed():
    return front_end.install()


def prepare(function, arrays, gradient):
    """The call to time, and whether it reaches the runtime."""

    def value(*arrays):
        return function(jax.numpy, LINALG, *arrays)

    arrays = list(map(jax.numpy.asarray, arrays))
    run = jax.jit(jax.value_and_grad(value) if gradient else value).lower(*arrays).compile()
    return lambda: jax.block_until_ready(run(*arrays)), "blasprobe_ad_" in run.as_text()


def timed_as_installed():
    """A compiled program keeps the rules that it was compiled with."""
    return contextlib.nullcontext()
