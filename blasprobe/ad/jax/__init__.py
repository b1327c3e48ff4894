"""The runtime's rules inside JAX: under all code by `install`, or through two stand-in modules."""

from blasprobe.ad.frameworks import versions

versions.require(
    "jax",
    (0, 8),
    "jax.extend.core:Primitive",
    "jax.extend.core.primitives:jit_p",
    "jax.ffi:include_dir",
    "jax.interpreters.ad:primitive_jvps",
    "jax.interpreters.ad:primitive_transposes",
    "jax.interpreters.batching:primitive_batchers",
    "jax.interpreters.mlir:lower_fun",
)

from blasprobe.ad.jax import linalg, scipy_linalg  # noqa: E402
from blasprobe.ad.jax.installation import install  # noqa: E402
from blasprobe.ad.jax.linalg import hermitian_function  # noqa: E402

__all__ = ["hermitian_function", "install", "linalg", "scipy_linalg"]
