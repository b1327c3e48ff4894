"""PyTorch's own samples for `linalg`, with `install()` at every size and without it.

    pip install '.[torch]' expecttest
    python benchmarks/frameworks_opinfo.py [NAME ...]

Values, strides, errors, gradients, tangents and second derivatives must agree. It prints each
sample that differs, and a count for each operator.
"""

import sys
import warnings

import torch
from torch.autograd import forward_ad
from torch.testing._internal.common_methods_invocations import op_db

from blasprobe.ad.torch import install, seam

DTYPES = (torch.float32, torch.float64, torch.complex64, torch.complex128)
ALSO = ("cholesky", "cholesky_solve", "cholesky_inverse", "logdet", "matrix_exp", "pinverse", "svd")


def tensors(found):
    items = found if isinstance(found, tuple | list) else [found]
    return [x for x in items if isinstance(x, torch.Tensor)]


def weighed(outputs):
    varying = (x for x in outputs if x.requires_grad)
    return sum((x * torch.arange(x.numel()).cos().view(x.shape)).real.sum() for x in varying)


def observations(info, sample):
    """What is to be compared, by name. Vectors are seen only in ways that their phases cancel."""
    arguments = [sample.input, *sample.args]
    leaves = [x for x in tensors(arguments) if x.requires_grad]

    def outputs(*arguments):
        found = info.gradcheck_wrapper(info.op, *arguments, **sample.kwargs)
        return tensors(sample.output_process_fn_grad(found))

    def gradients(**options):
        return torch.autograd.grad(
            weighed(outputs(*arguments)), leaves, allow_unused=True, **options
        )

    def tangents():
        with forward_ad.dual_level():
            duals = (
                forward_ad.make_dual(x, x.detach().cos()) if any(x is y for y in leaves) else x
                for x in arguments
            )
            return [forward_ad.unpack_dual(x).tangent for x in outputs(*duals)]

    def second():
        total = weighed(tensors(gradients(create_graph=True))) + 0 * weighed(leaves)
        return torch.autograd.grad(total, leaves, allow_unused=True, materialize_grads=True)

    yield "value", lambda: outputs(*arguments)
    yield "strides", lambda: list(map(strides, tensors(info(*arguments, **sample.kwargs))))
    if leaves and arguments[0].dtype in (torch.float64, torch.complex128):
        yield from (("gradient", gradients), ("tangent", tangents), ("second", second))


def strides(x):
    """The axes, from the one with the shortest step."""
    return sorted((at for at, n in enumerate(x.shape) if n > 1 and x.numel()), key=x.stride)


def outcome(function):
    torch.manual_seed(0)
    try:
        return function()
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def difference(function, tolerance):
    expected = outcome(function)
    with install():
        found = outcome(function)
    if isinstance(found, str) or isinstance(expected, str):
        return None if str(found) == str(expected) else f"{found!s:.80} | {expected!s:.80}"
    try:
        torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
    except (AssertionError, TypeError) as error:
        return str(error)
    return None


def checks(info):
    for dtype in (x for x in DTYPES if info.supports_dtype(x, "cpu")):
        tolerance = 2e-3 if dtype.to_real() is torch.float32 else 1e-7
        for at, sample in enumerate(info.sample_inputs("cpu", dtype, info.supports_autograd)):
            for what, function in observations(info, sample):
                yield f"{dtype} #{at} {what}", function, tolerance
    for at, error in enumerate(info.error_inputs("cpu") if info.error_inputs_func else ()):
        x = error.sample_input
        yield f"error #{at}", lambda x=x: info(x.input, *x.args, **x.kwargs), 0


def main(names):
    warnings.simplefilter("ignore")
    total = differing = 0
    for info in op_db:
        if not (info.name in names if names else info.name in ALSO or "linalg." in info.name):
            continue
        count, before = 0, seam.native_calls()
        for title, function, tolerance in checks(info):
            count += 1
            if found := difference(function, tolerance):
                differing += 1
                print(f"  {info.full_name} {title}: {' '.join(found.split())[:200]}")
        total += count
        print(f"{info.full_name}: {count} checks, {seam.native_calls() - before} native calls")
    print(f"{total - differing} of {total} are the same")
    return int(differing > 0)


if __name__ == "__main__":
    with seam.everywhere():
        sys.exit(main(sys.argv[1:]))
