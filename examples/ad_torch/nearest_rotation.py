"""Learns a rotation as the polar factor of a matrix, starting from the identity.

The identity's singular values are tied, and there PyTorch's own gradient is NaN.
"""

import torch

from blasprobe.ad.torch import linalg

torch.manual_seed(0)
turn = torch.tensor([[0.6, -0.8, 0], [0.8, 0.6, 0], [0, 0, 1]])
points = torch.randn(100, 3)
matrix = torch.eye(3, requires_grad=True)
optimizer = torch.optim.SGD([matrix], lr=0.5)

for _ in range(200):
    optimizer.zero_grad()
    u, _, vh = linalg.svd(matrix)
    loss = (points @ (u @ vh) - points @ turn).square().mean()
    loss.backward()
    optimizer.step()
print(f"loss {loss.item():.6f}")
