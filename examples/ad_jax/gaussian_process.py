"""Fits a Gaussian process by Newton's method, with jitted first and second derivatives."""

import jax
import jax.numpy as jnp

from blasprobe.ad.jax import linalg, scipy_linalg

jax.config.update("jax_enable_x64", True)

x = jnp.linspace(-5, 5, 200)
y = jnp.sin(x) + 0.1 * jax.random.normal(jax.random.key(0), x.shape)


def negative_log_likelihood(log_parameters):
    length, noise = jnp.exp(log_parameters)
    k = jnp.exp(-0.5 * ((x[:, None] - x) / length) ** 2) + noise**2 * jnp.eye(len(x))
    factor = linalg.cholesky(k)
    return 0.5 * y @ scipy_linalg.cho_solve((factor, True), y) + jnp.log(jnp.diag(factor)).sum()


@jax.jit
def newton_step(at):
    curvature = jax.hessian(negative_log_likelihood)(at)
    return at - linalg.solve(curvature, jax.grad(negative_log_likelihood)(at))


fit = jnp.log(jnp.array([1.5, 0.05]))
for _ in range(8):
    fit = newton_step(fit)
print("length {:.1f}, noise {:.1f}".format(*jnp.exp(fit)))
