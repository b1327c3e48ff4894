"""Our hook in `torch.compile`. It is imported late, as the compiler takes a second to load.

Its front end cannot trace the switch of our kernels. Its back end runs it, and traces what they do.
"""

import torch

from blasprobe.ad.torch.seam import switched_on

torch.compiler.allow_in_graph(switched_on)
