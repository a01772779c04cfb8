"""A second device on a machine that has none. It poses as Apple's, and computes on the CPU.

As on a real one, its tensors cannot be mixed with the CPU's, become NumPy arrays, or be float64.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

DEVICE = torch.device("mps")
# These take a CPU tensor beside one of the device, as indices or as the source of a copy.
MAY_MIX = {"copy_", "__getitem__", "__setitem__", "__set__", "_has_compatible_shallow_copy_type"}


class Simulated(TorchFunctionMode):
    operations = 0  # that ran on it

    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = function.__name__, options or {}
        tensors = [each for each in tree_leaves((arguments, options)) if isinstance(each, Tensor)]
        there = bool(tensors) and any(map(is_there, tensors))
        if name == "__get__" and there:
            answers = {"device": DEVICE, "is_cpu": False, "is_mps": True}
            if (asked := function.__self__.__name__) in answers:
                return answers[asked]
        if name in ("device", "_parse_to"):
            return function(*arguments, **options)
        if name in ("numpy", "__array__") and there:
            raise TypeError("a tensor of the device cannot become a NumPy array")

        target = _target(name, arguments, options)
        arguments, options = tree_map(
            lambda each: torch.device("cpu") if _is_device(each) else each, (arguments, options)
        )
        result = function(*arguments, **options)
        if target is not None:
            if tensors and target != there and result is tensors[0]:
                result = result.clone()
            there = target
        elif there and any(not is_there(each) and each.ndim for each in tensors):
            if name not in MAY_MIX or (name == "__getitem__" and not is_there(tensors[0])):
                raise RuntimeError(f"{name} got tensors of two devices")
            there = is_there(tensors[0])
        if there:
            self.operations += 1
            for each in tree_leaves(result):
                if isinstance(each, Tensor):
                    if each.dtype == torch.float64:
                        raise TypeError(f"{name} made a float64 tensor on the device")
                    each.untyped_storage().is_simulated = True
        return result


def is_there(tensor):
    return getattr(tensor.untyped_storage(), "is_simulated", False)


def _is_device(value):
    return isinstance(value, torch.device | str) and str(value) == str(DEVICE)


def _target(name, arguments, options):
    """Whether the call asks for the device, or for another; None if it names neither."""
    if name == "cpu":
        return False
    if name in ("to", "type_as") and arguments[1:] and isinstance(arguments[1], Tensor):
        return is_there(arguments[1])
    named = [options.get("device"), *(arguments[1:2] if name == "to" else ())]
    return next((_is_device(each) for each in named if isinstance(each, torch.device | str)), None)
