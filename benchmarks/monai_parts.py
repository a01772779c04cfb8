"""What the baselines take from MONAI, whose version 1.6 cannot be imported beside torch 2.16."""

import torch

# MONAI marks two networks with this decorator, which torch has removed. We use neither of them.
vars(torch.jit).setdefault("interface", lambda marked: marked)

from monai import transforms  # noqa: E402
from monai.data import PersistentDataset  # noqa: E402

__all__ = ["PersistentDataset", "transforms"]
