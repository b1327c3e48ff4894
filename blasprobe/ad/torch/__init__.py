"""The runtime's rules inside PyTorch: `install()`, and stand-ins for `torch.linalg`."""

from blasprobe.ad.frameworks import versions

versions.require(
    "torch",
    (2, 9),
    "torch._C:_are_functorch_transforms_active",
    "torch._C:DispatchKeySet.raw_repr",
    "torch:_add_batch_dim",
    "torch._C:_any_requires_grad",
    "torch._C:_autograd._pop_saved_tensors_default_hooks",
    "torch._C:_autograd._push_saved_tensors_default_hooks",
    "torch._C:_autograd._top_saved_tensors_default_hooks",
    "torch._C:_dispatch_keys",
    "torch._C:_dispatch_tls_local_include_set",
    "torch._C:_jit_get_schemas_for_operator",
    "torch._C:_vmapmode_increment_nesting",
    "torch._C:_functorch.is_legacy_batchedtensor",
    "torch._C:_AutoDispatchBelowAutograd",
    "torch._C:_DisableFuncTorch",
    "torch._C:_DisableTorchDispatch",
    "torch._C:_dynamo.eval_frame.set_code_exec_strategy",
    "torch._C:_functorch.get_interpreter_stack",
    "torch.compiler.config:cache_key_tag",
    "torch._subclasses.fake_tensor:FakeTensor",
    "torch._subclasses.functional_tensor:FunctionalTensor",
    "torch.autograd.forward_ad:_current_level",
    "torch.autograd.forward_ad:_set_fwd_grad_enabled",
)

from blasprobe.ad.torch import linalg  # noqa: E402
from blasprobe.ad.torch.linalg import cholesky_solve, hermitian_function  # noqa: E402
from blasprobe.ad.torch.seam import install  # noqa: E402

__all__ = ["cholesky_solve", "hermitian_function", "install", "linalg"]
