"""Fits a Gaussian process to noisy samples of a sine, by maximising its marginal likelihood."""

from scipy.optimize import minimize

import blasprobe.ad.numpy as np
import blasprobe.ad.scipy.linalg as sla
from blasprobe import ad


def negative_log_likelihood(log_parameters, x, y):
    length, amplitude, noise = np.exp(log_parameters)
    k = amplitude**2 * np.exp(-0.5 * ((x[:, None] - x) / length) ** 2)
    k[np.diag_indices(len(x))] += noise**2
    factor, lower = sla.cho_factor(k, lower=True)
    return 0.5 * y @ sla.cho_solve((factor, lower), y) + np.log(np.diag(factor)).sum()


generator = np.random.default_rng(0)
x = generator.uniform(-5, 5, 300)
y = np.sin(x) + 0.1 * generator.standard_normal(len(x))

objective = ad.value_and_grad(negative_log_likelihood)
fit = minimize(objective, np.zeros(3), (x, y), method="L-BFGS-B", jac=True, bounds=[(-5, 5)] * 3)
print("length {:.2f}, amplitude {:.2f}, noise {:.2f}".format(*np.exp(fit.x)))
